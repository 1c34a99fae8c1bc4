"""rosbag2's description of a bag: its metadata.yaml, of which each file may hold a copy."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

from pointsec_ros.clouds import qos
from pointsec_ros.clouds.records import BagFacts, Metadata, Topic
from pointsec_ros.clouds.yaml_text import load_yaml

FILE_NAME, ROOT = "metadata.yaml", "rosbag2_bagfile_information"
VERSION = 8  # the last that Humble can parse

_RECORD_NAME, _RECORD_KEY = "rosbag2", "serialized_metadata"
_MOST_BYTES = 1 << 24


@dataclass(frozen=True)
class Description:
    """All else is in the files themselves."""

    files: list[str] = field(default_factory=list)
    hashes: dict[str, str] = field(default_factory=dict)  # of each type
    message_count: int = 0
    facts: BagFacts = field(default_factory=BagFacts)


def read_description(path: Path) -> Description | None:
    """None if it is damaged."""
    with path.open("rb") as file:
        loaded = load_yaml(file.read(_MOST_BYTES).decode("utf-8-sig", "replace"))
    try:
        bag = loaded[ROOT]
        topics = [entry["topic_metadata"] for entry in bag["topics_with_message_count"]]
        hashes = _texts({topic["type"]: topic.get("type_description_hash") for topic in topics})
        files = [PurePath(name).name for name in bag["relative_file_paths"]]
        return Description(files, hashes, int(bag.get("message_count", 0)), _facts(bag))
    except (KeyError, TypeError, ValueError, AttributeError):
        return None


def embedded(text: str) -> Metadata:
    return Metadata(_RECORD_NAME, {_RECORD_KEY: text})


def embedded_facts(record: Metadata) -> BagFacts | None:
    """None unless the record is a copy of the description."""
    if record.name != _RECORD_NAME or list(record.entries) != [_RECORD_KEY]:
        return None
    bag = load_yaml(record.entries[_RECORD_KEY])
    return _facts(bag) if isinstance(bag, dict) else None


def _facts(bag: dict[str, Any]) -> BagFacts:
    return BagFacts(_texts(bag.get("custom_data")), _texts(bag).get("ros_distro", ""))


def _texts(mapping: Any) -> dict[str, str]:
    pairs = mapping.items() if isinstance(mapping, dict) else ()
    return {key: text for key, text in pairs if isinstance(key, str) and isinstance(text, str)}


def describe(
    file: Path, counts: Mapping[Topic, int], first_ns: int, last_ns: int, facts: BagFacts
) -> dict[str, Any]:
    """Of a bag of one file."""
    keys = "name", "type", "serialization_format", "offered_qos_profiles", "type_description_hash"
    entries = Counter[tuple[str, ...]]()
    for topic, count in counts.items():
        offered = qos.portable(topic.qos) or ""
        entries[topic.name, topic.type, topic.encoding, offered, topic.type_hash] += count
    extent = {
        "starting_time": {"nanoseconds_since_epoch": first_ns},
        "duration": {"nanoseconds": last_ns - first_ns},
        "message_count": entries.total(),
    }
    return {
        "version": VERSION,
        "storage_identifier": "mcap" if file.suffix.lower() == ".mcap" else "sqlite3",
        "relative_file_paths": [file.name],
        "files": [{"path": file.name, **extent}],
        "topics_with_message_count": [
            {"topic_metadata": dict(zip(keys, entry, strict=True)), "message_count": count}
            for entry, count in entries.items()
        ],
        "compression_format": "",
        "compression_mode": "",
        "custom_data": dict(facts.custom_data),
        "ros_distro": facts.ros_distro,
        **extent,
    }
