"""Read ROS 1 and ROS 2 bags. ROS 1 messages come out in their ROS 2 form."""

import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

import zstandard
from rosbags.rosbag2.metadata import dump_qos_v9, parse_qos
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.msg import normalize_msgtype
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from pointsec_ros.clouds.messages import MAX_MESSAGE, TYPES, Wire
from pointsec_ros.clouds.records import Record, Recording, Topic
from pointsec_ros.clouds.storage.common import ZSTD_MAGIC, Channel, Storage, inflate
from pointsec_ros.clouds.storage.mcap_file import open_mcap
from pointsec_ros.clouds.storage.ros1_file import open_ros1
from pointsec_ros.clouds.storage.sqlite_file import open_sqlite
from pointsec_ros.errors import CloudError, naming_damage

MAX_INFLATION = 1000  # of a compressed file, past its first MAX_MESSAGE bytes
_NAME = re.compile(r"(?!\._).*\.(bag|mcap|db3)(\.zstd|\.active)?", re.IGNORECASE | re.DOTALL)
_log = logging.getLogger(__name__)
Converter = Callable[[Wire], Wire]


def is_bag_file(path: Path) -> bool:
    return bool(_NAME.fullmatch(path.name)) and path.is_file()


@contextmanager
def open_bag(path: Path, files: list[Path]) -> Iterator[Recording]:
    """`path` is one file, or the folder of `files`, which are read one after the other."""
    listed, hashes = _read_metadata(path / "metadata.yaml")
    names = {file.name for file in files}
    if missing := [
        name
        for name in listed
        if names.isdisjoint((name, f"{name}.zstd", name.removesuffix(".zstd")))
    ]:
        raise CloudError(f"{path} lacks the file {missing[0]}, which its metadata.yaml lists")
    counts, parts = Counter[Topic](), []
    with ExitStack() as stack:
        for file in _without_twins(files, listed):
            with naming_damage(f"the bag {file}"):
                if not file.stat().st_size and len(files) > 1:
                    _log.warning("%s is empty, as when its recorder is killed", file)
                    continue
                storage = _open_storage(file, stack)
                topics = {
                    number: _topic_of(channel, hashes)
                    for number, channel in storage.channels.items()
                }
            if not storage.whole:
                _log.warning(
                    "%s is cut short, as by a killed recorder: reading its %d whole messages",
                    file,
                    storage.counts.total(),
                )
            for number, (topic, _) in topics.items():
                counts[topic] += storage.counts[number]
            parts.append((file, storage, topics))

        def read(names: Collection[str]) -> Iterator[Record]:
            for file, storage, topics in parts:
                if wanted := {
                    number for number, (topic, _) in topics.items() if topic.name in names
                }:
                    with naming_damage(f"the bag {file}"):
                        for number, time_ns, data in storage.messages(wanted):
                            topic, convert = topics[number]
                            yield Record(topic, time_ns, convert(data))

        yield Recording(str(path), counts, read)


def _read_metadata(path: Path) -> tuple[list[str], dict[str, str]]:
    """The files that it lists, and the hash of each type. All else is in the files themselves."""
    if not path.exists():
        return [], {}
    try:
        facts = YAML(typ="safe").load(path)["rosbag2_bagfile_information"]
        topics = [entry["topic_metadata"] for entry in facts["topics_with_message_count"]]
        hashes = {topic["type"]: topic.get("type_description_hash", "") for topic in topics}
        return [PurePath(name).name for name in facts["relative_file_paths"]], hashes
    except (YAMLError, KeyError, TypeError, AttributeError):
        _log.warning("%s is damaged: reading the bag's files without it", path)
        return [], {}


def _without_twins(files: list[Path], listed: list[str]) -> list[Path]:
    """A player leaves plain copies of compressed files, and a killed recorder the reverse."""
    chosen: dict[str, Path] = {}
    for file in files:
        if (plain := file.name.removesuffix(".zstd")) not in chosen or file.name in listed:
            chosen[plain] = file
    return list(chosen.values())


def _open_storage(path: Path, stack: ExitStack) -> Storage:
    def scratch() -> Path:
        return Path(stack.enter_context(TemporaryDirectory(prefix="pointsec-")))

    match = _NAME.fullmatch(path.name)
    assert match
    if path.suffix.lower() == ".zstd":
        _inflate_file(path, path := scratch() / path.stem)
    if (kind := match[1].lower()) == "db3":
        return stack.enter_context(open_sqlite(path, scratch))
    file = stack.enter_context(path.open("rb"))
    return open_ros1(file) if kind == "bag" else open_mcap(file)


def _inflate_file(source: Path, target: Path) -> None:
    limit = MAX_MESSAGE + MAX_INFLATION * source.stat().st_size
    with source.open("rb") as packed, target.open("wb") as plain:
        reader = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
        while piece := reader.read(1 << 20):
            if plain.tell() + plain.write(piece) > limit:
                raise CloudError(f"it inflates to over the limit of {MAX_INFLATION} times its size")


def _topic_of(channel: Channel, hashes: Mapping[str, str]) -> tuple[Topic, Converter]:
    if channel.encoding == "ros1":
        kind = normalize_msgtype(channel.type)
        definition, type_hash, convert = _ros1_type(kind, channel.definition)
        return Topic(channel.name, kind, definition, type_hash), convert

    def plain(data: Wire) -> Wire:
        if channel.encoding != "cdr":
            raise CloudError(
                f"{channel.name} is in {channel.encoding!r}, which is not a ROS encoding"
            )
        return inflate("zstd", data) if data[:4] == ZSTD_MAGIC else data

    qos = json.dumps(dump_qos_v9(parse_qos(channel.qos)))
    kind = normalize_msgtype(channel.type) if channel.type.count("/") == 1 else channel.type
    return Topic(
        channel.name, kind, channel.definition, channel.type_hash or hashes.get(kind, ""), qos
    ), plain


@cache
def _ros1_type(kind: str, definition: str) -> tuple[str, str, Converter]:
    types, header = get_typestore(Stores.EMPTY), "std_msgs/msg/Header"
    shared = {key: TYPES.fielddefs[key] for key in TYPES.fielddefs if key.startswith("builtin_")}
    types.register(
        shared | get_types_from_msg(definition, kind) | {header: TYPES.fielddefs[header]}
    )
    described = types.generate_msgdef(kind, ros_version=2)[0], types.hash_rihs01(kind)
    return *described, lambda data: types.ros1_to_cdr(data, kind)
