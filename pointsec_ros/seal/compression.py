"""Lossless compression of a message that is mostly records of one size, such as a sweep."""

import numpy as np
import zstandard

from pointsec_ros.arrays import Bytes, Ints
from pointsec_ros.clouds.messages import MAX_MESSAGE, Wire
from pointsec_ros.errors import RefusedError

# The gain comes from coding the bytes, so the search for repeats is kept short.
_QUICK = zstandard.ZstdCompressionParameters.from_level(1, hash_log=8, min_match=7)


def compress(wire: Wire, stride: int) -> bytes:
    """Each word less the one `stride` bytes before it, in planes of bytes: neighbours are alike."""
    data = np.frombuffer(wire, np.uint8)
    planes = np.empty_like(data)
    words, by_byte, end = _views(data, planes, stride)
    changes = words.T.copy()
    changes[:, 1:] -= words.T[:, :-1]
    folded = changes << 1 ^ changes >> 8 * changes.itemsize - 1  # small either way
    for byte in range(words.itemsize):
        np.right_shift(folded, 8 * byte, out=by_byte[:, byte], casting="unsafe")
    planes[end:] = data[end:]
    return zstandard.ZstdCompressor(compression_params=_QUICK).compress(planes.data)


def expand(packed: Wire, stride: int) -> memoryview:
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
    data[end:] = planes[end:]
    return data.data


def _views(data: Bytes, planes: Bytes, stride: int) -> tuple[Ints, Bytes, int]:
    """Of the whole records: as (records, words), as (words, bytes, records), and their end."""
    count, size = len(data) // stride, 1 if stride % 4 else 4
    end = count * stride
    words = data[:end].view(f"<i{size}").reshape(count, stride // size)
    return words, planes[:end].reshape(stride // size, size, count), end
