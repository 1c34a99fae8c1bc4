"""Upright boxes around objects, for viewers and detectors."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from pointsec_ros.arrays import Floats

BACKGROUND = "other"  # the class that gets no box
_PALETTE = (
    (31, 119, 208),
    (224, 47, 47),
    (240, 154, 18),
    (148, 103, 189),
    (23, 190, 207),
    (227, 119, 194),
)
_BACKGROUND_COLOUR = (111, 156, 106)
_TURNS = np.linspace(0, np.pi / 2, 30, endpoint=False)
_THINNEST = 0.05  # metres


@dataclass(frozen=True)
class Box:
    label: str
    centre: Floats
    size: Floats
    yaw: float
    index: int = 0  # of its object, in the sweep

    @classmethod
    def around(cls, label: str, points: Floats) -> "Box":
        """The one with the smallest footprint, longest along its own x."""
        origin = points[0].astype(float)
        offsets = points - origin
        turned = (offsets[:, 0] + 1j * offsets[:, 1]) * np.exp(-1j * _TURNS)[:, None]
        best = (np.ptp(turned.real, axis=1) * np.ptp(turned.imag, axis=1)).argmin()
        own = np.stack([turned[best].real, turned[best].imag, offsets[:, 2]])
        (x, y, z), size = (own.min(1) + own.max(1)) / 2, np.ptp(own, axis=1).clip(_THINNEST)
        middle, yaw = (x + 1j * y) * np.exp(1j * _TURNS[best]), float(_TURNS[best])
        if size[1] > size[0]:
            size, yaw = size[[1, 0, 2]], yaw - np.pi / 2
        return cls(label, origin + np.array([middle.real, middle.imag, z]), size, yaw)


def boxes_of(labels: Iterable[str], objects: Iterable[Floats]) -> Iterator[Box]:
    for index, (label, points) in enumerate(zip(labels, objects, strict=True)):
        if label != BACKGROUND:
            yield replace(Box.around(label, points), index=index)


def class_colours(classes: Iterable[str]) -> Floats:
    """Red, green and blue from 0 to 1, for each class."""
    colours = [
        _BACKGROUND_COLOUR if name == BACKGROUND else _PALETTE[i % len(_PALETTE)]
        for i, name in enumerate(classes)
    ]
    return np.array(colours) / 255
