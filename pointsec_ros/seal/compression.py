"""Lossless compression of a message that is mostly records of one size, such as a sweep."""

import numpy as np
import zstandard

from pointsec_ros.arrays import Bytes, Ints
from pointsec_ros.clouds.messages import MAX_MESSAGE, Wire
from pointsec_ros.errors import RefusedError


def compress(wire: Wire, stride: int) -> bytes:
    """Each word less the one `stride` bytes before it, in planes of bytes: neighbours are alike."""
    data = np.frombuffer(wire, np.uint8)
    planes = np.empty_like(data)
    words, by_byte, end = _views(data, planes, stride)
    changes = words.T.copy()
    changes[:, 1:] -= words.T[:, :-1]
    folded = changes << 1 ^ changes >> 8 * changes.itemsize - 1  # small either way
    by_byte[:] = folded[..., None].view(np.uint8).transpose(0, 2, 1)
    planes[end:] = data[end:]
    return zstandard.compress(planes.data, 1)


def expand(packed: Wire, stride: int) -> memoryview:
    try:
        if not 0 <= zstandard.frame_content_size(packed) <= MAX_MESSAGE:
            raise RefusedError(f"the original is over the limit of {MAX_MESSAGE} bytes")
        planes = np.frombuffer(zstandard.decompress(packed), np.uint8)
    except zstandard.ZstdError:
        raise RefusedError("the message is signed, but its original is malformed") from None
    data = np.empty_like(planes)
    words, by_byte, end = _views(data, planes, stride)
    folded = np.stack(list(by_byte.swapaxes(0, 1)), 2).view(f"<u{words.itemsize}")[..., 0]
    words[:] = (folded >> 1 ^ -(folded & 1)).view(words.dtype).cumsum(1, words.dtype).T
    data[end:] = planes[end:]
    return data.data


def _views(data: Bytes, planes: Bytes, stride: int) -> tuple[Ints, Bytes, int]:
    """Of the whole records: as (records, words), as (words, bytes, records), and their end."""
    count, size = len(data) // stride, 1 if stride % 4 else 4
    end = count * stride
    words = data[:end].view(f"<i{size}").reshape(count, stride // size)
    return words, planes[:end].reshape(stride // size, size, count), end
