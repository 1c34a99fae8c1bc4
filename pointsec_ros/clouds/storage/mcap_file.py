"""MCAP, with the ROS 1 or the ROS 2 profile (https://mcap.dev/spec)."""

import io
import struct
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from operator import itemgetter
from typing import IO, Any

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.reader import SeekingReader

from pointsec_ros.clouds.storage.common import (
    Channel,
    Message,
    Storage,
    check_size,
    inflate,
    until_cut,
)

_MAGIC = b"\x89MCAP0\r\n"
_RECORD, _MESSAGE, _CHUNK = struct.Struct("<BQ"), struct.Struct("<HIQQ"), struct.Struct("<QQQII")
_NEEDED = (Opcode.SCHEMA, Opcode.CHANNEL, Opcode.MESSAGE, Opcode.CHUNK)


def open_mcap(file: IO[bytes]) -> Storage:
    if file.read(len(_MAGIC)) != _MAGIC:
        raise ValueError("it is not an MCAP file")
    file.seek(-len(_MAGIC), io.SEEK_END)
    whole = file.tell() > 0 and file.read() == _MAGIC
    file.seek(0)
    summary = SeekingReader(file).get_summary() if whole else None
    reader = _Reader(file, whole=whole)
    if (
        summary
        and summary.statistics
        and summary.statistics.channel_message_counts
        and summary.schemas
        and summary.channels
    ):
        reader.schemas, reader.channels = dict(summary.schemas), dict(summary.channels)
        reader.chunk_channels = {
            c.chunk_start_offset: set(c.message_index_offsets) for c in summary.chunk_indexes
        }
        counts = Counter(summary.statistics.channel_message_counts)
    else:
        counts = Counter(channel for channel, _, _ in reader.messages(None))
    return Storage(
        {n: reader.describe(c) for n, c in reader.channels.items()}, counts, whole, reader.messages
    )


class _Reader:
    def __init__(self, file: IO[bytes], *, whole: bool) -> None:
        self._file, self._whole = file, whole
        self.schemas: dict[int, records.Schema] = {}
        self.channels: dict[int, records.Channel] = {}
        self.chunk_channels: dict[int, set[int]] = {}

    def describe(self, channel: records.Channel) -> Channel:
        schema, facts = self.schemas.get(channel.schema_id), channel.metadata
        kind, definition = (
            (schema.name, schema.data.decode(errors="replace")) if schema else ("", "")
        )
        extra = facts.get("topic_type_hash", ""), facts.get("offered_qos_profiles", "")
        return Channel(channel.topic, kind, channel.message_encoding, definition, *extra)

    def messages(self, wanted: Collection[int] | None) -> Iterator[Message]:
        found = (m for m in self._top_level(wanted) if wanted is None or m[0] in wanted)
        return found if self._whole else until_cut(found)

    def _top_level(self, wanted: Collection[int] | None) -> Iterator[Message]:
        at = len(_MAGIC)
        while True:
            self._file.seek(at)
            opcode, size = _RECORD.unpack(self._file.read(_RECORD.size))
            if opcode in (Opcode.DATA_END, Opcode.FOOTER):
                return
            if not opcode:
                raise ValueError("a record is damaged")
            held = self.chunk_channels.get(at)
            if opcode in _NEEDED and not (held and wanted and held.isdisjoint(wanted)):
                body = memoryview(self._file.read(check_size(size)))
                if opcode == Opcode.CHUNK:
                    yield from sorted(self._chunk(body, cut=len(body) < size), key=itemgetter(1))
                elif len(body) == size:
                    yield from self._record(opcode, body)
            at += _RECORD.size + size

    def _chunk(self, body: memoryview, *, cut: bool) -> Iterator[Message]:
        _, _, size, checksum, name_size = _CHUNK.unpack_from(body)
        name_end = _CHUNK.size + name_size
        check_size(size)
        data = inflate(str(body[_CHUNK.size : name_end], "ascii"), body[name_end + 8 :])
        if not cut and (len(data) != size or (checksum and zlib.crc32(data) != checksum)):
            raise ValueError("a chunk is damaged")
        while len(data) >= _RECORD.size:
            opcode, length = _RECORD.unpack_from(data)
            end = _RECORD.size + length
            if cut and end > len(data):
                return
            if not opcode or end > len(data):
                raise ValueError("a chunk is damaged")
            yield from self._record(opcode, data[_RECORD.size : end])
            data = data[end:]

    def _record(self, opcode: int, body: memoryview) -> Iterator[Message]:
        if opcode == Opcode.MESSAGE:
            channel, _, time_ns, _ = _MESSAGE.unpack_from(body)
            yield channel, time_ns, body[_MESSAGE.size :]
        elif opcode in (Opcode.SCHEMA, Opcode.CHANNEL):
            table: dict[int, Any] = self.schemas if opcode == Opcode.SCHEMA else self.channels
            kind: Any = records.Schema if opcode == Opcode.SCHEMA else records.Channel
            record = kind.read(ReadDataStream(io.BytesIO(body)))
            table[record.id] = record
