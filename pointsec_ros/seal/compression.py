"""Lossless compression of a message that is mostly records of one size, such as a sweep."""

import numpy as np
import zstandard

from pointsec_ros.clouds.messages import MAX_MESSAGE, Wire
from pointsec_ros.errors import RefusedError


def compress(wire: Wire, stride: int) -> bytes:
    """Each byte less the one `stride` before it, in planes: neighbouring points are alike."""
    data = np.frombuffer(wire, np.uint8)
    head, records = _split(data, stride)
    planes = np.empty_like(data)
    planes[: len(head)] = head
    changes = records.copy()
    changes[1:] -= records[:-1]
    planes[len(head) :].reshape(stride, len(records))[:] = changes.T
    return zstandard.compress(planes.data, 1)


def expand(packed: Wire, stride: int) -> memoryview:
    try:
        if not 0 <= zstandard.frame_content_size(packed) <= MAX_MESSAGE:
            raise RefusedError(f"the original is over the limit of {MAX_MESSAGE} bytes")
        planes = np.frombuffer(zstandard.decompress(packed), np.uint8)
    except zstandard.ZstdError:
        raise RefusedError("the message is signed, but its original is malformed") from None
    data = np.empty_like(planes)
    head, records = _split(data, stride)
    head[:] = planes[: len(head)]
    records[:] = planes[len(head) :].reshape(stride, len(records)).cumsum(1, np.uint8).T
    return data.data


def _split(data: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray]:
    spare = len(data) % stride
    return data[:spare], data[spare:].reshape(len(data) // stride, stride)
