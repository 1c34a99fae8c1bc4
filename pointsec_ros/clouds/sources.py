"""Open any bag, cloud file or folder of them."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

from pointsec_ros.clouds.bags import is_bag_file, open_bag
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.files import is_cloud_file, natural_order, read_file
from pointsec_ros.clouds.records import POINTS, Record, Recording, Topic
from pointsec_ros.errors import CloudError

Result = TypeVar("Result")
_LINES = 10  # about bad clouds, before they are only counted
_log = logging.getLogger(__name__)


@contextmanager
def open_recording(source: str | Path) -> Iterator[Recording]:
    path = Path(source).expanduser()
    if not path.exists():
        raise CloudError(f"{path} does not exist")
    entries = sorted(path.iterdir(), key=natural_order) if path.is_dir() else [path]
    bags, files = list(filter(is_bag_file, entries)), list(filter(is_cloud_file, entries))
    if (path / "metadata.yaml").exists() or (bags and not files):
        with open_bag(path, bags) as recording:
            yield recording
    elif bags:
        raise CloudError(f"{path} holds both bags and cloud files: name one, or part them")
    elif files:
        yield Recording(str(path), {POINTS: len(files)}, lambda names: _records(files, names))
    elif nested := recordings_in(path):
        with ExitStack() as stack:
            yield _joined(path, [stack.enter_context(open_recording(p)) for p in nested.values()])
    else:
        raise CloudError(
            f"{path} is not a bag, a .pcd, .ply, .bin, .npy or .npz file, or a folder of them"
        )


def recordings_in(folder: Path) -> dict[str, Path]:
    """The bags at any depth of a folder, by relative path. None if it is itself one recording."""
    if not folder.is_dir() or _is_bag_folder(folder):
        return {}
    found = {}
    for entry in sorted(folder.iterdir(), key=natural_order):
        if entry.name.startswith("."):
            continue
        if is_bag_file(entry) or (entry.is_dir() and _is_bag_folder(entry)):
            found[entry.name] = entry
        elif not entry.is_symlink():
            found |= {f"{entry.name}/{name}": path for name, path in recordings_in(entry).items()}
    return found


def _is_bag_folder(folder: Path) -> bool:
    """rosbag2 calls a bag's files after its folder, and a killed recorder writes no metadata."""
    names = [entry.name for entry in folder.iterdir() if is_bag_file(entry)]
    own = re.compile(
        rf"({re.escape(folder.resolve().name)}|rosbag2_[\d_-]+)(_\d+)?\.(mcap|db3)(\.zstd)?"
    )
    return (folder / "metadata.yaml").exists() or (bool(names) and all(map(own.fullmatch, names)))


def read_clouds(source: str | Path, topic: str | None = None) -> Iterator[Cloud]:
    """The clouds of a bag, a cloud file or a folder of them. One cloud topic needs no name.

    A malformed cloud is logged and left out, unless all are.
    """

    def checked(record: Record) -> Cloud:
        return Cloud.from_wire(record.wire).checked()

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


def _records(files: list[Path], names: Collection[str]) -> Iterator[Record]:
    for index, path in enumerate(files if POINTS.name in names else ()):
        yield Record.of(read_file(path, index))


def _joined(folder: Path, bags: list[Recording]) -> Recording:
    counts = Counter[Topic]()
    for bag in bags:
        counts.update(bag.counts)
    return Recording(str(folder), counts, lambda names: (r for b in bags for r in b.read(names)))
