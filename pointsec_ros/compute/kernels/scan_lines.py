"""How points lie to their neighbours along the sensor's scan lines."""

from typing import NamedTuple

import torch
from torch import Tensor

from pointsec_ros.compute.kernels import _launch
from pointsec_ros.compute.kernels.cpu.lines import VIEW_COLUMNS, VIEW_ROWS


class LineMeasures(NamedTuple):
    """Of each point, from its left and its right neighbour. NaN where they do not say."""

    ranges: Tensor
    gaps: Tensor  # radians of azimuth to the nearer
    behind: Tensor  # metres by which both lie behind it, or one before it
    # With a neighbour beside it on the same surface, in metres:
    offsets: Tensor  # off the line, which may be tilted
    jumps: Tensor  # the lesser change of range
    # With two such, in metres off the chord between them:
    kinks: Tensor  # in height
    roughness: Tensor  # in range
    sensor_heights: Tensor  # seen from below the sensor, a line sinks wherever it recedes


class SensorView:
    """A sweep as it looks from `height` above the origin, indexed by direction."""

    def __init__(self, xyz: Tensor, height: float = 0) -> None:
        self.height, self._origin = height, xyz.new_tensor([0, 0, height])
        self._view = self._directions(xyz)
        self._heads = xyz.new_full((VIEW_ROWS * VIEW_COLUMNS,), -1, dtype=torch.int32)
        self._links = xyz.new_empty(len(xyz), dtype=torch.int32)
        _launch("link_view", len(xyz), self._view, self._heads, self._links)

    def _directions(self, points: Tensor) -> Tensor:
        """(Q, 3): azimuth, the sine of elevation, and range, which is 0 for a missing return."""
        view = points.new_empty(points.shape)
        _launch("view_points", len(points), points.contiguous(), self._origin, view)
        return view

    def measure(self, points: Tensor, distinct: Tensor, pitch: Tensor) -> LineMeasures:
        """Of the first `distinct` (B,) of each object's points (B, N, 3).

        Neighbours are sought within about a degree, and best `pitch` away in azimuth, so that a
        second sensor's line is not taken for the point's own.
        """
        asked = self._directions(points.flatten(0, 1))
        measures = points.new_full((len(LineMeasures._fields), len(asked)), torch.nan)
        index = self._view, self._heads, self._links, pitch.view(1)
        _launch("measure_lines", len(asked), asked, points.shape[1], distinct, *index, measures)
        return LineMeasures(*measures.view(len(measures), *points.shape[:2]))

    def measure_all(self, points: Tensor, pitch: Tensor) -> LineMeasures:
        """Of points (N, 3), as one object."""
        return self.measure(points[None], self._links.new_full((1,), len(points)), pitch)
