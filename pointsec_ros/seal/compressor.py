"""Lossless compression of one sensor's sweeps. compression.py has the way back."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import zstandard

from pointsec_ros.arrays import Bytes
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import Wire
from pointsec_ros.seal.compression import NOTES, SKIPPABLE
from pointsec_ros.seal.originals import Packed
from pointsec_ros.seal.planes import FEWEST, make_room, to_planes

Axes = tuple[int, int, int]
_NO_RAYS = -1, -1, -1
_TRIAL_POINTS, _TRIAL_PERIOD = 1 << 14, 100  # and the sweeps from one trial to the next
_FLOAT32, _LONGEST_POINT = 7, 1 << 16


@dataclass(frozen=True)
class _Layout:
    start: int  # of the points, in their message
    count: int
    stride: int
    axes: Axes = _NO_RAYS  # the words of a point that are x, y and z, if they become a ray
    by_beam: bool = False


class Compressor:
    """Now and then it tries each layout on part of a sweep, and it keeps to the best."""

    def __init__(self) -> None:
        self._best, self._until_trial = 0, 0

    def __call__(self, cloud: Cloud, wire: Wire) -> Packed:
        """Of the message `wire`, which holds the cloud: what `expand` must know, and its bytes."""
        message = np.frombuffer(memoryview(wire).toreadonly(), np.uint8)
        layouts = _layouts(message, cloud)
        if len(layouts) > 1:
            if not self._until_trial:
                sizes = [len(_pack(*_middle(message, layout))) for layout in layouts]
                self._best, self._until_trial = sizes.index(min(sizes)), _TRIAL_PERIOD
            self._until_trial -= 1
        if not layouts:
            return {}, wire
        layout = layouts[self._best % len(layouts)]
        description: dict[str, object] = {
            "stride": layout.stride,
            "points": (layout.start, layout.count),
        }
        rays = {} if layout.axes == _NO_RAYS else {"rays": layout.axes}
        return description | rays, _pack(message, layout)


def _layouts(message: Bytes, cloud: Cloud) -> list[_Layout]:
    """Any of them is lossless, whatever the message holds."""
    if not len(cloud) or cloud.point_step > min(len(message), _LONGEST_POINT):
        return []
    if not (plain := _find_points(message, cloud)):
        return [_Layout(0, len(message) // cloud.point_step, cloud.point_step)]
    words = {
        f.name: f.offset // 4 for f in cloud.fields if (f.datatype, f.offset % 4) == (_FLOAT32, 0)
    }
    axes = words.get("x", -1), words.get("y", -1), words.get("z", -1)
    if plain.count < FEWEST or len({*axes} & {*range(plain.stride // 4)}) < 3:
        return [plain]
    return [plain, replace(plain, axes=axes), replace(plain, axes=axes, by_beam=True)]


def _find_points(message: Bytes, cloud: Cloud) -> _Layout | None:
    """They come almost last, after their length: in bytes, or for Livox in points."""
    step, size, count = cloud.point_step, len(cloud.data), len(cloud)
    for stride, length in ((step, size), (step, count), (step + -step % 4, count)):
        span = size + (stride - step) * (count - 1)
        for start in range(len(message) - span, max(len(message) - span - 5, 3), -1):
            if int.from_bytes(message[start - 4 : start].data, "little") == length:
                return _Layout(start, span // stride, stride)
    return None


def _middle(message: Bytes, layout: _Layout) -> tuple[Bytes, _Layout]:
    count = min(layout.count, _TRIAL_POINTS)
    start = layout.start + (layout.count - count) // 2 * layout.stride
    return message[start:][: count * layout.stride], replace(layout, start=0, count=count)


def _pack(message: Bytes, layout: _Layout) -> bytes:
    start, end = layout.start, layout.start + layout.count * layout.stride
    rest = message[:start].tobytes() + message[end:].tobytes()
    room = make_room(layout.count, layout.stride, len(rest), rays=layout.axes != _NO_RAYS)
    _, notes, planes = room
    noted = to_planes(message[start:end], layout.stride, layout.axes, layout.by_beam, *room)
    planes.data[len(planes) - len(rest) :] = rest
    coder = zstandard.ZstdCompressor(compression_params=_quick(layout.count.bit_length()))
    frame = coder.compress(planes.data)
    return NOTES.pack(SKIPPABLE, 4 * noted) + notes[:noted].tobytes() + frame if noted else frame


@cache
def _quick(plane_bits: int) -> zstandard.ZstdCompressionParameters:
    """The gain comes from coding the bytes, so the search for repeats is kept short.

    The window is also the size of a block, and a block's code suits it best within one plane.
    """
    window_log = min(max(plane_bits - 1, 12), 15)
    return zstandard.ZstdCompressionParameters.from_level(
        1, hash_log=8, min_match=7, window_log=window_log
    )
