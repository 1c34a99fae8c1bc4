"""What lies in a folder: its bags, and every other file."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from pointsec_ros.clouds.bags import is_bag_file, with_journals
from pointsec_ros.clouds.files import natural_order
from pointsec_ros.clouds.records import FilePiece, Lose
from pointsec_ros.clouds.staging import DRAFT
from pointsec_ros.clouds.storage.metadata import FILE_NAME, read_description

_PIECE = 1 << 20


def entries_of(folder: Path) -> list[Path]:
    return sorted(folder.iterdir(), key=natural_order)


def is_bag_folder(folder: Path) -> bool:
    """rosbag2 calls a bag's files after its folder, and a killed recorder writes no metadata."""
    names = [entry.name for entry in folder.iterdir() if is_bag_file(entry)]
    own = re.compile(
        rf"({re.escape(folder.resolve().name)}|rosbag2_[\d_-]+)(_\d+)?\.(mcap|db3)(\.zstd)?"
    )
    if (folder / FILE_NAME).is_file():  # a data set of cloud files may have one of its own
        return bool(names or read_description(folder / FILE_NAME))
    return bool(names) and all(map(own.fullmatch, names))


def recordings_in(folder: Path) -> dict[str, Path]:
    """The bags at any depth of a folder, by relative path. None if it is itself one recording."""
    if not _can_list(folder) or is_bag_folder(folder):
        return {}
    found = {}
    for entry in entries_of(folder):
        if entry.name.startswith("."):
            continue
        if is_bag_file(entry) or (_can_list(entry) and is_bag_folder(entry)):
            found[entry.name] = entry
        elif not entry.is_symlink():
            found |= {f"{entry.name}/{name}": path for name, path in recordings_in(entry).items()}
    return found


def loose_files(folder: Path) -> list[Path]:
    """All that a folder of bags holds besides its bags."""
    return list(files_under(folder, with_journals(recordings_in(folder).values())))


def files_under(
    folder: Path, apart_from: Collection[Path] = (), _above: tuple[Path, ...] = ()
) -> Iterator[Path]:
    """At any depth, in natural order. A folder that cannot be listed is given as if a file."""
    above = (*_above, folder.resolve())
    for entry in entries_of(folder):
        if entry in apart_from or entry.name.startswith(DRAFT):
            continue
        if not _can_list(entry):
            yield entry
        elif entry.resolve() not in above:  # or it is a link to what is being listed
            yield from files_under(entry, apart_from, above)


def _can_list(path: Path) -> bool:
    return path.is_dir() and os.access(path, os.R_OK | os.X_OK)


def pieces_of(folder: Path, files: Iterable[Path], lose: Lose) -> Iterator[FilePiece]:
    for path in files:
        try:
            if not path.is_file():
                raise OSError("it is a broken link, a closed folder, a pipe or a device")
            name, status = path.relative_to(folder).as_posix(), path.stat()
            with path.open("rb") as file:
                for offset in range(0, status.st_size or 1, _PIECE):
                    data = file.read(min(_PIECE, status.st_size - offset))
                    yield FilePiece(name, status.st_size, max(status.st_mtime_ns, 0), offset, data)
                if file.tell() != path.stat().st_size:
                    raise OSError("it changed while it was read")
        except OSError as error:
            lose(f"cannot read {path}: {error.strerror or error}")
