"""Each point's neighbours along its scan line."""

import torch
from torch import Tensor

from pointsec_ros.compute.kernels import _launch
from pointsec_ros.compute.kernels.cpu.lines import VIEW_COLUMNS, VIEW_ROWS


class SensorView:
    """A sweep as it looks from `height` above the origin, indexed by direction."""

    def __init__(self, xyz: Tensor, height: float = 0) -> None:
        self.height, self.origin = height, xyz.new_tensor([0, 0, height])
        self._view = self.directions(xyz)
        self._heads = xyz.new_full((VIEW_ROWS * VIEW_COLUMNS,), -1, dtype=torch.int32)
        self._links = xyz.new_empty(len(xyz), dtype=torch.int32)
        _launch("link_view", len(xyz), self._view, self._heads, self._links)

    def directions(self, points: Tensor) -> Tensor:
        """(Q, 3): azimuth, the sine of elevation, and range, which is 0 for a missing return."""
        view = points.new_empty(points.shape)
        _launch("view_points", len(points), points.contiguous(), self.origin, view)
        return view

    def steps(self, points: Tensor, pitch: Tensor) -> Tensor:
        """(3, 2, Q): how the `directions` of each point's left and right neighbour differ from it.

        A step is NaN if nothing lies within about a degree on that side. Neighbours are sought
        `pitch` away in azimuth, so that a second sensor's line is not taken for the point's own.
        """
        steps = points.new_empty((3, 2, len(points)))
        index = self._view, self._heads, self._links
        asked = self.directions(points)
        _launch("line_neighbours", len(points), asked, *index, pitch.view(1), steps)
        return steps
