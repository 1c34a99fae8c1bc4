"""The kernel that rearranges a sweep's points into planes of bytes, which compress well.

It is one call that holds no GIL, since perception's Python runs beside it.
"""

import numpy as np
from numba import njit

from pointsec_ros.arrays import Bytes, Ints
from pointsec_ros.compute.kernel_cache import provide_cache
from pointsec_ros.seal import compression
from pointsec_ros.seal.compression import (
    FARTHEST,
    MOST_COUNTED,
    NEAREST,
    SIGN,
    SLOPE_BITS,
    TURN_BITS,
)

provide_cache(__file__)
_inner = njit(error_model="numpy")
_beside_and_range, _height = _inner(compression.beside_and_range), _inner(compression.height)

FEWEST = 1 << 12  # points, under which nothing but differences repays its cost
_SCALES = (1, 100, 255, 1000)  # as in intensities, and millimetres
_SAMPLE = 32
_RARE = 64  # at most one word in this many may need a correction
_TILE = 1 << 9  # points that fit in the first cache
_STEEPEST, _BEAM_BITS = 4, 9  # beams are told apart up to this slope, in steps of 2⁻⁹
_LARGEST_WORD = np.float32(2**30)


def make_room(count: int, stride: int, rest: int, *, rays: bool) -> tuple[Ints, Ints, Bytes]:
    """For the columns, the notes, and the planes with `rest` bytes after them."""
    width = -(-stride // 4) + 2 * rays
    notes = np.empty(min(width, MOST_COUNTED) * (3 + 2 * count // _RARE), np.int32)
    planes = np.empty((4 * width + rays) * count + rest, np.uint8)
    return np.empty((width + 1, count), np.int32), notes, planes


@njit(cache=True, nogil=True, error_model="numpy")
def to_planes(
    points: Bytes,
    stride: int,
    axes: tuple[int, int, int],
    by_beam: bool,
    columns: Ints,
    notes: Ints,
    planes: Bytes,
) -> int:
    """Gives the length of the notes. `axes` are the columns of x, y and z, or -1 for no rays."""
    width, count, spare = (stride + 3) // 4, columns.shape[1], columns[-1]
    last = len(columns) - 1
    _to_columns(points, stride, columns)
    if axes[0] >= 0:
        ahead, slopes = columns[axes[0]], columns[axes[2]]
        _to_rays(ahead, columns[axes[1]], slopes, columns[width], columns[width + 1])
        beams = planes[4 * last * count :][:count]
        if _find_beams(ahead, slopes, by_beam, beams):
            _sort_by_beam(columns, beams)
    noted = 0
    for number in range(last):
        words = columns[number]
        if number < min(width, MOST_COUNTED) and count >= FEWEST:
            size = _to_counts(words, spare, notes[noted:])
            if size:
                notes[noted], words, noted = number, spare, noted + size
        _fold(words, np.int32(-(number < width)), planes[4 * number * count :])
    return noted


@_inner
def _to_columns(points: Bytes, stride: int, columns: Ints) -> None:
    count, whole = columns.shape[1], stride // 4
    for first in range(0, count, _TILE):
        for number in range(whole):
            source = points[first * stride + 4 * number :]
            _read_words(source, np.uint64(stride), columns[number, first : first + _TILE])
    if stride % 4:
        columns[whole] = 0
        for byte in range(stride % 4):
            for row in range(count):
                columns[whole, row] |= points[row * stride + 4 * whole + byte] << 8 * byte


@_inner
def _read_words(source: Bytes, step: np.uint64, words: Ints) -> None:
    """They need not be aligned."""
    b, c, d = source[1:], source[2:], source[3:]
    for row in range(len(words)):
        at = np.uint64(row) * step
        words[row] = source[at] | b[at] << 8 | c[at] << 16 | d[at] << 24


@_inner
def _rounded(value: np.float32) -> np.int32:
    return np.int32(np.rint(value if abs(value) < _LARGEST_WORD else np.float32(0)))


@_inner
def _is_usable(ahead: np.int32) -> bool:
    return bool((ahead >= NEAREST) & (ahead < FARTHEST))


@_inner
def _to_rays(xs: Ints, ys: Ints, zs: Ints, beside_errors: Ints, height_errors: Ints) -> None:
    """Noise lies along a point's ray, so only one of its three numbers need carry it."""
    for row in range(len(xs)):
        x, y, z = xs[row], ys[row], zs[row]
        is_odd = (y & ~SIGN) > (x & ~SIGN)
        major, minor = (y, np.int32(x ^ SIGN)) if is_odd else (x, y)
        ahead, beside = np.int32(major & ~SIGN), np.int32(minor ^ (major & SIGN))
        far = np.int32(ahead if _is_usable(ahead) else 0).view(np.float32)
        aside = beside.view(np.float32)
        tangent = aside / (far + np.sqrt(far * far + aside * aside)) if far else np.float32(0)
        turn = _rounded(tangent * np.float32(1 << TURN_BITS))
        guess, level_range = _beside_and_range(far, np.float32(turn))
        slope = _rounded(np.int32(z).view(np.float32) / level_range * np.float32(1 << SLOPE_BITS))
        quarter = is_odd + 2 * (major < 0)
        xs[row], ys[row], zs[row] = ahead, (2 * quarter + 1 << TURN_BITS - 1) + turn, slope
        beside_errors[row] = beside - np.float32(guess).view(np.int32)
        height_errors[row] = z - np.float32(_height(level_range, np.float32(slope))).view(np.int32)


@_inner
def _find_beams(ahead: Ints, slopes: Ints, by_beam: bool, beams: Bytes) -> bool:
    """Whether there are several. Missing returns are a beam of their own."""
    missing = 0
    for row in range(len(ahead)):
        beams[row] = 0 if _is_usable(ahead[row]) else 255
        missing += beams[row]
    if by_beam:
        half = _STEEPEST << _BEAM_BITS
        numbers, found = np.zeros(2 * half + 1, np.uint8), 0
        for slope in slopes:
            numbers[_slope_bin(slope, half)] = 1
        for index in range(len(numbers)):
            numbers[index], found = found % 255, found + numbers[index]
        for row in range(len(ahead)):
            beams[row] |= numbers[_slope_bin(slopes[row], half)]
    return by_beam or missing > 0


@_inner
def _slope_bin(slope: int, half: int) -> np.uint64:
    return np.uint64(min(max((slope >> SLOPE_BITS - _BEAM_BITS - 1) + 1 >> 1, -half), half) + half)


@_inner
def _sort_by_beam(columns: Ints, beams: Bytes) -> None:
    """Most drivers send the beams in turn, so that a point is least like the one before it."""
    starts, order, spare = np.zeros(257, np.uint32), np.empty(len(beams), np.uint32), columns[-1]
    for beam in beams:
        starts[beam + 1] += 1
    for beam in range(256):
        starts[beam + 1] += starts[beam]
    before = 0
    for row, beam in enumerate(beams):
        order[starts[beam]], beams[row], before = row, beam - before, beam
        starts[beam] += 1
    for number in range(len(columns) - 1):
        words = columns[number]
        for row in range(len(order)):
            spare[row] = words[order[row]]
        for row in range(len(order)):
            words[row] = spare[row]


@_inner
def _steps(word: np.int32, scale: np.float32) -> tuple[np.int32, bool]:
    """The float as a count of 1 / scale, and whether that gives its very bits back."""
    steps = _rounded(np.int32(word).view(np.float32) * scale)
    return steps, np.float32(np.float32(steps) / scale).view(np.int32) == word


@_inner
def _to_counts(words: Ints, counts: Ints, note: Ints) -> int:
    """The length of the note that undoes it, or 0 if these floats count no steps."""
    for whole in _SCALES:
        scale, fits, bits = np.float32(whole), True, 0
        for word in words[:: len(words) // _SAMPLE]:
            fits, bits = fits and _steps(word, scale)[1], bits | word
        if not fits or not bits:
            continue
        wrong = 0
        for row in range(len(words)):
            counts[row], fits = _steps(words[row], scale)
            wrong += not fits
        if wrong * _RARE > len(words):
            return 0
        note[1], note[2], at = whole, wrong, 3
        for row in range(len(words) if wrong else 0):
            if not _steps(words[row], scale)[1]:
                note[at], note[at + wrong], at = row, words[row], at + 1
        return 3 + 2 * wrong
    return 0


@_inner
def _fold(words: Ints, relative: np.int32, planes: Bytes) -> None:
    """Each word, less the one before it if all bits of `relative` are set, as four planes."""
    count, before = len(words), np.int32(0)
    a, b, c, d = planes, planes[count:], planes[2 * count :], planes[3 * count :]
    for row in range(count):
        change, before = np.int32(words[row] - (before & relative)), words[row]
        folded = np.uint32(change << 1 ^ change >> 31)  # small either way
        a[row], b[row], c[row], d[row] = folded, folded >> 8, folded >> 16, folded >> 24
