"""Change which returns a sensor gets, as a spoofing laser or the weather does.

A LiDAR keeps the first or strongest echo of each pulse, so a false return replaces the true one
on its ray.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.offline.attacks.road import Victims
from pointsec_ros.scene.ground import Ground

MOST_SPOOFED = 200
_BESIDE, _ABOVE = 1.0, 0.3  # metres: how far from a victim returns are spoofed
_GHOST_RANGE, _GHOST_WIDTH, _GHOST_HEIGHT, _CLEARING = 8.0, 0.6, 1.75, 2.0  # metres
_REMOVED = 0.4  # of a victim's width
_RAIN_SHARE, _RAIN_REACH = 0.05, 25.0  # of the pulses; metres


def spoof_beside(victims: Victims, jitter: float) -> tuple[Victims, Tensor]:
    """The victims, each grown by false returns at one side, and which of their rows are false."""
    xyz, grown, false = victims.xyz, [], []
    free = torch.ones_like(xyz[:, 0], dtype=torch.bool).index_fill(0, victims.rows.long(), False)
    ranges, rises = victims.xyz.norm(dim=1), functional.normalize(victims.xyz)[:, 2]
    for own in victims.rows.split(victims.starts.diff().tolist()):
        edge = own[_bearings(xyz[own], xyz[own[0]]).argmax()]
        beside = _bearings(victims.xyz, xyz[edge]) * ranges[edge]
        passing = free & (beside > 0) & (beside < _BESIDE) & (ranges > ranges[edge])
        passing &= (rises > rises[own].min()) & (rises < rises[own].max() + _ABOVE / ranges[edge])
        rows = passing.nonzero()[:, 0]
        rows = rows[beside[rows].argsort()[:MOST_SPOOFED]]
        xyz, free[rows] = _echoing_at(xyz, rows, ranges[edge], jitter), False
        grown.append(torch.cat([own, rows.int()]))
        false += [torch.zeros_like(own), torch.ones_like(rows)]
    starts = victims.starts.new_tensor([0, *map(len, grown)]).cumsum(0, dtype=torch.int32)
    spoofed = replace(victims, xyz=xyz, rows=torch.cat(grown), starts=starts)
    return _regrounded(spoofed, victims.xyz), torch.cat(false).bool()


def spoof_ghost(xyz: Tensor, ground: Ground, label: int, jitter: float) -> Victims | None:
    """False returns of a person's size, where the ground is clear. `label` is the background's."""
    ranges, is_ground = xyz.norm(dim=1), ground.is_ground
    spots = xyz[is_ground & ((ranges - _GHOST_RANGE).abs() < 1.5)]
    standing = xyz[~is_ground & (ranges < _GHOST_RANGE + 2 * _CLEARING) & (ranges > 0), :2]
    for spot in spots[torch.randperm(len(spots))[:50]]:
        if ((standing - spot[:2]).norm(dim=1) < _CLEARING).any():
            continue
        distance = spot.norm()
        heights = xyz[:, 2] / ranges * distance - spot[2]
        passing = (_bearings(xyz, spot).abs() * distance < _GHOST_WIDTH / 2) & (ranges > distance)
        rows = (passing & (heights > 0.1) & (heights < _GHOST_HEIGHT)).nonzero()[:, 0]
        rows = rows[torch.randperm(len(rows))[:MOST_SPOOFED]]
        if len(rows):
            starts, labels = rows.new_tensor([0, len(rows)]).int(), rows.new_tensor([label])
            spoofed = _echoing_at(xyz, rows, distance, jitter)
            return _regrounded(Victims(spoofed, ground, rows.int(), starts, labels), xyz)
    return None


def remove_sector(victims: Victims) -> Tensor:
    """The sweep with NaN for the returns in a random sector of each victim."""
    xyz = victims.xyz.clone()
    for own in victims.rows.split(victims.starts.diff().tolist()):
        bearings = _bearings(victims.xyz[own], victims.xyz[own[0]])
        place = (bearings - bearings.min()) / (bearings.max() - bearings.min())
        first = float(torch.rand(())) * (1 - _REMOVED)
        xyz[own[(place >= first) & (place < first + _REMOVED)]] = torch.nan
    return xyz


def rain(xyz: Tensor) -> Tensor:
    """Some pulses come back from a drop or a flake on their way."""
    ranges = xyz.norm(dim=1)
    rows = ((torch.rand_like(ranges) < _RAIN_SHARE) & (ranges > 0)).nonzero()[:, 0]
    reach = ranges[rows].clamp_max(_RAIN_REACH)
    return _echoing_at(xyz, rows, reach * torch.empty_like(reach).uniform_(0.1, 1), 0)


def _bearings(xyz: Tensor, towards: Tensor) -> Tensor:
    """Radians to the left of a point's direction."""
    turn = torch.atan2(xyz[:, 1], xyz[:, 0]) - torch.atan2(towards[1], towards[0])
    return (turn + math.pi) % math.tau - math.pi


def _echoing_at(xyz: Tensor, rows: Tensor, ranges: Tensor, jitter: float) -> Tensor:
    ranges = ranges + torch.empty_like(xyz[rows, 0]).uniform_(-jitter, jitter)
    return xyz.index_copy(0, rows, functional.normalize(xyz[rows]) * ranges[:, None])


def _regrounded(victims: Victims, before: Tensor) -> Victims:
    """With the heights that its moved points would have above level ground."""
    heights = victims.ground.heights + victims.xyz[:, 2] - before[:, 2]
    return replace(victims, ground=replace(victims.ground, heights=heights))
