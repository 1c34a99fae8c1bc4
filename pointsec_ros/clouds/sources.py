"""Open any bag, cloud file or folder of them."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pointsec_ros.clouds.bags import SUFFIXES, open_bag
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.files import is_cloud_file, natural_order, read_file
from pointsec_ros.clouds.records import POINTS, Record, Recording, Topic
from pointsec_ros.errors import CloudError


@contextmanager
def open_recording(source: str | Path) -> Iterator[Recording]:
    path = Path(source).expanduser()
    if not path.exists():
        raise CloudError(f"{path} does not exist")
    entries = sorted(path.iterdir(), key=natural_order) if path.is_dir() else [path]
    if (path / "metadata.yaml").exists() or (path.is_file() and path.suffix.lower() in SUFFIXES):
        with open_bag(path) as recording:
            yield recording
    elif files := list(filter(is_cloud_file, entries)):
        yield Recording(str(path), {POINTS: len(files)}, lambda names: _records(files, names))
    elif bags := [entry for entry in entries if entry.suffix.lower() in SUFFIXES]:
        with ExitStack() as stack:
            yield _joined(path, [stack.enter_context(open_recording(bag)) for bag in bags])
    else:
        raise CloudError(
            f"{path} is not a bag, a .pcd, .ply, .bin or .npz file, or a folder of them"
        )


def read_clouds(source: str | Path, topic: str | None = None) -> Iterator[Cloud]:
    """The clouds of a bag, a cloud file or a folder of them. One cloud topic needs no name."""
    with open_recording(source) as recording:
        for record in recording.read([recording.cloud_topic(topic)]):
            yield Cloud.from_wire(record.wire)


def _records(files: list[Path], names: Collection[str]) -> Iterator[Record]:
    for index, path in enumerate(files if POINTS.name in names else ()):
        yield Record.of(read_file(path, index))


def _joined(folder: Path, bags: list[Recording]) -> Recording:
    counts: dict[Topic, int] = {}
    for bag in bags:
        counts |= {topic: counts.get(topic, 0) + count for topic, count in bag.counts.items()}
    return Recording(str(folder), counts, lambda names: (r for b in bags for r in b.read(names)))
