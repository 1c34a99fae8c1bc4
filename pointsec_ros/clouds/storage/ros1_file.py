"""ROS 1 bags, format 2.0 (https://wiki.ros.org/Bags/Format/2.0)."""

import io
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from operator import itemgetter
from typing import IO

from pointsec_ros.clouds.messages import MAX_MESSAGE
from pointsec_ros.clouds.storage.common import (
    Channel,
    Message,
    Storage,
    check_size,
    inflate,
    until_cut,
)

_MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _CHUNK, _CHUNK_INFO, _CONNECTION = b"\2", b"\5", b"\6", b"\7"
Fields = dict[bytes, bytes]


def open_ros1(file: IO[bytes]) -> Storage:
    if file.read(len(_MAGIC)) != _MAGIC:
        raise ValueError("it is not a ROS 1 bag of format 2.0")
    header = _fields(_sized(file))
    if b"encryptor" in header:
        raise ValueError("it is encrypted")
    _sized(file)
    reader, counts, chunks = _Reader(file, file.tell()), Counter[int](), 0
    if index := _number(header[b"index_pos"]):
        file.seek(index)
        for fields, data in _whole_records(file):
            reader.note(fields, data)
            if fields[b"op"] == _CHUNK_INFO:
                counts.update(dict(struct.iter_unpack("<II", data)))
                chunks += 1
    if index and chunks == _number(header[b"chunk_count"]) and index <= file.seek(0, io.SEEK_END):
        reader.end = index
    else:
        counts = Counter(channel for channel, _, _ in reader.messages(None))
    return Storage(reader.channels, counts, bool(reader.end), reader.messages)


class _Reader:
    def __init__(self, file: IO[bytes], start: int) -> None:
        self._file, self._start, self.end = file, start, 0  # an unfinished bag's end is unknown
        self.channels: dict[int, Channel] = {}

    def note(self, fields: Fields, data: bytes) -> None:
        if fields[b"op"] == _CONNECTION:
            facts = fields | _fields(data)
            texts = fields[b"topic"], facts[b"type"], b"ros1", facts[b"message_definition"]
            self.channels[_number(fields[b"conn"])] = Channel(
                *(t.decode(errors="replace") for t in texts)
            )

    def messages(self, wanted: Collection[int] | None) -> Iterator[Message]:
        found = (m for m in self._chunks() if wanted is None or m[0] in wanted)
        return found if self.end else until_cut(found)

    def _chunks(self) -> Iterator[Message]:
        at = self._start
        while at != self.end:
            self._file.seek(at)
            fields, size = _fields(_sized(self._file)), _number(self._file.read(4))
            at = self._file.tell() + size
            if fields[b"op"] == _CHUNK:
                # A chunk's sizes stay zero until it is finished.
                packed = self._file.read(check_size(size) or (0 if self.end else _left(self._file)))
                data = inflate(fields[b"compression"].decode(), packed)
                if self.end and len(data) != _number(fields[b"size"]):
                    raise ValueError("a chunk is damaged")
                yield from sorted(self._chunk(io.BytesIO(data)), key=itemgetter(1))
                if not size and not self.end:
                    return

    def _chunk(self, data: IO[bytes]) -> Iterator[Message]:
        for fields, body in _records(data) if self.end else _whole_records(data):
            self.note(fields, body)
            if fields[b"op"] == _MESSAGE:
                seconds, nanoseconds = struct.unpack("<II", fields[b"time"])
                yield _number(fields[b"conn"]), seconds * 10**9 + nanoseconds, body


def _records(stream: IO[bytes]) -> Iterator[tuple[Fields, bytes]]:
    while _left(stream) > 0:
        if b"op" not in (fields := _fields(_sized(stream))):
            raise EOFError("a record is damaged")
        yield fields, _sized(stream)


def _whole_records(stream: IO[bytes]) -> Iterator[tuple[Fields, bytes]]:
    try:
        yield from _records(stream)
    except EOFError:
        return


def _left(stream: IO[bytes]) -> int:
    here, end = stream.tell(), stream.seek(0, io.SEEK_END)
    return min(end - stream.seek(here), MAX_MESSAGE)


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _sized(stream: IO[bytes]) -> bytes:
    size = _number(lead := stream.read(4))
    if len(lead) < 4 or size > _left(stream):
        raise EOFError("a record is cut short")
    return stream.read(size)


def _fields(data: bytes) -> Fields:
    stream, fields = io.BytesIO(data), {}
    while stream.tell() < len(data):
        name, _, value = _sized(stream).partition(b"=")
        fields[name] = value
    return fields
