"""Distortion as a LiDAR shows it: real returns lie on scan lines, and moved points leave them.

Nothing is known of the sensor. The ground of the same sweep shows how straight and how smooth
its lines are, and whether it has any.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from pointsec_ros.compute.kernels.cpu.lines import SAME_SURFACE
from pointsec_ros.compute.kernels.scan_lines import LineMeasures, SensorView
from pointsec_ros.scene.objects import Findings, Objects

# Lengths are in metres.
_REFERENCE_POINTS, _LEAST_REFERENCE = 1024, 50
_LEAST_ON_LINES = 0.85  # of the ground, or else the sweep has no usable lines
_FINEST_LINE, _WIDEST_LINE = 0.0005, 0.008
_LINE_GROWTH = 1e-4  # for each metre of range
_THINNED = 1.3
_WIDEST_GAP = 0.075  # as voxels of 0.12 leave: larger ones blend lines together
_OFF_CENTRE = 0.3  # between the origin and the sensor does no harm
_ROOF = 1.8
_JUMP, _PARALLAX = 0.08, 0.5
_ROUGH, _GRAZING = 0.04, 0.12
_LEAST_FACING = 20  # points: fewer can all lie on edges
_FAR_OFF = 3  # tolerances
_OFF_LINE_SHARE, _ROUGH_SHARE, _STRAY_SHARE = 0.2, 0.5, 0.35  # of an object's sample


@dataclass(frozen=True)
class _ScanLines:
    """One sweep's lines, and how closely its ground keeps to them."""

    view: SensorView
    pitch: Tensor  # radians between a line's returns
    on_lines: float  # the share of the ground that has a neighbour beside it
    tolerance: float  # off a line
    range_noise: float
    voxel_gap: float  # between returns close by, or 0 if no voxel filter thinned them

    @classmethod
    def seen_from(cls, height: float, xyz: Tensor, ground: Tensor) -> "_ScanLines":
        view = SensorView(xyz, height)
        nearest = view.measure_all(ground, xyz.new_zeros(1))
        gaps, close = nearest.gaps, nearest.ranges < nearest.ranges.nanmedian()
        pitch, near_gaps = gaps.nanmedian(), gaps.where(close, torch.nan)
        # A voxel filter widens the gaps close by more than those far off.
        thinned = near_gaps.nanmedian() > _THINNED * gaps.masked_fill(close, torch.nan).nanmedian()
        measures = view.measure_all(ground, pitch)
        on_lines, offset, noise, voxel = torch.stack(
            [
                (measures.offsets >= 0).sum() / len(ground),
                measures.offsets.nanquantile(0.9),
                measures.roughness.nanmedian(),
                (near_gaps * nearest.ranges).nanmedian() * thinned,
            ]
        ).tolist()
        return cls(view, pitch, on_lines, max(1.5 * offset, _FINEST_LINE), noise, voxel)

    @property
    def usable(self) -> bool:
        straight = self.on_lines >= _LEAST_ON_LINES and self.tolerance <= _WIDEST_LINE
        return straight and self.voxel_gap < _WIDEST_GAP


class _Sighting(NamedTuple):
    """The objects from one guess at the sensor's height."""

    lines: _ScanLines
    measures: LineMeasures
    rise: float  # how much higher they put the sensor

    @classmethod
    def of(cls, objects: Objects, lines: _ScanLines) -> "_Sighting":
        measures = lines.view.measure(objects.points.detach(), objects.distinct, lines.pitch)
        heights = measures.sensor_heights
        telling = (~heights.isnan()).sum() >= _LEAST_REFERENCE
        return cls(lines, measures, float(heights.nanmedian().where(telling, 0)))


def inspect(xyz: Tensor, is_ground: Tensor, objects: Objects) -> Objects:
    """The objects with their findings and without their stray points, if the sweep has lines."""
    xyz, stride = xyz.detach(), len(xyz) // _REFERENCE_POINTS | 1
    reference, is_ground = xyz[::stride], is_ground[::stride]
    ground = reference[is_ground]
    if len(ground) < _LEAST_REFERENCE or not objects:
        return objects
    # A frame such as base_link has its origin on the ground, far below the sensor.
    floor, sightings = float(ground[:, 2].median()), []
    for guess in (0, floor + _ROOF) if abs(floor) < _OFF_CENTRE else (0,):
        sightings.append(_Sighting.of(objects, _ScanLines.seen_from(guess, xyz, ground)))
        if abs(rise := sightings[-1].rise) > _OFF_CENTRE:
            sightings.append(_Sighting.of(objects, _ScanLines.seen_from(guess + rise, xyz, ground)))
    if len(sightings) > 1:
        standing = reference[~is_ground]
        sightings.sort(key=lambda seen: _crookedness(seen.lines, standing))
    return _judged(objects, *sightings[0]) if sightings[0].lines.usable else objects


def _crookedness(lines: _ScanLines, points: Tensor) -> float:
    offsets = lines.view.measure_all(points, lines.pitch).offsets
    return float(offsets.nan_to_num(_WIDEST_LINE).clamp_max(_WIDEST_LINE).sum())


def _judged(objects: Objects, lines: _ScanLines, measures: LineMeasures, rise: float) -> Objects:
    allowed = (_LINE_GROWTH * measures.ranges).clamp_min(lines.tolerance)
    # Where the range jumps, as in foliage, a second sensor's line seems to jump with it.
    parallax = _PARALLAX * (measures.jumps - _JUMP).clamp_min(0) / measures.ranges.clamp_min(8)
    offsets = measures.offsets / (allowed + parallax)
    rough = measures.roughness > max(_ROUGH, 2.5 * lines.range_noise)
    # A surface seen at a grazing angle is rough by nature.
    facing = (measures.kinks < _FAR_OFF * allowed) & (measures.jumps < _GRAZING)
    findings = Findings(
        off_lines=_exceeds(offsets > 1, offsets >= 0, _OFF_LINE_SHARE),
        rough=_exceeds(rough, facing, _ROUGH_SHARE) & (facing.sum(1) >= _LEAST_FACING),
        scatter=measures.jumps.nanmean(1).nan_to_num(0),
        sensor_height=lines.view.height + rise,
    )
    # A return of rain or snow, or a spoofed one, stands alone in front of its line.
    alone = (measures.ranges > 0) & ~(measures.behind < SAME_SURFACE)
    strays = alone | (offsets > _FAR_OFF)
    strays &= (strays.sum(1) < _STRAY_SHARE * objects.distinct)[:, None]
    return replace(objects.without(strays), findings=findings)


def _exceeds(marked: Tensor, among: Tensor, share: float) -> Tensor:
    """(B,): whether more than this share is marked, by a margin that chance would not give."""
    count = among.sum(1)
    return (marked & among).sum(1) > share * count + count.sqrt()
