"""Read a ROS 1 or ROS 2 bag, of one file or of several."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import zstandard

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import MAX_MESSAGE, POINT_CLOUD, Wire
from pointsec_ros.clouds.records import (
    CDR,
    BagFacts,
    Extra,
    Lose,
    Metadata,
    Record,
    Recording,
    Topic,
)
from pointsec_ros.clouds.staging import scratch_folder
from pointsec_ros.clouds.storage import metadata
from pointsec_ros.clouds.storage.common import ZSTD_MAGIC, Storage, ignore, inflate, unnamed_topic
from pointsec_ros.clouds.storage.mcap_file import open_mcap
from pointsec_ros.clouds.storage.ros1_file import open_ros1
from pointsec_ros.clouds.storage.sqlite_file import open_sqlite
from pointsec_ros.errors import CloudError, naming_damage

MAX_INFLATION = 1000  # of a compressed file, past its first MAX_MESSAGE bytes
_NAME = re.compile(r"(?!\._).*\.(bag|mcap|db3)(\.zstd|\.active)?", re.IGNORECASE | re.DOTALL)
_log = logging.getLogger(__name__)


def is_bag_file(path: Path) -> bool:
    return bool(_NAME.fullmatch(path.name)) and path.is_file()


def with_journals(files: Iterable[Path]) -> set[Path]:
    """The files, and those that SQLite may keep beside them."""
    endings = "", "-wal", "-shm", "-journal"
    return {file.with_name(file.name + ending) for file in files for ending in endings}


@dataclass(frozen=True)
class BagFiles:
    path: Path  # one file, or the folder
    files: list[Path]  # which are read one after the other
    description: metadata.Description | None = None

    @classmethod
    def in_folder(cls, folder: Path, candidates: list[Path]) -> "BagFiles":
        """Those that its metadata.yaml lists, or without a sound one, all."""
        path, description = folder / metadata.FILE_NAME, None
        if path.is_file() and not (description := metadata.read_description(path)):
            _log.warning("%s is damaged: reading the bag's files without it", path)
        listed = description.files if description else []
        wanted = set(map(_plain_name, listed))
        # A player leaves plain copies of compressed files, and a killed recorder the reverse.
        chosen: dict[str, Path] = {}
        for file in candidates:
            plain = _plain_name(file.name)
            if (plain in wanted or not listed) and (plain not in chosen or file.name in listed):
                chosen[plain] = file
        return cls(folder, list(chosen.values()), description)

    def own(self) -> set[Path]:
        """The files whose contents the bag's recording gives."""
        own = with_journals(self.files)
        return own | {self.path / metadata.FILE_NAME} if self.description else own

    def missing(self) -> list[str]:
        have = {_plain_name(file.name) for file in self.files}
        listed = self.description.files if self.description else []
        return [name for name in listed if _plain_name(name) not in have]


def _plain_name(name: str) -> str:
    return name.removesuffix(".zstd")


@dataclass(frozen=True)
class _Part:
    file: Path
    storage: Storage
    topics: dict[int, Topic]


@contextmanager
def open_bag(bag: BagFiles) -> Iterator[Recording]:
    description = bag.description or metadata.Description()
    losses = [
        f"{bag.path} lacks the file {name}, which its metadata.yaml lists" for name in bag.missing()
    ]
    counts, parts = Counter[Topic](), []
    with ExitStack() as stack:
        for file in bag.files:
            try:
                if not file.stat().st_size and len(bag.files) > 1:
                    _log.warning("%s is empty, as when its recorder is killed", file)
                    continue
                with naming_damage(f"the bag {file}"):
                    storage = _open_storage(file, stack, losses.append)
                    part = _Part(file, storage, _topics_of(storage, description.hashes))
            except CloudError as error:
                losses.append(str(error))
                continue
            parts.append(part)
            for number, topic in part.topics.items():
                counts[topic] += storage.counts[number]
        if losses and not parts:
            raise CloudError(losses[0])
        cut = [part for part in parts if not part.storage.finished]
        for part in cut:
            _log.warning(
                "%s is cut short, as by a killed recorder: reading its %d whole messages",
                part.file,
                part.storage.counts.total(),
            )
        if (short := description.message_count - counts.total()) > 0 and cut and not losses:
            losses.append(f"{bag.path} lacks {short} of the messages that its metadata.yaml counts")
        profile = parts[0].storage.profile if parts else "ros2"
        stored, extras = partial(_records, parts, losses), partial(_extras, parts, description)
        yield Recording(str(bag.path), counts, stored, extras, profile)


def _topics_of(storage: Storage, hashes: Mapping[str, str]) -> dict[int, Topic]:
    """A channel whose description was destroyed can still be told to hold clouds."""
    topics = {
        number: replace(topic, type_hash=topic.type_hash or hashes.get(topic.type, ""))
        for number, topic in storage.topics.items()
    }
    unnamed = {number for number, topic in topics.items() if topic == unnamed_topic(number)}
    for number, _, data, *_ in storage.messages(set(unnamed), ignore) if unnamed else ():
        if number in unnamed:
            unnamed.remove(number)
            with suppress(CloudError):
                Cloud.from_wire(data).checked()
                topics[number] = Topic(topics[number].name, POINT_CLOUD)
        if not unnamed:
            break
    return topics


def _naming(file: Path, lose: Lose) -> Lose:
    return lambda loss: lose(f"cannot read all of the bag {file}: {loss}")


def _records(
    parts: list[_Part], losses: list[str], names: Collection[str], lose: Lose
) -> Iterator[Record]:
    for loss in losses:
        lose(loss)
    names = set(names)
    for part in parts:
        topics, note = part.topics, _naming(part.file, lose)
        wanted = {number for number, topic in topics.items() if topic.name in names}
        if topics and not wanted:
            continue
        messages = part.storage.messages(None if len(wanted) == len(topics) else wanted, note)
        try:
            with naming_damage(f"the bag {part.file}"):
                for number, time_ns, data, publish_ns, sequence in messages:
                    topic = topics.get(number) or unnamed_topic(number)
                    if data[:4] == ZSTD_MAGIC and topic.encoding == CDR:
                        data = _inflated_message(data, note)
                    yield Record(topic, time_ns, data, publish_ns, sequence)
        except CloudError as error:
            lose(str(error))


def _inflated_message(data: Wire, lose: Lose) -> Wire:
    with suppress(zstandard.ZstdError):
        stated, plain = zstandard.frame_content_size(data), inflate("zstd", data)
        if stated == len(plain) or (stated < 0 and plain):
            return plain
    lose("a compressed message is damaged, and is kept as it is")
    return data


def _extras(parts: list[_Part], description: metadata.Description, lose: Lose) -> Iterator[Extra]:
    """rosbag2's descriptions are of the files as they lie, so only their facts carry over."""
    facts = BagFacts()
    for part in parts:
        for extra in part.storage.extras(_naming(part.file, lose)):
            if isinstance(extra, Metadata) and (found := metadata.embedded_facts(extra)):
                facts = facts.updated(found)
            else:
                yield extra
    if (facts := facts.updated(description.facts)) != BagFacts():
        yield facts


def _open_storage(path: Path, stack: ExitStack, lose: Lose) -> Storage:
    def scratch() -> Path:
        return stack.enter_context(scratch_folder())

    match = _NAME.fullmatch(path.name)
    assert match
    if path.suffix.lower() == ".zstd":
        packed, path = path, scratch() / path.stem
        _inflate_file(packed, path, _naming(packed, lose))
    if (kind := match[1].lower()) == "db3":
        return stack.enter_context(open_sqlite(path, scratch))
    file = stack.enter_context(path.open("rb"))
    return open_ros1(file) if kind == "bag" else open_mcap(file)


def _inflate_file(source: Path, target: Path, lose: Lose) -> None:
    limit = MAX_MESSAGE + MAX_INFLATION * source.stat().st_size
    with source.open("rb") as packed, target.open("wb") as plain:
        reader = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
        try:
            while piece := reader.read(1 << 20):
                if plain.tell() + plain.write(piece) > limit:
                    raise CloudError(
                        f"it inflates to over the limit of {MAX_INFLATION} times its size"
                    )
        except zstandard.ZstdError:
            lose(f"its compression is damaged before byte {packed.tell()}")
