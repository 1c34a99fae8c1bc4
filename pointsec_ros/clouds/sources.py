"""Open any bag, cloud file or folder of them."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from pointsec_ros.clouds.bags import BagFiles, is_bag_file, open_bag
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.files import READABLE, cloud_files, is_cloud_file, read_file
from pointsec_ros.clouds.folders import (
    entries_of,
    files_under,
    is_bag_folder,
    loose_files,
    pieces_of,
    recordings_in,
)
from pointsec_ros.clouds.records import (
    POINTS,
    Extra,
    FilePiece,
    Lose,
    Record,
    Recording,
    SourceFile,
    Topic,
)
from pointsec_ros.errors import CloudError

__all__ = ["Setbacks", "open_files", "open_recording", "read_clouds", "recordings_in"]

Result = TypeVar("Result")
_LINES = 10  # about bad clouds, before they are only counted
_log = logging.getLogger(__name__)


@contextmanager
def open_recording(source: str | Path) -> Iterator[Recording]:
    """Every file under a folder is in the recording, as messages or else among its extras."""
    path = Path(source).expanduser()
    if not path.exists():
        raise CloudError(f"{path} does not exist")
    with ExitStack() as stack:
        if is_bag_file(path):
            yield stack.enter_context(open_bag(BagFiles(path, [path])))
        elif path.is_dir():
            yield _open_folder(path, stack)
        elif is_cloud_file(path, named=True):
            yield _sequence(str(path), path.parent, [path])
        else:
            raise _no_recording(path)


def _no_recording(path: Path) -> CloudError:
    kinds = ", ".join(READABLE)
    return CloudError(f"{path} is not a bag, a cloud file ({kinds}), or a folder of them")


def _open_folder(folder: Path, stack: ExitStack) -> Recording:
    entries = entries_of(folder)
    bags = list(filter(is_bag_file, entries))
    if is_bag_folder(folder):
        bag = BagFiles.in_folder(folder, bags)
        beside = list(files_under(folder, bag.own()))
        return _with_files(stack.enter_context(open_bag(bag)), folder, beside)
    has_clouds = any(map(is_cloud_file, entries))
    if bags and has_clouds:
        raise CloudError(f"{folder} holds both bags and cloud files: name one, or part them")
    if not has_clouds and (nested := recordings_in(folder)):
        opened = {name: stack.enter_context(open_recording(p)) for name, p in nested.items()}
        return _with_files(_joined(folder, opened), folder, loose_files(folder))
    recording = open_files(folder, list(files_under(folder)))
    if not recording.stored_counts:
        raise _no_recording(folder)
    return recording


def open_files(folder: Path, files: list[Path]) -> Recording:
    """The cloud files as a sequence of sweeps, and the rest as its extras."""
    clouds = dict.fromkeys(cloud_files([path for path in files if not _is_hidden(folder, path)]))
    others = [path for path in files if path not in clouds]
    return _with_files(_sequence(str(folder), folder, list(clouds)), folder, others)


def _is_hidden(folder: Path, path: Path) -> bool:
    return any(part.startswith(".") for part in path.parent.relative_to(folder).parts)


def _sequence(name: str, folder: Path, files: list[Path]) -> Recording:
    unreadable: dict[Path, None] = {}  # as a cloud. Its bytes are then an extra

    def records(names: Collection[str], lose: Lose) -> Iterator[Record]:
        for index, path in enumerate(files if POINTS.name in names else ()):
            try:
                record = Record.of(read_file(path, index))
            except (CloudError, OSError) as error:
                unreadable[path] = None
                lose(str(error))
                continue
            file = SourceFile(path.relative_to(folder).as_posix(), path.read_bytes)
            yield replace(record, file=file)

    counts = {POINTS: len(files)} if files else {}
    return Recording(name, counts, records, lambda lose: pieces_of(folder, unreadable, lose))


def _with_files(recording: Recording, folder: Path, files: list[Path]) -> Recording:
    if unread := [path for path in files if is_bag_file(path) or is_cloud_file(path)]:
        _log.warning(
            "%s is not part of the recording %s, and is taken as a plain file%s",
            unread[0],
            folder,
            f", as are {len(unread) - 1} more" * (len(unread) > 1),
        )

    def extras(lose: Lose) -> Iterator[Extra]:
        yield from recording.extras(lose)
        yield from pieces_of(folder, files, lose)

    return replace(recording, extras=extras)


def _joined(folder: Path, bags: dict[str, Recording]) -> Recording:
    counts = Counter[Topic]()
    for bag in bags.values():
        counts.update(bag.stored_counts)

    def records(names: Collection[str], lose: Lose) -> Iterator[Record]:
        for bag in bags.values():
            yield from bag.stored(names, lose)

    def extras(lose: Lose) -> Iterator[Extra]:
        for name, bag in bags.items():
            for extra in bag.extras(lose):
                if isinstance(extra, FilePiece):
                    extra = replace(extra, name=f"{name}/{extra.name}")
                yield extra

    return Recording(str(folder), counts, records, extras)


def read_clouds(source: str | Path, topic: str | None = None) -> Iterator[Cloud]:
    """The clouds of a bag, a cloud file or a folder of them. One cloud topic needs no name.

    A malformed cloud is logged and left out, unless all are. If part of the recording cannot be
    read, the error comes after the last good cloud.
    """

    def checked(record: Record) -> Cloud:
        return record.cloud().checked()

    with open_recording(source) as recording:
        records = recording.read([recording.cloud_topic(topic)])
        yield from Setbacks(recording.name).past(records, checked)


class Setbacks:
    """Lets work go on past bad clouds, with a line for each of the first few."""

    def __init__(self, source: str) -> None:
        self._source, self.count = source, 0

    def note(self, number: int, error: CloudError, outcome: str) -> None:
        self.count += 1
        if self.count <= _LINES:
            more = ". Further ones are not listed" * (self.count == _LINES)
            _log.warning("%s, message %d, %s: %s%s", self._source, number, outcome, error, more)

    def past(self, records: Iterable[Record], work: Callable[[Record], Result]) -> Iterator[Result]:
        """If nothing works, the first error is raised, and nothing is logged."""
        waiting: list[tuple[int, CloudError]] = []
        worked = False
        for number, record in enumerate(records, 1):
            try:
                results = [work(record)]
            except CloudError as error:
                results = []
                waiting.append((number, type(error)(str(error))))
            worked = worked or bool(results)
            while worked and waiting:
                self.note(*waiting.pop(0), "left out")
            yield from results
        if waiting:
            raise type(waiting[0][1])(f"{self._source}, message {waiting[0][0]}: {waiting[0][1]}")
