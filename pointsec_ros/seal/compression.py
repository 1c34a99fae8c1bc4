"""How a sweep's message lies once it is compressed, and the way back. See docs/format.md.

It needs no Numba, so that `decrypt` starts at once. The way there is in compressor.py.
"""

import struct
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
import zstandard

from pointsec_ros.arrays import Bytes, Floats, Ints
from pointsec_ros.clouds.messages import MAX_MESSAGE, Wire
from pointsec_ros.errors import RefusedError

NOTES = struct.Struct("<4sI")  # a skippable zstd frame: its magic and its size
SKIPPABLE = b"\x50\x2a\x4d\x18"
MOST_COUNTED = 64  # columns, of which any may count steps

SIGN = np.int32(-1 << 31)
NEAREST, FARTHEST = 107 << 23, 147 << 23  # the bits of 2⁻²⁰ and 2²⁰: no subnormal, no NaN
TURN_BITS, SLOPE_BITS = 24, 23
_ONE, _HALF_TURN = np.float32(1), 1 << TURN_BITS - 1
_TURN_STEP, _SLOPE_STEP = np.float32(2.0**-TURN_BITS), np.float32(2.0**-SLOPE_BITS)

Real = TypeVar("Real", Floats, np.float32)


def beside_and_range(ahead: Real, turn: Real) -> tuple[Real, Real]:
    """Of a point so far ahead, seen from above. `turn` counts the tangent of half its bearing.

    IEEE 754 fixes each of these results, where a sine could differ from machine to machine.
    """
    tangent = turn * _TURN_STEP
    square = tangent * tangent
    share = ahead / (_ONE - square)
    return (tangent + tangent) * share, (_ONE + square) * share


def height(level_range: Real, slope: Real) -> Real:
    return slope * _SLOPE_STEP * level_range


def expand(packed: Wire, description: Mapping[str, Any]) -> memoryview:
    """`description` has the `stride`, and may have `points` and `rays`."""
    notes, planes = _inflate(packed)
    stride, rays = description["stride"], description.get("rays")
    if "points" in description:
        (start, count), size = description["points"], 4
    else:
        start, count, size = 0, len(planes) // stride, 1 if stride % 4 else 4
    width = -(-stride // size)
    columns, rest = _columns(planes, width + 2 * bool(rays), size, count)
    columns[:width].cumsum(1, columns.dtype, columns[:width])
    _from_counts(columns, notes)
    if rays:
        _from_rays(columns, *rays)
        beams, rest = rest[:count].cumsum(dtype=np.uint8), rest[count:]
        if beams.any():
            columns[:width, beams.argsort(kind="stable")] = columns[:width].copy()
    message = np.empty(count * stride + len(rest), np.uint8)
    points = message[start : start + count * stride].reshape(count, stride)
    if stride % size:
        points[:] = columns[:width].T.copy().view(np.uint8)[:, :stride]
    else:
        points.view(columns.dtype)[:] = columns[:width].T
    message[:start], message[start + points.size :] = rest[:start], rest[start:]
    return message.data


def _inflate(packed: Wire) -> tuple[Ints, Bytes]:
    notes: Wire = b""
    if packed[:4] == SKIPPABLE:
        start = NOTES.size + int.from_bytes(packed[4 : NOTES.size], "little")
        notes, packed = packed[NOTES.size : start], packed[start:]
    try:
        if not 0 <= zstandard.frame_content_size(packed) <= MAX_MESSAGE:
            raise RefusedError(f"the original is over the limit of {MAX_MESSAGE} bytes")
        return np.frombuffer(notes, "<i4"), np.frombuffer(zstandard.decompress(packed), np.uint8)
    except zstandard.ZstdError:
        raise RefusedError("the message is signed, but its original is malformed") from None


def _columns(planes: Bytes, width: int, size: int, count: int) -> tuple[Ints, Bytes]:
    """The signed words that the first planes hold, and the bytes after those."""
    by_byte = planes[: width * size * count].reshape(width, size, count)
    folded = by_byte[:, -1].astype(f"u{size}")
    for byte in reversed(range(size - 1)):
        folded <<= 8
        folded |= by_byte[:, byte]
    signs = folded & 1
    folded >>= 1
    folded ^= np.negative(signs, signs)
    return folded.view(f"<i{size}"), planes[by_byte.size :]


def _from_counts(columns: Ints, notes: Ints) -> None:
    for _ in range(MOST_COUNTED):
        if not len(notes):
            return
        number, scale, wrong = notes[:3].tolist()
        rows, words, notes = np.split(notes[3:], [wrong, 2 * wrong])
        columns[number] = (columns[number].astype("<f4") / np.float32(max(scale, 1))).view("<i4")
        columns[number, rows] = words


def _from_rays(columns: Ints, x: int, y: int, z: int) -> None:
    ahead, quarter = columns[x], columns[y] >> TURN_BITS
    turn = (columns[y] & 2 * _HALF_TURN - 1) - _HALF_TURN
    usable = ahead * ((ahead >= NEAREST) & (ahead < FARTHEST))
    with np.errstate(all="ignore"):  # only in a malformed message
        guess, level_range = beside_and_range(usable.view("<f4"), turn.astype("<f4"))
        columns[z] = height(level_range, columns[z].astype("<f4")).view("<i4") + columns[-1]
    beside = guess.view("<i4") + columns[-2]
    swapped = (ahead ^ beside) * (quarter & 1)
    columns[y] = beside ^ swapped ^ (quarter << 30 & SIGN)
    columns[x] = ahead ^ swapped ^ (quarter + 1 << 30 & SIGN)
