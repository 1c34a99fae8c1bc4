"""Read MCAP, of any profile (https://mcap.dev/spec)."""

import io
import re
import struct
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import IO, Any

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode

from pointsec_ros.clouds.messages import Wire
from pointsec_ros.clouds.records import Attachment, Lose, Metadata, Topic
from pointsec_ros.clouds.storage.common import (
    Index,
    Message,
    Searchable,
    Span,
    Storage,
    as_text,
    check_size,
    count_by_reading,
    ignore,
    inflate,
    spans,
    unnamed_topic,
)
from pointsec_ros.errors import CloudError

QOS_KEY, HASH_KEY = "offered_qos_profiles", "topic_type_hash"  # rosbag2's, in a channel's metadata

_MAGIC = b"\x89MCAP0\r\n"
_RECORD, _MESSAGE, _CHUNK = struct.Struct("<BQ"), struct.Struct("<HIQQ"), struct.Struct("<QQQII")
_FOOTER = struct.Struct("<BQQQI")
_LONGEST_CHUNK_HEADER = 128
_MALFORMED = (McapError, ValueError, OverflowError, struct.error)
_CHUNK_START = re.compile(
    rb"\x06(?=.{4}\0{4}.{20}\0{4}.{4}(\0{4}|\x04\0{3}zstd|\x03\0{3}lz4))", re.S
)
_MESSAGE_START = re.compile(rb"\x05(?=.{4}\0{4}.{22})", re.S)
_RECORD_START = re.compile(rb"[\x03-\x0f].{4}\0{4}", re.S)


def open_mcap(file: IO[bytes]) -> Storage:
    reader = _Reader(file)
    if not (reader.start or any(reader.messages(None, ignore))):
        raise ValueError("it is not an MCAP file")
    counts = reader.read_summary() or count_by_reading(reader.messages)
    topics = {number: reader.topic(number) for number in (*reader.channels, *counts)}
    finished = reader.stop is not None
    return Storage(topics, counts, finished, reader.messages, reader.extras, reader.profile())


def _parse(kind: Any, body: Wire) -> Any:
    return kind.read(ReadDataStream(io.BytesIO(body)))


def _chunk_end(data: Searchable | bytes, at: int) -> int | None:
    """A chunk states its length twice."""
    with suppress(struct.error):
        end = at + _RECORD.size + _RECORD.unpack_from(data, at)[1]
        after_name = (
            at + _RECORD.size + _CHUNK.size + _CHUNK.unpack_from(data, at + _RECORD.size)[4]
        )
        if end == after_name + 8 + struct.unpack_from("<Q", data, after_name)[0]:
            return end
    return None


class _Reader:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, size = file, file.seek(0, io.SEEK_END)
        self.start = len(_MAGIC) if self._read(0, len(_MAGIC)) == _MAGIC else 0
        footer = size - len(_MAGIC) - _FOOTER.size
        self.stop = (
            footer if footer > 0 and self._read(size - len(_MAGIC), size) == _MAGIC else None
        )
        self.channels: dict[int, records.Channel] = {}
        self._schemas: dict[int, records.Schema] = {}
        self._index = Index()
        self._is_chunked = False

    def _read(self, start: int, end: int) -> bytes:
        self._file.seek(start)
        return self._file.read(check_size(end - start))

    def _opcode(self, span: Span) -> int:
        return self._read(span.start, span.start + 1)[0]

    def _body(self, span: Span) -> memoryview:
        return memoryview(self._read(span.start + _RECORD.size, span.end))

    def profile(self) -> str:
        with suppress(*_MALFORMED):
            body = self._read(self.start + _RECORD.size, self.start + _LONGEST_CHUNK_HEADER)
            return ReadDataStream(io.BytesIO(body)).read_prefixed_string()
        return ""

    def read_summary(self) -> Counter[int]:
        """The number of messages of each channel. Nothing, if the file must be read to know."""
        if self.stop is None:
            return Counter()
        *_, start, _, checksum = _FOOTER.unpack(self._read(self.stop, self.stop + _FOOTER.size))
        if not self.start < start < self.stop:
            return Counter()
        with suppress(*_MALFORMED, CloudError):
            summary = memoryview(self._read(start, self.stop + _FOOTER.size - 4))
            if checksum in (0, zlib.crc32(summary)):
                index = self._note_summary(summary[: self.stop - start])
                schemas = {channel.schema_id for channel in self.channels.values()} - {0}
                if index.counts.keys() <= self.channels.keys() and schemas <= self._schemas.keys():
                    self._index = index
        return self._index.counts

    def _note_summary(self, summary: memoryview) -> Index:
        index = Index()
        while summary:
            opcode, size = _RECORD.unpack_from(summary)
            body, summary = summary[_RECORD.size :][:size], summary[_RECORD.size :][size:]
            self._note(opcode, body)
            if opcode == Opcode.STATISTICS:
                index.counts.update(_parse(records.Statistics, body).channel_message_counts)
            elif opcode == Opcode.CHUNK_INDEX:
                chunk = _parse(records.ChunkIndex, body)
                index.chunk_channels[chunk.chunk_start_offset] = set(chunk.message_index_offsets)
                self._is_chunked = True
        return index

    def _note(self, opcode: int, body: memoryview) -> None:
        if opcode == Opcode.SCHEMA:
            schema = _parse(records.Schema, body)
            self._schemas.setdefault(schema.id, schema)
        elif opcode == Opcode.CHANNEL:
            channel = _parse(records.Channel, body)
            self.channels.setdefault(channel.id, channel)

    def topic(self, number: int) -> Topic:
        if not (channel := self.channels.get(number)):
            return unnamed_topic(number)
        schema = self._schemas.get(channel.schema_id) or records.Schema(0, b"", "", "")
        facts = channel.metadata
        rest = {
            key: text for key, text in facts.items() if key not in (QOS_KEY, HASH_KEY) or not text
        }
        return Topic(
            channel.topic,
            schema.name,
            as_text(bytes(schema.data)),
            facts.get(HASH_KEY, ""),
            facts.get(QOS_KEY, ""),
            channel.message_encoding,
            schema.encoding,
            tuple(rest.items()),
        )

    def _records(self, lose: Lose) -> Iterator[Span]:
        for span in spans(self._file, self.start, self.stop, self._measure, self._search, lose):
            if span.end - span.start <= _RECORD.size + 4 and self._opcode(span) == Opcode.DATA_END:
                return
            yield span

    def _measure(self, at: int) -> int | None:
        head = self._read(at, at + _LONGEST_CHUNK_HEADER)
        if len(head) < _RECORD.size or not head[0]:
            return None
        opcode, size = _RECORD.unpack_from(head)
        if opcode != Opcode.CHUNK:
            return None if size >> 40 else at + _RECORD.size + size
        self._is_chunked = True
        return at + end if (end := _chunk_end(head, 0)) else None

    def _search(self, data: Searchable, start: int) -> int | None:
        if not self._is_chunked and (found := self._next_message(data, start)):
            return min(found, self._next_chunk(data, start, found) or found)
        return self._next_chunk(data, start, len(data))

    def _next_chunk(self, data: Searchable, start: int, stop: int) -> int | None:
        starts = (match.start() for match in _CHUNK_START.finditer(data, start, stop))
        return next((at for at in starts if _chunk_end(data, at)), None)

    def _next_message(self, data: Searchable, start: int) -> int | None:
        """One of a known channel, which ends where the data does or another record starts."""
        for at in (match.start() for match in _MESSAGE_START.finditer(data, start)):
            size, channel = struct.unpack_from("<QH", data, at + 1)
            end = at + _RECORD.size + size
            fits = end == len(data) or _RECORD_START.match(data, end)
            if fits and size >= _MESSAGE.size and channel in self.channels:
                return at
        return None

    def messages(self, wanted: Collection[int] | None, lose: Lose) -> Iterator[Message]:
        return self._index.select(self._records, self._messages_in, wanted, lose)

    def _messages_in(self, span: Span, lose: Lose) -> list[Message]:
        opcode = self._opcode(span)
        try:
            if opcode == Opcode.CHUNK:
                return self._chunk(span, lose)
            if opcode in (Opcode.SCHEMA, Opcode.CHANNEL, Opcode.MESSAGE) and not span.is_cut:
                messages, is_whole = self._unpack(memoryview(self._read(span.start, span.end)))
                if not is_whole:
                    raise ValueError("not a record")
                return messages
            if opcode > Opcode.DATA_END:
                lose(f"the record at byte {span.start} is of the unknown kind {opcode:#x}")
        except CloudError as error:
            lose(f"at byte {span.start}, {error}")
        except _MALFORMED:
            if not span.is_cut:
                lose(f"the record at byte {span.start} is damaged")
        return []

    def _chunk(self, span: Span, lose: Lose) -> list[Message]:
        body = self._body(span)
        first_ns, last_ns, size, checksum, name_size = _CHUNK.unpack_from(body)
        name_end = _CHUNK.size + name_size
        check_size(size)
        data = inflate(str(body[_CHUNK.size : name_end], "ascii"), body[name_end + 8 :])
        messages, is_whole = self._unpack(data)  # its channels count even if its messages do not
        if span.is_cut:
            return messages
        mismatch = checksum and zlib.crc32(data) != checksum
        if mismatch or not is_whole or len(data) != size:
            lose(
                f"a chunk is damaged, with messages from {first_ns / 1e9:.3f} "
                f"to {last_ns / 1e9:.3f} s"
            )
        return [] if mismatch else messages

    def _unpack(self, data: memoryview) -> tuple[list[Message], bool]:
        """The messages among these records, and whether all of the records were sound."""
        messages: list[Message] = []
        at, size, is_whole, is_message = 0, len(data), True, int(Opcode.MESSAGE)
        while at < size:
            try:
                opcode, length = _RECORD.unpack_from(data, at)
                start, end = at + _RECORD.size, at + _RECORD.size + length
                if end > size or opcode not in (is_message, Opcode.SCHEMA, Opcode.CHANNEL):
                    raise ValueError("not a record")
                if opcode == is_message and length >= _MESSAGE.size:
                    channel, sequence, log_ns, publish_ns = _MESSAGE.unpack_from(data, start)
                    published = None if publish_ns == log_ns else publish_ns
                    wire = data[start + _MESSAGE.size : end]
                    messages.append((channel, log_ns, wire, published, sequence))
                elif opcode == is_message:
                    raise ValueError("too short for a message")
                else:
                    self._note(opcode, data[start:end])
                at = end
            except _MALFORMED:
                at, is_whole = self._next_message(data, at + 1) or size, False
        return messages, is_whole

    def extras(self, lose: Lose) -> Iterator[Attachment | Metadata]:
        for span in self._records(ignore):
            opcode = self._opcode(span)
            try:
                if opcode == Opcode.METADATA and not span.is_cut:
                    metadata = _parse(records.Metadata, self._body(span))
                    yield Metadata(metadata.name, metadata.metadata)
                elif opcode == Opcode.ATTACHMENT and not span.is_cut:
                    yield _attachment(self._body(span))
            except (*_MALFORMED, CloudError) as error:
                cause = error if isinstance(error, CloudError) else "it is damaged"
                lose(f"the attachment or metadata at byte {span.start} is left out: {cause}")


def _attachment(body: memoryview) -> Attachment:
    if int.from_bytes(body[-4:], "little") not in (0, zlib.crc32(body[:-4])):
        raise ValueError("its checksum is wrong")
    found = _parse(records.Attachment, body)
    return Attachment(found.name, found.media_type, found.log_time, found.create_time, found.data)
