"""Lossless compression of a message that is mostly records of one size, such as a sweep."""

import struct

import numpy as np
import zstandard

from pointsec_ros.arrays import Bytes, Floats, Ints
from pointsec_ros.clouds.messages import MAX_MESSAGE, Wire
from pointsec_ros.errors import RefusedError

# The gain comes from coding the bytes, so the search for repeats is kept short.
_QUICK = zstandard.ZstdCompressionParameters.from_level(1, hash_log=8, min_match=7)
_LONG_PLANE = 1 << 12  # bytes, from which on a plane repays a code table of its own

_NOTES = struct.Struct("<4sI")  # a skippable zstd frame: its magic and its size
_SKIPPABLE = b"\x50\x2a\x4d\x18"
_SCALES = np.array([1, 100, 255, 1000], np.float32)  # as in intensities, and millimetres
_SAMPLE, _MOST_WORDS = 32, 64
_RARE = 64  # at most one word in this many may need a correction


def compress(wire: Wire, stride: int) -> bytes:
    """Each word less the one `stride` bytes before it, in planes of bytes: neighbours are alike."""
    data = np.frombuffer(wire, np.uint8)
    planes = np.empty_like(data)
    words, by_byte, end = _views(data, planes, stride)
    columns = words.T.copy()
    notes = _to_integers(columns) if words.itemsize == 4 else b""
    columns[:, 1:] -= columns[:, :-1].copy()
    folded = columns << 1 ^ columns >> 8 * columns.itemsize - 1  # small either way
    for byte in range(words.itemsize):
        np.right_shift(folded, 8 * byte, out=by_byte[:, byte], casting="unsafe")
    planes[end:] = data[end:]
    coder = zstandard.ZstdCompressor(compression_params=_QUICK).compressobj(len(planes))
    pieces = [_NOTES.pack(_SKIPPABLE, len(notes)), notes] if notes else []
    step = len(words) if len(words) > _LONG_PLANE else max(len(planes), 1)
    for start in range(0, len(planes), step):
        pieces.append(coder.compress(planes[start : start + step].data))
        pieces.append(coder.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK))
    return b"".join([*pieces, coder.flush()])


def expand(packed: Wire, stride: int) -> memoryview:
    notes: Wire = b""
    if packed[:4] == _SKIPPABLE:
        start = _NOTES.size + int.from_bytes(packed[4 : _NOTES.size], "little")
        notes, packed = packed[_NOTES.size : start], packed[start:]
    try:
        if not 0 <= zstandard.frame_content_size(packed) <= MAX_MESSAGE:
            raise RefusedError(f"the original is over the limit of {MAX_MESSAGE} bytes")
        planes = np.frombuffer(zstandard.decompress(packed), np.uint8)
    except zstandard.ZstdError:
        raise RefusedError("the message is signed, but its original is malformed") from None
    data = np.empty_like(planes)
    words, by_byte, end = _views(data, planes, stride)
    folded = by_byte[:, -1].astype(f"u{words.itemsize}")
    for byte in reversed(range(words.itemsize - 1)):
        folded <<= 8
        folded |= by_byte[:, byte]
    (folded >> 1 ^ -(folded & 1)).view(words.dtype).cumsum(1, words.dtype, words.T)
    _from_integers(words.T, np.frombuffer(notes, "<i4"))
    data[end:] = planes[end:]
    return data.data


def _views(data: Bytes, planes: Bytes, stride: int) -> tuple[Ints, Bytes, int]:
    """Of the whole records: as (records, words), as (words, bytes, records), and their end."""
    count, size = len(data) // stride, 1 if stride % 4 else 4
    end = count * stride
    words = data[:end].view(f"<i{size}").reshape(count, stride // size)
    return words, planes[:end].reshape(stride // size, size, count), end


@np.errstate(all="ignore")
def _to_integers(columns: Ints) -> bytes:
    """Floats that count steps of 1 / scale become those counts. The notes say how to undo it."""
    notes, count = [], columns.shape[1]
    if count < _LONG_PLANE:
        return b""
    for number, column in enumerate(columns[:_MOST_WORDS]):
        sample = column[count // 8 :: count // _SAMPLE]  # past the message's header
        fits = (_as_floats(_as_counts(sample, _SCALES[:, None]), _SCALES[:, None]) == sample).all(1)
        if not sample.any() or not fits.any():
            continue
        scale = _SCALES[fits.argmax()]
        counts = _as_counts(column, scale)
        wrong = np.flatnonzero(_as_floats(counts, scale) != column)
        if len(wrong) * _RARE <= count:
            notes += [[number, int(scale), len(wrong)], wrong, column[wrong]]
            column[:] = counts
    return b"".join(np.array(note, "<i4").tobytes() for note in notes)


def _from_integers(columns: Ints, notes: Ints) -> None:
    for _ in range(_MOST_WORDS):
        if not len(notes):
            return
        number, scale, wrong = notes[:3].tolist()
        rows, words, notes = np.split(notes[3:], [wrong, 2 * wrong])
        columns[number] = _as_floats(columns[number], np.float32(max(scale, 1)))
        columns[number, rows] = words


def _as_counts(words: Ints, scale: np.float32 | Floats) -> Ints:
    counts: Ints = np.rint(words.view("<f4") * scale).astype("<i4")
    return counts


def _as_floats(counts: Ints, scale: np.float32 | Floats) -> Ints:
    """Their bits. IEEE 754 fixes the result of the division, so every machine gets the same."""
    return (counts.astype("<f4") / scale).view("<i4")
