"""Read ROS 1 bags, format 2.0 (https://wiki.ros.org/Bags/Format/2.0)."""

import io
import re
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from typing import IO

from pointsec_ros.clouds.messages import MAX_MESSAGE, Wire
from pointsec_ros.clouds.records import ROS1, Lose, Topic
from pointsec_ros.clouds.storage.common import (
    Index,
    Message,
    Searchable,
    Span,
    Storage,
    as_text,
    check_size,
    count_by_reading,
    inflate,
    spans,
    unnamed_topic,
)
from pointsec_ros.errors import CloudError

_MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _CHUNK, _CHUNK_INFO, _CONNECTION = b"\2", b"\5", b"\6", b"\7"
_SIZE, _TWO_NUMBERS = struct.Struct("<I"), struct.Struct("<II")
_LONGEST_HEADER = 1 << 12
_CHUNK_START = re.compile(rb"[\x28\x29]\0{3}(?=.{0,33}\x04\0{3}op=\x05)", re.S)
_MALFORMED = (ValueError, KeyError, struct.error)
Fields = dict[bytes, bytes]


def open_ros1(file: IO[bytes]) -> Storage:
    if file.read(len(_MAGIC)) != _MAGIC:
        raise ValueError("it is not a ROS 1 bag of format 2.0")
    reader = _Reader(file)
    counts = reader.read_index() or count_by_reading(reader.messages)
    topics = {number: unnamed_topic(number) for number in counts} | reader.topics
    return Storage(topics, counts, reader.stop is not None, reader.messages, profile="ros1")


class _Reader:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._size = file, file.seek(0, io.SEEK_END)
        self._header = self._head(len(_MAGIC))[0]
        if b"encryptor" in self._header:
            raise ValueError("it is encrypted")
        self.stop: int | None = None  # an unfinished bag's end is unknown
        self.topics: dict[int, Topic] = {}
        self._index = Index()

    def _read(self, start: int, end: int) -> bytes:
        self._file.seek(start)
        return self._file.read(check_size(end - start))

    def _head(self, at: int) -> tuple[Fields, int, int]:
        """A record's fields, and the start and end of its data."""
        head = self._read(at, at + _LONGEST_HEADER)
        fields, end = _sized(head, 0)
        start = at + end + _SIZE.size
        return _fields(fields), start, start + _SIZE.unpack_from(head, end)[0]

    def read_index(self) -> Counter[int]:
        """The number of messages of each connection. Nothing, if the file must be read to know."""
        start, index = _number(self._header[b"index_pos"]), Index()
        if not 0 < start <= self._size:
            return index.counts
        with suppress(*_MALFORMED, CloudError):
            for fields, data in _records(self._read(start, self._size)):
                self._note(fields, data)
                if fields[b"op"] == _CHUNK_INFO:
                    index.counts.update(held := dict(_TWO_NUMBERS.iter_unpack(data)))
                    index.chunk_channels[_number(fields[b"chunk_pos"])] = set(held)
            if len(index.chunk_channels) == _number(self._header[b"chunk_count"]):
                self.stop, self._index = start, index
        return self._index.counts

    def _note(self, fields: Fields, data: Wire) -> None:
        if fields[b"op"] == _CONNECTION and _number(fields[b"conn"]) not in self.topics:
            facts = {as_text(key): as_text(value) for key, value in _fields(data).items()}
            facts.pop("topic", None)  # the record's own counts, as it follows remapping
            self.topics[_number(fields[b"conn"])] = Topic(
                fields[b"topic"].decode(errors="replace"),
                facts.pop("type"),
                facts.pop("message_definition"),
                encoding=ROS1,
                schema_encoding="ros1msg",
                metadata=tuple(facts.items()),
            )

    def _measure(self, at: int) -> int | None:
        with suppress(*_MALFORMED):
            fields, start, end = self._head(at)
            # A chunk's sizes stay zero until it is finished.
            return self._size + 1 if fields[b"op"] == _CHUNK and start == end else end
        return None

    def _search(self, data: Searchable, start: int) -> int | None:
        starts = (match.start() for match in _CHUNK_START.finditer(data, start))
        return next((at for at in starts if self._measure(at)), None)

    def messages(self, wanted: Collection[int] | None, lose: Lose) -> Iterator[Message]:
        records = partial(spans, self._file, len(_MAGIC), self.stop, self._measure, self._search)
        return self._index.select(records, self._chunk, wanted, lose)

    def _chunk(self, span: Span, lose: Lose) -> list[Message]:
        """The messages before any damage."""
        messages: list[Message] = []
        header, start, _ = self._head(span.start)
        try:
            if header[b"op"] != _CHUNK:
                return messages
            end = min(span.end, start + MAX_MESSAGE) if span.is_cut else span.end
            compression = header[b"compression"].decode()
            data = inflate(compression, self._read(start, max(start, end)))
            if compression != "none" and len(data) != _number(header[b"size"]) and not span.is_cut:
                raise ValueError("what came before the damage cannot be trusted")
            for fields, body in _records(data):
                if fields[b"op"] == _MESSAGE:
                    seconds, nanoseconds = _TWO_NUMBERS.unpack(fields[b"time"])
                    time_ns = seconds * 10**9 + nanoseconds
                    messages.append((_number(fields[b"conn"]), time_ns, body, None, 0))
                else:
                    self._note(fields, body)
        except CloudError as error:
            lose(f"at byte {span.start}, {error}")
        except _MALFORMED:
            if not span.is_cut:
                lose(f"a chunk is damaged, at byte {span.start}")
        return messages


def _records(data: Wire) -> Iterator[tuple[Fields, Wire]]:
    at = 0
    while at < len(data):
        header, at = _sized(data, at)
        body, at = _sized(data, at)
        yield _fields(header), body


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _sized(data: Wire, at: int) -> tuple[Wire, int]:
    """The bytes whose length stands at `at`, and their end."""
    end = at + 4 + _SIZE.unpack_from(data, at)[0]
    if end > len(data):
        raise ValueError("a record is cut short")
    return data[at + 4 : end], end


def _fields(data: Wire) -> Fields:
    data, at, fields = bytes(data), 0, {}
    while at < len(data):
        start, at = at + 4, at + 4 + _SIZE.unpack_from(data, at)[0]
        name, _, fields[name] = data[start:at].partition(b"=")
    if at > len(data):
        raise ValueError("a record is cut short")
    return fields
