"""Set objects into a wedge by casting its own rays at them.

They so get its sensor's pattern, hide what lies behind them and are hidden by what stands before.
Nothing then tells a pasted object from a real one but its shape.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from pointsec_ros.arrays import Floats
from pointsec_ros.offline.datasets.examples import Example
from pointsec_ros.offline.simulator.solids import Solid, bounds, cast, pack, placed, yaw_matrix
from pointsec_ros.offline.training.segmenter.wedges import Rays

_NEAREST, _FARTHEST = 2.0, 42.0  # metres
_TRIES = 3


@dataclass(frozen=True)
class Pose:
    foot: Floats  # (3,) the ground under the object's middle
    yaw: float
    scale: Floats  # (3,)


class Donor(Protocol):
    label: int
    half: Floats  # (2,) of its footprint
    nearest: float  # metres: any closer, it would look coarse

    def heading(self, bearing: float, wanted: float) -> float:
        """The yaw that it gets at that bearing from the sensor."""

    def ranges(self, pose: Pose, rays: Floats, azimuths: Floats, rng: Generator) -> Floats:
        """At which each ray meets it, or infinity."""


class Built:
    """An object of the simulator."""

    nearest: float = _NEAREST
    half: Floats

    def __init__(self, solids: list[Solid], label: int) -> None:
        low, high = bounds(packed := pack(solids))
        self.label, self.half = label, (high - low)[:2] / 2
        self._solids = placed(packed, np.eye(3), -(low + high) / 2 * (1, 1, 0))

    def heading(self, _bearing: float, wanted: float) -> float:
        return wanted

    def ranges(self, pose: Pose, rays: Floats, azimuths: Floats, rng: Generator) -> Floats:
        solids = placed(self._solids, yaw_matrix(pose.yaw) * pose.scale, pose.foot)
        ranges = np.full(len(rays), np.inf)
        seed = int(rng.integers(2**31))
        hits = cast(solids, rays.astype(float), azimuths.astype(float), ranges, seed)
        lost = rng.random(len(rays)) < np.append(rng.beta(0.5, 5, len(solids)), 0)[hits]
        return np.where(lost, np.inf, ranges + rng.normal(0, rng.uniform(0.005, 0.03), len(rays)))


class Spoofed:
    """False returns that fill a sector at about one range, as a spoofing laser makes them."""

    nearest: float = _NEAREST
    half: Floats

    def __init__(self, label: int, rng: Generator) -> None:
        self.label, self.half = label, np.array([0.05, rng.uniform(0.1, 0.6)])
        self._bottom, self._top = rng.uniform(0, 0.3), rng.uniform(1.2, 2.4)

    def heading(self, bearing: float, _wanted: float) -> float:
        return bearing

    def ranges(self, pose: Pose, rays: Floats, _azimuths: Floats, rng: Generator) -> Floats:
        distance = np.hypot(*pose.foot[:2]) / np.hypot(rays[:, 0], rays[:, 1]).clip(0.1)
        _, across, up = ((rays * distance[:, None] - pose.foot) @ yaw_matrix(pose.yaw)).T
        inside = (np.abs(across) < self.half[1]) & (up > self._bottom) & (up < self._top)
        return np.where(inside, distance + rng.uniform(-0.1, 0.1, len(rays)) * rng.random(), np.inf)


class Scanned:
    """A real object, as a depth image from the side on which it was seen."""

    def __init__(self, example: Example) -> None:
        middle = example.xyz.mean(0)
        self.label, self._distance = example.label, float(np.hypot(*middle[:2]))
        self._xyz = example.xyz @ yaw_matrix(np.arctan2(middle[1], middle[0]))
        self._floor = self._xyz[:, 2].min() - np.nan_to_num(example.clearance, nan=0.12)
        low, high = self._xyz[:, :2].min(0), self._xyz[:, :2].max(0)
        self.half, self.nearest = (high - low) / 2, max(_NEAREST, 0.6 * self._distance)

    @cached_property
    def _image(self) -> tuple[KDTree, Floats, Floats]:
        """Its points across and up, in steps of their own spacing; that spacing; their depths."""
        x, y, z = self._xyz.T
        view = np.column_stack([y, z]) * (self._distance / x.clip(0.5))[:, None] - (0, self._floor)
        across, up = np.abs(view[:80, None] - view).transpose(2, 0, 1)
        gaps = np.hypot(across, up)
        beside, above = (across > 2 * up) & (gaps > 0.005), (up > 2 * across) & (gaps > 0.01)
        spacing = [np.median(np.where(way, gaps, 1).min(1)) for way in (beside, above)]
        steps = np.clip(spacing, (0.03, 0.04), (0.15, 0.5))
        return KDTree(view / steps), steps, np.append(x - self._distance, np.inf)

    def heading(self, bearing: float, _wanted: float) -> float:
        return bearing

    def ranges(self, pose: Pose, rays: Floats, _azimuths: Floats, rng: Generator) -> Floats:
        (tree, steps, depths), distance = self._image, np.hypot(*pose.foot[:2])
        turned = rays @ yaw_matrix(pose.yaw)
        view = turned[:, 1:] * (distance / turned[:, :1].clip(0.1)) - (0, pose.foot[2])
        view[:, 0] += rng.normal(0, 0.04) * view[:, 1]  # another posture
        view /= pose.scale[1:] * steps * (rng.choice([-1, 1]), 1)
        nearest = tree.query(view, p=np.inf, distance_upper_bound=0.62)[1]
        depth = distance + depths[nearest] * pose.scale[0] + rng.normal(0, 0.01, len(rays))
        return depth / turned[:, 0].clip(0.1)


def paste(wedge: Rays, donors: Sequence[Donor], rng: Generator, background: int) -> None:
    """Each on open ground, or close beside something that stands there already."""
    rows = np.flatnonzero((wedge.heights < 1.9) & (wedge.ranges < _FARTHEST))
    xyz = wedge.xyz(rows)
    xyz[:, 2] -= wedge.heights[rows]
    is_ground = ~wedge.standing[rows]
    floor, obstacles = xyz[is_ground], xyz[~is_ground & (wedge.heights[rows] > 0.25)][::2]
    if not len(floor):
        return
    # Near ground holds most of the returns, and little of the area.
    odds = np.cumsum(np.square(floor[:, 0]) + np.square(floor[:, 1]), dtype=float)
    last = None
    for donor in sorted(donors, key=_turn):
        for _ in range(_TRIES + int(2 * donor.half.max())):
            choice, foot = rng.random(), floor[odds.searchsorted(rng.random() * odds[-1])]
            yaw = donor.heading(np.arctan2(foot[1], foot[0]), rng.uniform(0, 7))
            if isinstance(donor, Spoofed) and last is not None and choice < 0.8:
                foot, yaw = _next_to(last, donor, rng)
            elif choice < 0.6 and len(obstacles):
                pool = last if last is not None and choice < 0.2 else obstacles
                foot, yaw = _beside(pool, foot, donor, rng)
            if not donor.nearest + donor.half.min() < np.hypot(*foot[:2]) < _FARTHEST:
                continue
            spread = 0.18 if donor.label == background else 0.05
            pose = Pose(foot, yaw, np.exp(rng.normal(0, spread, 3) + rng.normal(0, 0.03)))
            if np.all(np.abs(foot[:2] @ yaw_matrix(yaw)[:2, :2]) < donor.half + 1):
                continue  # on top of the sensor
            local = np.abs((obstacles[:, :2] - foot[:2]) @ yaw_matrix(pose.yaw)[:2, :2])
            if np.any((local[:, 0] < donor.half[0]) & (local[:, 1] < donor.half[1])):
                continue
            if len(seen := _cast_at(wedge, donor, pose, rng, background)):
                last = last if donor.label == background and last is not None else seen
                obstacles = np.vstack([obstacles, seen[::2]])
            break


def _turn(donor: Donor) -> float:
    """The largest go first, while there is room. False returns follow whatever came last."""
    return 0 if isinstance(donor, Spoofed) else -float(donor.half.max())


def _beside(obstacles: Floats, near: Floats, donor: Donor, rng: Generator) -> tuple[Floats, float]:
    """A foot and a yaw along the nearest obstacle: mostly before it, and at times behind."""
    anchor = obstacles[np.abs(obstacles[:, :2] - near[:2]).sum(1).argmin()]
    x, y = (obstacles[:, :2] - anchor[:2]).T
    close = np.abs(x) + np.abs(y) < 0.5 + donor.half.max()
    x, y = x[close], y[close]
    along = 0.5 * np.arctan2(2 * x @ y, x @ x - y @ y) + rng.normal(
        0, 0.3 / (1 + donor.half[0]) ** 2
    )
    out = yaw_matrix(along)[:, 1]
    out *= np.sign(out @ anchor) * (1 if rng.random() < 0.2 else -1)
    turn = along + np.pi * rng.integers(2) if donor.half[0] > 0.7 else rng.uniform(0, 7)
    yaw = donor.heading(np.arctan2(anchor[1], anchor[0]), turn)
    room = np.abs(out[:2] @ yaw_matrix(yaw)[:2, :2]) @ donor.half + rng.uniform(0, 0.5)
    foot = anchor + out * (room + (x * out[0] + y * out[1]).max())
    return foot, donor.heading(np.arctan2(foot[1], foot[0]), turn)


def _next_to(returns: Floats, donor: Donor, rng: Generator) -> tuple[Floats, float]:
    """A foot and a yaw at one edge of an object, as the sensor sees it."""
    side = rng.choice([-1, 1])
    edge = returns[(side * np.arctan2(returns[:, 1], returns[:, 0])).argmax()]
    bearing = np.arctan2(edge[1], edge[0])
    return edge + side * (donor.half[1] + 0.02) * yaw_matrix(bearing)[:, 1], bearing


def _cast_at(wedge: Rays, donor: Donor, pose: Pose, rng: Generator, background: int) -> Floats:
    """Gives the ground under each new return."""
    bearing, radius = np.arctan2(pose.foot[1], pose.foot[0]), 1.3 * np.hypot(*donor.half) + 0.1
    half = np.arcsin(min(1, radius / np.hypot(*pose.foot[:2])))
    first, end = wedge.azimuths.searchsorted(np.array([bearing - half, bearing + half], "f4"))
    if end <= first:
        return np.empty((0, 3))
    ranges = donor.ranges(pose, wedge.directions[first:end], wedge.azimuths[first:end], rng)
    hit = np.flatnonzero(ranges < wedge.ranges[first:end])
    rows = first + hit
    wedge.ranges[rows], wedge.labels[rows] = ranges[hit], donor.label
    wedge.instances[rows] = -1 if donor.label == background else wedge.instances.max() + 1
    xyz = wedge.xyz(rows)
    wedge.heights[rows] = xyz[:, 2] - pose.foot[2]
    wedge.standing[rows] = wedge.heights[rows] > rng.uniform(0.05, 0.2)
    xyz[:, 2] = pose.foot[2]
    return xyz
