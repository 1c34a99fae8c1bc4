"""What the formats share."""

import bz2
import io
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import lz4.frame
import zstandard

from pointsec_ros.clouds.messages import MAX_MESSAGE, Wire
from pointsec_ros.errors import CloudError

Message = tuple[int, int, Wire]  # channel, time in nanoseconds, data
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

_INFLATERS: dict[str, Callable[[io.BytesIO], Any]] = {
    "zstd": lambda data: zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True),
    "lz4": lz4.frame.open,
    "bz2": bz2.open,
}


@dataclass(frozen=True)
class Channel:
    name: str
    type: str
    encoding: str  # cdr or ros1
    definition: str = ""
    type_hash: str = ""
    qos: str = ""


@dataclass(frozen=True)
class Storage:
    channels: dict[int, Channel]
    counts: Counter[int]
    whole: bool
    messages: Callable[[Collection[int]], Iterator[Message]]  # of these channels


def check_size(size: int) -> int:
    if size > MAX_MESSAGE:
        raise CloudError(f"a message or chunk is over the limit of {MAX_MESSAGE} bytes")
    return size


def inflate(compression: str, data: Wire) -> memoryview:
    """As much as there is: the last chunk of a killed recorder breaks off."""
    if compression in ("", "none"):
        return memoryview(data)
    if compression not in _INFLATERS:
        raise CloudError(f"the compression {compression[:20]!r} is unknown")
    inflated = bytearray()
    with _INFLATERS[compression](io.BytesIO(data)) as reader, suppress(EOFError):
        while piece := reader.read1(1 << 20):
            check_size(len(inflated) + len(piece))
            inflated += piece
    return memoryview(inflated)


def until_cut(messages: Iterator[Message]) -> Iterator[Message]:
    """Of a file known to be unfinished, which may end in half a record, or in zeros."""
    try:
        yield from messages
    except (CloudError, OSError) as error:
        if isinstance(error, CloudError) or error.errno:  # a limit or the disk, not the contents
            raise
    except Exception:
        pass
