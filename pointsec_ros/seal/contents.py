"""What a box holds: a JSON description, a body, and zeros that hide the length of both."""

import json
import math
import struct
from collections.abc import Callable
from typing import Any

from pointsec_ros.clouds.messages import Wire
from pointsec_ros.errors import RefusedError

_SIZES = struct.Struct("<II")
_HEADROOM = 1.1
_STEPS_TO_DOUBLE = 32


def pack(description: dict[str, Any], body: Wire, padded: Callable[[int], int] = int) -> bytearray:
    text = json.dumps(description).encode()
    start = _SIZES.size + len(text)
    packed = bytearray(padded(start + len(body)))
    packed[:start] = _SIZES.pack(len(text), len(body)) + text
    memoryview(packed)[start : start + len(body)] = body
    return packed


class Padder:
    """Pads a stream of messages to one length, which grows in steps and never shrinks."""

    def __init__(self, least: int = 0) -> None:
        self._size = least

    def pack(self, description: dict[str, Any], body: Wire) -> bytearray:
        return pack(description, body, self._padded)

    def _padded(self, size: int) -> int:
        if size > self._size:
            steps = math.ceil(_STEPS_TO_DOUBLE * math.log2(_HEADROOM * size))
            self._size = math.ceil(2 ** (steps / _STEPS_TO_DOUBLE))
        return self._size


def unpack(packed: memoryview) -> tuple[dict[str, Any], memoryview]:
    try:
        text_size, body_size = _SIZES.unpack_from(packed)
        rest = packed[_SIZES.size :]
        description = json.loads(bytes(rest[:text_size]))
    except (struct.error, ValueError):
        description = None
    if not isinstance(description, dict) or text_size + body_size > len(rest):
        raise RefusedError("the message is signed, but its contents are malformed")
    return description, rest[text_size : text_size + body_size]
