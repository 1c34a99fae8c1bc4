"""Put purified points back where the sensor could have measured them."""

import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.compute import kernels
from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.scene.objects import Findings

_WITNESSES = 16384
_FURTHEST = 0.2  # metres
# A line seen elsewhere is less sure: by this much elevation for a radian of azimuth, since the
# sensor may lean, and by this many metres of parallax, since its lasers do not share an origin.
_LEAN, _PARALLAX = 0.008, 0.1


def back_on_lines(
    xyz: Tensor, rows: Tensor, starts: Tensor, purified: Tensor, findings: Findings
) -> Tensor:
    """`purified` are the sweep's `rows`, of objects that begin at `starts`.

    The points of an object that had left its lines go to the nearest line that the rest of the
    sweep shows. Those of any other keep to their own rays.
    """
    sensor = xyz.new_tensor([0, 0, findings.sensor_height])
    points, rays = purified - sensor, functional.normalize(xyz[rows] - sensor)
    on_rays = rays * (points * rays).sum(1, keepdim=True)
    trusted = (xyz.isfinite().all(1) & xyz.any(1)).index_fill(0, rows.long(), False)
    witnesses = xyz[trusted]
    witnesses = _line_places(witnesses[:: len(witnesses) // _WITNESSES + 1] - sensor)
    places = _line_places(points)
    nearest = kernels.neighbours(
        places, Packing.whole(places[None]), witnesses, Packing.whole(witnesses[None]), 1
    )[:, 0]
    rise = (witnesses[nearest, 0] - places[:, 0]) * points.norm(dim=1)
    points[:, 2] += rise.where(rise.abs() < _FURTHEST, 0)
    off_lines = findings.off_lines.repeat_interleave(starts.diff())
    return torch.where(off_lines[:, None], points, on_rays) + sensor


def _line_places(points: Tensor) -> Tensor:
    """(N, 3), in which the nearest point has the line that is likeliest to pass there."""
    ranges = points.norm(dim=1).clamp_min(0.1)
    azimuths = torch.atan2(points[:, 1], points[:, 0])
    return torch.stack([points[:, 2] / ranges, _LEAN * azimuths, _PARALLAX / ranges], 1)
