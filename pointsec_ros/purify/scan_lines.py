"""Distortion as a LiDAR shows it: real returns lie on scan lines, and moved points leave them.

Nothing is known of the sensor. The ground of the same sweep shows how straight and how smooth
its lines are, and whether it has any.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pointsec_ros.compute.kernels.scan_lines import SensorView
from pointsec_ros.scene.objects import Findings, Objects

_REFERENCE_POINTS, _LEAST_REFERENCE = 1024, 50
_SAME_SURFACE = 0.4  # metres of range between neighbours
_LEAST_ON_LINES = 0.85  # of the ground, or else the sweep has no usable lines
_WIDEST_LINE, _FINEST_LINE, _LINE_GROWTH = 0.008, 0.0005, 1e-4  # metres; and for each of range
_OFF_CENTRE = 0.3  # metres between the origin and the sensor that do no harm
_MOST_THINNED, _LARGEST_VOXEL = 1.3, 0.115  # larger voxels, in metres, blend lines together
_ROOF = 1.8  # metres
_JUMP, _PARALLAX = 0.08, 0.5  # metres
_OFF_LINE_SHARE, _ROUGH_SHARE, _STRAY_SHARE = 0.2, 0.5, 0.35
_ROUGH, _FAR_OFF = 0.04, 3  # metres of range; tolerances


@dataclass(frozen=True)
class _Neighbours:
    """From each of some points (...) to its left and right neighbour: (2, ...), NaN for none."""

    across: Tensor  # in azimuth
    up: Tensor  # in elevation
    behind: Tensor  # in range
    ranges: Tensor  # (...) of the points themselves
    on_surface: Tensor  # whether the neighbour lies beside the point, on the same surface

    @classmethod
    def of(cls, view: SensorView, points: Tensor, pitch: Tensor) -> "_Neighbours":
        steps = view.steps(points.flatten(0, -2), pitch).view(3, 2, *points.shape[:-1])
        across, up, behind = steps.unbind()
        on_surface = (behind.abs() < _SAME_SURFACE) & (up.abs() < across.abs())
        return cls(across, up, behind, (points - view.origin).norm(dim=-1), on_surface)

    def off_chord(self, steps: Tensor) -> Tensor:
        return steps[0].lerp(steps[1], self.across[0] / (self.across[0] - self.across[1])).abs()

    def offsets(self) -> Tensor:
        """Metres off the line. One neighbour may be missing, and a line may be tilted."""
        level = self.up[0].abs().fmin(self.up[1].abs())
        return self.off_chord(self.up).fmin(level) * self.ranges

    def sensor_height(self) -> float:
        """Seen from below the sensor, a line sinks wherever it recedes."""
        telling = self.on_surface & (self.behind.abs() > 0.05) & (self.ranges < 25)
        heights = (-self.up * self.ranges.square() / self.behind)[telling]
        return float(heights.median()) if len(heights) >= _LEAST_REFERENCE else 0.0


@dataclass(frozen=True)
class _ScanLines:
    """One sweep's lines, and how closely its ground keeps to them."""

    view: SensorView
    pitch: Tensor  # radians between a line's returns
    on_lines: float  # the share of the ground that has a neighbour beside it
    tolerance: float  # metres off a line
    range_noise: float  # metres
    voxel: float  # metres, or 0 for a sweep that was not thinned

    @classmethod
    def seen_from(cls, height: float, xyz: Tensor, ground: Tensor) -> "_ScanLines":
        view = SensorView(xyz, height)
        gaps = view.steps(ground, xyz.new_zeros(1))[0].abs()
        close = (ranges := ground.norm(dim=1)) < ranges.median()
        pitch = gaps.nanmedian()
        # A voxel filter widens the gaps close by, to the size of its voxels.
        thinned = gaps[:, close].nanmedian() > _MOST_THINNED * gaps[:, ~close].nanmedian()
        voxel = (gaps * ranges)[:, close].nanmedian() * thinned
        near = _Neighbours.of(view, ground, pitch)
        judged = near.on_surface.any(0)
        on_lines, offset, noise, voxel_size = torch.stack(
            [
                judged.float().mean(),
                near.offsets().where(judged, torch.nan).nanquantile(0.9),
                near.off_chord(near.behind).nanmedian(),
                voxel,
            ]
        ).tolist()
        return cls(view, pitch, on_lines, max(1.5 * offset, _FINEST_LINE), noise, voxel_size)

    @property
    def usable(self) -> bool:
        straight = self.on_lines >= _LEAST_ON_LINES and self.tolerance <= _WIDEST_LINE
        return straight and self.voxel < _LARGEST_VOXEL


def _find_lines(
    xyz: Tensor, is_ground: Tensor, samples: Tensor
) -> tuple[_ScanLines, _Neighbours] | None:
    """The sweep's lines, if they are usable, and the neighbours of `samples` (B, N, 3)."""
    stride = len(xyz) // _REFERENCE_POINTS | 1
    ground = xyz[::stride][is_ground[::stride]]
    if len(ground) < _LEAST_REFERENCE or not len(samples):
        return None
    # A frame such as base_link has its origin on the ground, which no sensor looks from.
    floor = float(ground[:, 2].median())
    for guess in (0, floor + _ROOF) if abs(floor) < _OFF_CENTRE else (0,):
        lines = _ScanLines.seen_from(guess, xyz, ground)
        near = _Neighbours.of(lines.view, samples, lines.pitch)
        if abs(rise := near.sensor_height()) > _OFF_CENTRE:
            # The objects only suggest the height, since they may be forged. The ground decides.
            raised = _ScanLines.seen_from(guess + rise, xyz, ground)
            if raised.usable or raised.on_lines >= lines.on_lines:
                lines, near = raised, _Neighbours.of(raised.view, samples, raised.pitch)
        if lines.usable:
            return lines, near
    return None


def inspect(xyz: Tensor, is_ground: Tensor, objects: Objects) -> Objects:
    """The objects with their findings and without their stray points, if the sweep has lines."""
    found = _find_lines(xyz.detach(), is_ground, objects.points.detach())
    if not found:
        return objects
    lines, near = found
    counted = torch.arange(near.ranges.shape[1], device=xyz.device) < objects.distinct[:, None]
    judged, between = near.on_surface.any(0) & counted, near.on_surface.all(0) & counted
    # Where the range jumps, as in foliage, a second sensor's line seems to jump with it.
    jumps = (near.behind[0].abs().fmin(near.behind[1].abs()) - _JUMP).clamp_min(0)
    allowed = (_LINE_GROWTH * near.ranges).clamp_min(lines.tolerance)
    offsets = near.offsets() / (allowed + _PARALLAX * jumps / near.ranges.clamp_min(8))
    between &= near.off_chord(near.up) * near.ranges < _FAR_OFF * allowed  # both on its own line
    rough = near.off_chord(near.behind) > max(_ROUGH, 2.5 * lines.range_noise)
    findings = Findings(
        off_lines=_exceeds(offsets > 1, judged, _OFF_LINE_SHARE),
        rough=_exceeds(rough, between, _ROUGH_SHARE),
        sensor_height=lines.view.height + near.sensor_height(),
    )
    # A return of rain or snow, or a spoofed one, stands alone in front of its line.
    alone = ~(near.behind < _SAME_SURFACE).any(0)
    strays = (alone | (judged & (offsets > _FAR_OFF))) & counted
    strays &= (strays.sum(1) < _STRAY_SHARE * objects.distinct)[:, None]
    return replace(objects.without(strays), findings=findings)


def _exceeds(marked: Tensor, among: Tensor, share: float) -> Tensor:
    """(B,): whether more than this share is marked, by a margin that chance would not give."""
    count = among.sum(1)
    return (marked & among).sum(1) > share * count + count.sqrt()
