"""Write a bag or a cloud file that appears whole or not at all."""

import logging
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from pointsec_ros.clouds.files import READABLE, WRITABLE, write_file
from pointsec_ros.clouds.messages import MAX_MESSAGE
from pointsec_ros.clouds.records import (
    CDR,
    ROS1,
    Attachment,
    BagFacts,
    Extra,
    FilePiece,
    Metadata,
    Record,
    Topic,
    describe_type,
)
from pointsec_ros.clouds.staging import staged
from pointsec_ros.clouds.storage import metadata, writers
from pointsec_ros.clouds.storage.writers import FileWriter, NoPlaceError
from pointsec_ros.clouds.yaml_text import dump_yaml
from pointsec_ros.errors import CloudError, PointSecError

__all__ = ["Item", "NoPlaceError", "Write", "open_output"]

Item = Record | Topic | Extra  # a topic by itself, so that it is there even with no message
Write = Callable[[Item], None]
_LARGEST_MESSAGE = MAX_MESSAGE - (1 << 21)  # it may share its chunk with a megabyte of others
_log = logging.getLogger(__name__)


@contextmanager
def open_output(
    path: Path, *, profile: str = "ros2", sealed: bool = False, as_recorded: bool = False
) -> Iterator[Write]:
    """By the name's ending: one cloud file, a bare .mcap, .db3 or .bag, or a rosbag2 folder.

    Unless `as_recorded`, ROS 1 messages take their ROS 2 form and cloud files become messages.
    Only a `sealed` output is readable by others. Writing an item may raise NoPlaceError.
    """
    suffix = path.suffix.lower()
    if suffix == ".zstd":
        raise CloudError("cannot write .zstd: name a folder, or a .mcap, .db3 or .bag file")
    with _naming_failure(path), staged(path, private=not sealed) as draft:
        if suffix in READABLE:
            yield _OneCloud(draft)
            if not draft.exists():
                raise CloudError(f"there is no cloud to write to {path}")
            return
        folder = None if suffix in (".mcap", ".db3", ".bag") else draft
        if folder:
            folder.mkdir()
        file = folder / f"{draft.name}.mcap" if folder else draft
        converts = not as_recorded and suffix != ".bag"
        profile = "ros2" if converts and profile == "ros1" else profile
        with _writer(file, profile, checksums=not sealed) as writer:
            bag = _Bag(writer, file, folder, converts)
            yield bag
            bag.finish()
        bag.tidy()


def _writer(file: Path, profile: str, checksums: bool) -> AbstractContextManager[FileWriter]:
    """A sealed message is signed. A checksum would only make its damage cost its whole chunk."""
    if file.suffix.lower() == ".mcap":
        return writers.write_mcap(file, profile, checksums)
    return (writers.write_sqlite if file.suffix.lower() == ".db3" else writers.write_ros1)(file)


@contextmanager
def _naming_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        if isinstance(error, OSError) and not error.errno:  # a library's own, not the disk's
            raise
        raise PointSecError(f"{path} was not written: {error}") from error


class _OneCloud:
    def __init__(self, path: Path) -> None:
        self._path = path

    def __call__(self, item: Item) -> None:
        path, suffix = self._path, self._path.suffix.lower()
        if isinstance(item, Topic | BagFacts):
            return
        if not isinstance(item, Record):
            raise NoPlaceError(f"{path.name} has no place for {item.name!r}: name a folder")
        if path.exists() or not item.topic.holds_clouds:
            raise PointSecError(f"{path.name} can hold only one cloud: name a folder, to get a bag")
        if item.file and item.file.name.lower().endswith(suffix):
            path.write_bytes(item.file.content())
        elif suffix in WRITABLE:
            write_file(path, item.cloud())
        else:
            kinds = ", ".join((".mcap", ".db3", *WRITABLE))
            raise PointSecError(f"cannot write {suffix}: name a folder, or one of {kinds}")


class _Bag:
    def __init__(self, writer: FileWriter, file: Path, folder: Path | None, converts: bool) -> None:
        self._writer, self._file, self._folder, self._converts = writer, file, folder, converts
        self._is_mcap = isinstance(writer, writers.McapWriter)
        self._channels: dict[Topic, Any] = {}
        self._counts: dict[Topic, int] = {}
        self._first_ns, self._last_ns = writer.times.stop, 0
        self._facts = BagFacts()
        self._attaching = bytearray()  # a file on its way into a bare MCAP
        self._cloud_files, self._refusal = 0, ""
        self._told: set[str] = set()

    def __call__(self, item: Item) -> None:
        if isinstance(item, Record):
            try:
                self._add_record(item)
            except NoPlaceError as error:
                self._refusal = str(error)
                raise
        elif isinstance(item, Topic):
            self._channel(item.in_ros2 if self._converts else item)
        elif isinstance(item, BagFacts):
            self._facts = self._facts.updated(item)
        elif isinstance(item, FilePiece):
            self._add_piece(item)
        else:
            self._writer.add_extra(item)

    def _channel(self, topic: Topic) -> Any:
        if topic not in self._channels:
            if topic.encoding == ROS1 and self._converts:
                self._tell(
                    f"{topic.name} has messages that fit no definition, and stay in ROS 1's form"
                )
            self._channels[topic], self._counts[topic] = self._writer.add_topic(_defined(topic)), 0
        return self._channels[topic]

    def _add_record(self, record: Record) -> None:
        if record.file and not (record.wire and (self._converts or not self._folder)):
            if self._converts:
                self._tell("a cloud file that cannot be read on this host comes back as a file")
            content = record.file.content()
            self._add_piece(FilePiece(record.file.name, len(content), 0, 0, content))
            self._cloud_files += 1
            return
        if self._converts and record.topic.encoding == ROS1:
            record = record.in_ros2()
        topic, time_ns = record.topic, record.time_ns
        if time_ns not in self._writer.times or len(record.wire) > _LARGEST_MESSAGE:
            raise NoPlaceError(f"a message of {topic.name} is too large, or its time out of range")
        self._writer.add_message(self._channel(topic), record)
        self._counts[topic] += 1
        self._first_ns, self._last_ns = min(self._first_ns, time_ns), max(self._last_ns, time_ns)
        if not self._is_mcap and (record.publish_ns is not None or record.sequence or record.notes):
            self._tell("only MCAP has a place for publish times, sequence numbers and file headers")
        elif record.notes:
            entries = {**record.notes, "log_time": str(time_ns)}
            self._writer.add_extra(Metadata("cloud_file_header", entries))

    def _tell(self, line: str) -> None:
        if line not in self._told:
            self._told.add(line)
            _log.warning("%s", line)

    def _add_piece(self, piece: FilePiece) -> None:
        if self._folder:
            _write_piece(self._place_of(piece.name, self._folder), piece)
        elif not self._is_mcap or piece.size > _LARGEST_MESSAGE:
            raise NoPlaceError(f"only a folder has a place for the file {piece.name!r}")
        else:
            self._attaching[piece.offset :] = piece.data
            if len(self._attaching) == piece.size:
                data, self._attaching = bytes(self._attaching), bytearray()
                self._writer.add_extra(Attachment(piece.name, "", 0, piece.modified_ns, data))

    def _place_of(self, name: str, folder: Path) -> Path:
        parts = PurePosixPath(name).parts
        if not parts or parts[0].startswith("/") or ".." in parts or "\0" in name:
            raise NoPlaceError(f"the file {name!r} would lie outside the output")
        first = parts[0] + ".original" * (parts[0] in (self._file.name, metadata.FILE_NAME))
        return folder.joinpath(first, *parts[1:])

    def finish(self) -> None:
        if self._refusal and not any(self._counts.values()):
            raise CloudError(self._refusal)
        first_ns = min(self._first_ns, self._last_ns)
        counts = {_defined(topic): count for topic, count in self._counts.items()}
        description = metadata.describe(self._file, counts, first_ns, self._last_ns, self._facts)
        self._writer.describe(dump_yaml(description), self._facts.ros_distro)
        if self._folder:
            text = dump_yaml({metadata.ROOT: description})
            (self._folder / metadata.FILE_NAME).write_text(text, "utf-8")

    def tidy(self) -> None:
        """A folder of cloud files that comes back as such is no bag."""
        if self._folder and self._cloud_files and not any(self._counts.values()):
            self._file.unlink()
            (self._folder / metadata.FILE_NAME).unlink()


def _write_piece(path: Path, piece: FilePiece) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    except (FileExistsError, NotADirectoryError, UnicodeError):
        raise NoPlaceError(f"the name of the file {piece.name!r} cannot be used") from None
    with path.open("r+b") as file:
        file.seek(piece.offset)
        file.write(piece.data)
    if piece.modified_ns:
        os.utime(path, ns=(piece.modified_ns, piece.modified_ns))


def _defined(topic: Topic) -> Topic:
    """With the definition that older bags and PointSec's own topics leave out."""
    if (topic.encoding, topic.schema_encoding) != (CDR, "ros2msg"):
        return topic
    if topic.definition.startswith("=" * 80 + "\nIDL: "):  # formats 1 and 2 did not seal the label
        return replace(topic, schema_encoding="ros2idl")
    if topic.definition or not (described := describe_type(topic.type)):
        return topic
    definition, type_hash = described
    return replace(topic, definition=definition, type_hash=topic.type_hash or type_hash)
