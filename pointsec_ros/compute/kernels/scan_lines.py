"""How points lie to their neighbours along the sensor's scan lines, and what follows from that."""

from typing import NamedTuple

import torch
from torch import Tensor

from pointsec_ros.compute.kernels import _ints, _launch, _zeros
from pointsec_ros.compute.kernels.cpu.lines import MEASURES, VIEW_COLUMNS, VIEW_ROWS
from pointsec_ros.compute.kernels.cpu.tampering import REFERENCES
from pointsec_ros.compute.kernels.cpu.vectors import WIDTH


class LineMeasures(NamedTuple):
    """Of each point, from its left and its right neighbour. NaN where they do not say."""

    ranges: Tensor
    gaps: Tensor  # radians of azimuth to the nearer
    # With a neighbour beside it on the same surface, in metres:
    offsets: Tensor  # off the line, which may be tilted
    jumps: Tensor  # the lesser change of range
    # With two such, in metres off the chord between them:
    kinks: Tensor  # in height
    roughness: Tensor  # in range
    sensor_heights: Tensor  # seen from below the sensor, a line sinks wherever it recedes


class Rating(NamedTuple):
    """A sweep's lines, and how closely its ground keeps to them. Lengths are in metres."""

    pitch: float  # radians between a line's returns
    voxel_gap: float  # between returns close by, or 0 if no voxel filter thinned them
    ground_points: float  # that were gone by
    floor: float  # their median height
    on_lines: float  # the share of them that has a neighbour beside it
    tolerance: float  # off a line
    range_noise: float
    crookedness: float  # of what stands on the ground, to compare views of one sweep by
    rise: float  # how much higher the objects put the sensor


class Judgement(NamedTuple):
    off_lines: Tensor
    rough: Tensor
    scatter: Tensor


class SensorView:
    """A sweep as it looks from `height` above the origin, indexed by direction."""

    def __init__(self, xyz: Tensor, height: float = 0) -> None:
        self._xyz, self._height = xyz.contiguous(), xyz.new_full((1,), height)
        view, seats, room = self._directions(xyz), _ints(xyz, len(xyz)), len(xyz) + WIDTH
        starts, self._extent = _zeros(xyz, VIEW_ROWS * (VIEW_COLUMNS + 1)), _zeros(xyz, 1)
        self._index = starts, room, xyz.new_zeros(3 * room)
        _launch("count_view", len(xyz), view, starts, seats, self._extent)
        _launch("span_view", VIEW_ROWS, starts, _zeros(xyz, 1))
        _launch("file_view", len(xyz), view, seats, *self._index)

    def measure(self, points: Tensor, distinct: Tensor, pitch: Tensor) -> LineMeasures:
        """Of the first `distinct` (B,) of each object's points (B, N, 3).

        Neighbours are sought within about a degree, and best `pitch` away in azimuth, so that a
        second sensor's line is not taken for the point's own.
        """
        measures = self._measure(self._directions(points), points.shape[1], distinct, pitch)
        return LineMeasures(*measures.view(*points.shape[:2], MEASURES).unbind(2))

    def judge(self, nodes: Tensor, points: Tensor, distinct: Tensor) -> tuple[Tensor, Judgement]:
        """The fields of the sweep's `Rating`, and what it makes of the objects (B, N, 3).

        `nodes` say which points are ground.
        """
        rating, (count, size) = self._rate(nodes), points.shape[:2]
        measures = self._measure(self._directions(points), size, distinct, rating)
        heights = points.new_empty(len(measures)), _zeros(points, 1)
        _launch("gather_heights", len(measures), measures, *heights)
        _launch("find_rise", 1, *heights, rating)
        off_lines, rough = points.new_empty((2, count), dtype=torch.bool).unbind()
        judgement = Judgement(off_lines, rough, points.new_empty(count))
        _launch("judge_objects", count, measures, size, distinct, rating, *judgement)
        return rating, judgement

    def _rate(self, nodes: Tensor) -> Tensor:
        xyz = self._xyz
        points, grounded = (
            xyz.new_zeros((REFERENCES, 3)),
            xyz.new_zeros(REFERENCES, dtype=torch.bool),
        )
        rating = xyz.new_zeros(len(Rating._fields))  # whose first, the pitch, is 0 until found
        _launch("pick_references", REFERENCES, xyz, nodes, self._extent, points, grounded)
        asked = self._directions(points), REFERENCES, self._extent.new_full((1,), REFERENCES)
        _launch("find_pitch", 2, self._measure(*asked, rating), grounded, rating)
        _launch("rate_lines", 4, points, self._measure(*asked, rating), grounded, rating)
        return rating

    def _directions(self, points: Tensor) -> Tensor:
        """(Q, 3): azimuth, the sine of elevation, and range, which is 0 for a missing return."""
        points = points.reshape(-1, 3).contiguous()
        view = points.new_empty(points.shape)
        _launch("view_points", len(view), points, self._height, view)
        return view

    def _measure(self, asked: Tensor, size: int, distinct: Tensor, pitch: Tensor) -> Tensor:
        measures = asked.new_full((len(asked), MEASURES), torch.nan)
        _launch(
            "measure_lines",
            len(asked),
            asked,
            size,
            distinct,
            *self._index,
            pitch.view(-1),
            measures,
        )
        return measures
