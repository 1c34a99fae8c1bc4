"""What a box holds: a JSON description, a body, and zeros that hide the length of both."""

import json
import math
import struct
from collections import deque
from collections.abc import Callable
from itertools import islice
from typing import Any

from pointsec_ros.clouds.messages import Wire
from pointsec_ros.errors import RefusedError

MALFORMED = "the message is signed, but its contents are malformed"

_SIZES = struct.Struct("<II")
_STEPS_TO_DOUBLE = 32
_SETTLED = 600  # messages: a minute of sweeps
# The length falls once this many messages in a row would all have fitted in this share of it.
_SHRINKING = ((20, 0.4), (_SETTLED, 0.8))


def pack(description: dict[str, Any], body: Wire, padded: Callable[[int], int] = int) -> bytearray:
    text = json.dumps(description).encode()
    start = _SIZES.size + len(text)
    packed = bytearray(padded(start + len(body)))
    packed[:start] = _SIZES.pack(len(text), len(body)) + text
    memoryview(packed)[start : start + len(body)] = body
    return packed


class Padder:
    """Pads a stream of messages to one length, which follows only large and lasting changes."""

    def __init__(self, least: int = 0, headroom: float = 1.1, *, coarse: bool = False) -> None:
        self._least = self._length = least
        self._headroom, self._steps = headroom, 1 if coarse else _STEPS_TO_DOUBLE
        self._recent: deque[int] = deque(maxlen=_SETTLED)

    @property
    def last_size(self) -> int:
        return self._recent[-1] if self._recent else 0

    def pack(self, description: dict[str, Any], body: Wire, room: float = math.inf) -> bytearray:
        """Past `room` bytes, it is padded only to the next step, or if `coarse` power of two."""

        def padded(size: int) -> int:
            return max(int(min(self._padded(size), room)), next_step(size, self._steps))

        return pack(description, body, padded)

    def _padded(self, size: int) -> int:
        recent = self._recent
        is_outlier = bool(recent) and size > 2 * max(self._length, self.last_size)
        recent.append(size)
        if is_outlier:
            return self._fit(size)
        if size > self._length:
            self._length = self._fit(size)
        for count, share in _SHRINKING:
            if len(recent) >= count:
                needed = self._fit(max(islice(reversed(recent), count)))
                self._length = needed if needed < share * self._length else self._length
        return self._length

    def _fit(self, size: int) -> int:
        return max(self._least, next_step(self._headroom * size))


def next_step(size: float, steps_to_double: int = _STEPS_TO_DOUBLE) -> int:
    """Rounded up to one of the lengths that a message may have, by default 2% apart."""
    steps = math.ceil(steps_to_double * math.log2(max(size, 1)))
    return max(math.ceil(2 ** (steps / steps_to_double)), math.ceil(size))


def unpack(packed: memoryview) -> tuple[dict[str, Any], memoryview]:
    try:
        text_size, body_size = _SIZES.unpack_from(packed)
        rest = packed[_SIZES.size :]
        description = json.loads(bytes(rest[:text_size]))
    except (struct.error, ValueError, RecursionError):
        description = None
    if not isinstance(description, dict) or text_size + body_size > len(rest):
        raise RefusedError(MALFORMED)
    return description, rest[text_size : text_size + body_size]
