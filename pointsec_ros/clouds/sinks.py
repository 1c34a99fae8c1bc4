"""Write a rosbag2 or a cloud file that appears whole or not at all."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rosbags.interfaces import Connection
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.rosbag2.metadata import parse_qos

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.files import WRITABLE, write_file
from pointsec_ros.clouds.messages import POINT_CLOUD, TYPES
from pointsec_ros.clouds.records import Record, Topic, describe_type
from pointsec_ros.clouds.staging import staged
from pointsec_ros.errors import CloudError, PointSecError

Write = Callable[[Record], None]
_NO_HASH = "RIHS01_" + "0" * 64


@contextmanager
def open_output(path: Path) -> Iterator[Write]:
    """By the name's ending: one .pcd or .ply cloud, a bare .mcap or .db3, or a rosbag2 folder."""
    suffix = path.suffix.lower()
    if suffix in (".bag", ".bin", ".npy", ".npz", ".zstd"):
        raise CloudError(
            f"cannot write {suffix}: name a folder, or a .mcap, .db3, .pcd or .ply file"
        )
    with _naming_failure(path), staged(path) as draft:
        if suffix in WRITABLE:
            yield _one_cloud(draft)
        elif suffix in (".mcap", ".db3"):
            folder = draft.with_suffix("")
            with _bag(
                folder, StoragePlugin.MCAP if suffix == ".mcap" else StoragePlugin.SQLITE3
            ) as write:
                yield write
            next(folder.glob(f"*{suffix}")).rename(draft)
        else:
            with _bag(draft, StoragePlugin.MCAP) as write:
                yield write


@contextmanager
def _naming_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise PointSecError(f"{path} was not written: {error}") from error


def _one_cloud(path: Path) -> Write:
    def write(record: Record) -> None:
        if path.exists() or record.topic.type != POINT_CLOUD:
            raise PointSecError(f"{path.name} can hold only one cloud: name a folder, to get a bag")
        write_file(path, Cloud.from_wire(record.wire))

    return write


@contextmanager
def _bag(folder: Path, storage: StoragePlugin) -> Iterator[Write]:
    connections: dict[tuple[str, str], Connection] = {}
    with Writer(folder, version=9, storage_plugin=storage) as writer:

        def write(record: Record) -> None:
            key = record.topic.name, record.topic.type
            if key not in connections:
                connections[key] = _connect(writer, record.topic)
            writer.write(connections[key], record.time_ns, record.wire)

        yield write


def _connect(writer: Writer, topic: Topic) -> Connection:
    known = describe_type(topic.type) if topic.type in TYPES.fielddefs else ("", _NO_HASH)
    return writer.add_connection(
        topic.name,
        topic.type,
        msgdef=topic.definition or known[0],
        rihs01=topic.type_hash or known[1],
        offered_qos_profiles=parse_qos(json.loads(topic.qos or "[]")),
    )
