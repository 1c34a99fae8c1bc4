"""What the formats share."""

import bz2
import io
import mmap
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from operator import itemgetter
from typing import IO, Any, NamedTuple

import lz4.frame
import zstandard

from pointsec_ros.clouds.messages import MAX_MESSAGE, Wire
from pointsec_ros.clouds.records import Attachment, Lose, Metadata, Topic
from pointsec_ros.errors import CloudError

Message = tuple[int, int, Wire, int | None, int]  # channel, log time, data, publish time, sequence
Searchable = mmap.mmap | memoryview
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

_PIECE = 1 << 16  # under a zstd block, so that damage costs none before it
_USUAL_ZEROS = 64  # at a file's end. More were left by a file system that lost power
_INFLATERS: dict[str, Callable[[io.BytesIO], Any]] = {
    "zstd": lambda data: zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True),
    "lz4": lz4.frame.open,
    "bz2": bz2.open,
}


@dataclass(frozen=True)
class Storage:
    topics: dict[int, Topic]
    counts: Counter[int]
    finished: bool  # False if its recorder was killed
    messages: Callable[[Collection[int] | None, Lose], Iterator[Message]]  # of these channels
    extras: Callable[[Lose], Iterator[Attachment | Metadata]] = lambda _: iter(())
    profile: str = "ros2"


class Span(NamedTuple):
    """Where a record lies in its file."""

    start: int
    end: int
    is_cut: bool


def ignore(_: str) -> None:
    """For a pass over a file whose damage another pass names."""


@dataclass
class Index:
    """What a finished file says of itself."""

    counts: Counter[int] = field(default_factory=Counter)
    chunk_channels: dict[int, set[int]] = field(default_factory=dict)  # by each chunk's start

    def select(
        self,
        records: Callable[[Lose], Iterator[Span]],
        messages_in: Callable[[Span, Lose], list[Message]],
        wanted: Collection[int] | None,
        lose: Lose,
    ) -> Iterator[Message]:
        """Skips the chunks that hold nothing wanted, and notices messages that went missing."""
        found, losses = Counter[int](), []

        def note(loss: str) -> None:
            losses.append(loss)
            lose(loss)

        for span in records(note):
            held = self.chunk_channels.get(span.start)
            if held and wanted is not None and held.isdisjoint(wanted):
                continue
            messages = [m for m in messages_in(span, note) if wanted is None or m[0] in wanted]
            found.update(map(itemgetter(0), messages))
            yield from sorted(messages, key=itemgetter(1))
        missing = self.counts - found
        count = sum(missing[number] for number in (missing if wanted is None else wanted))
        if count and not losses:
            lose(f"{count} message(s) that its index lists are not in it")


def count_by_reading(messages: Callable[[None, Lose], Iterator[Message]]) -> Counter[int]:
    """Of a file with no index. Damage that leaves no message at all is an error."""
    losses: list[str] = []
    counts = Counter(message[0] for message in messages(None, losses.append))
    if losses and not counts:
        raise ValueError(losses[0])
    return counts


def as_text(data: bytes) -> str:
    """Any bytes, such as a protobuf schema, in a form that `as_bytes` undoes."""
    return data.decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def check_size(size: int) -> int:
    if size > MAX_MESSAGE:
        raise CloudError(f"a message or chunk is over the limit of {MAX_MESSAGE} bytes")
    return size


def inflate(compression: str, data: Wire) -> memoryview:
    """As much as there is: a chunk may break off, or be damaged."""
    if compression in ("", "none"):
        return memoryview(data)
    if compression not in _INFLATERS:
        raise CloudError(f"the compression {compression[:20]!r} is unknown")
    inflated = bytearray()
    with (
        _INFLATERS[compression](io.BytesIO(data)) as reader,
        suppress(EOFError, OSError, RuntimeError, zstandard.ZstdError),
    ):
        while piece := reader.read1(_PIECE):
            check_size(len(inflated) + len(piece))
            inflated += piece
    return memoryview(inflated)


def spans(
    file: IO[bytes],
    start: int,
    stop: int | None,
    measure: Callable[[int], int | None],
    search: Callable[[Searchable, int], int | None],
    lose: Lose,
) -> Iterator[Span]:
    """The records up to `stop`, which an unfinished file does not have.

    `measure` gives the end of the record that starts somewhere, or None if none does. `search`
    finds the next one after damage. A killed recorder cuts only a record that nothing follows.
    """
    size = file.seek(0, io.SEEK_END)
    limit = stop or _end_of_data(file, size)
    while start < limit:
        end = measure(start)
        if end is not None and (end <= limit or (not stop and end == size)):
            yield Span(start, end, False)
            start = end
            continue
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            found = search(content, start + 1)
        if found is None and not stop and (end is not None or limit - start < _USUAL_ZEROS):
            if end is not None:
                yield Span(start, limit, True)
            return
        lose(f"bytes {start} to {found or limit} are damaged")
        start = found or limit


def _end_of_data(file: IO[bytes], size: int) -> int:
    end = size
    while end:
        start = file.seek(max(end - _PIECE, 0))
        end = start + len(file.read(end - start).rstrip(b"\0"))
        if end > start:
            break
    return end if size - end > _USUAL_ZEROS else size


def unnamed_topic(channel: int) -> Topic:
    """For messages whose channel's description was destroyed."""
    return Topic(f"/unnamed/channel_{channel}", "", encoding="", schema_encoding="")
