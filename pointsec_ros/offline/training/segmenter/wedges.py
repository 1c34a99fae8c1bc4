"""Labelled sweeps as rays in the order of their azimuths, and varied wedges of them."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.offline.datasets.instances import road_user_instances
from pointsec_ros.offline.datasets.labelling import UNKNOWN
from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.offline.simulator.solids import yaw_matrix
from pointsec_ros.scene.ground import find_ground

_OWN_BODY = 2.7  # metres, within which what nobody labelled is the sensor's own carrier
_WIDTHS = 1.1, 1.8  # radians
_RAIN_REACH = 25.0  # metres


@dataclass
class Rays:
    directions: Floats  # (N, 3)
    azimuths: Floats  # ascending
    ranges: Floats
    heights: Floats  # of each return above the ground
    standing: Bools  # the returns that are not ground
    labels: Ints
    instances: Ints  # each return's road user, or -1

    @classmethod
    def of(cls, sweep: Sweep, background: int) -> "Rays":
        ground, (x, y, _) = find_ground(torch.from_numpy(sweep.xyz)), sweep.xyz.T
        heights, standing = ground.heights.numpy(), ground.nodes.numpy() >= 0
        ranges, azimuths = np.linalg.norm(sweep.xyz, axis=1), np.arctan2(y, x)
        own = (sweep.labels == UNKNOWN) & (ranges < _OWN_BODY) & (heights > 0.6)
        labels = np.where(own, background, sweep.labels).astype(np.int16)
        instances = road_user_instances(sweep, background)[0].astype(np.int16)
        directions = sweep.xyz / ranges.clip(1e-6)[:, None]
        rays = cls(directions, azimuths, ranges, heights, standing, labels, instances)
        usable = np.flatnonzero(np.isfinite(heights))
        return rays.only(usable[azimuths[usable].argsort()])

    def only(self, rows: Ints) -> "Rays":
        return Rays(*(getattr(self, field.name).take(rows, 0) for field in fields(self)))

    def xyz(self, rows: Ints) -> Floats:
        return self.directions.take(rows, 0) * self.ranges[rows, None]

    def wedge(self, bearing: float, rng: Generator, *, thin: bool) -> "Rays":
        """Those around the bearing, turned to face +x. To `thin` is to leave beams out at times."""
        count, half = len(self.ranges), rng.uniform(*_WIDTHS) / 2
        edges = (bearing + np.array([-half, half]) + np.pi) / (2 * np.pi)
        ends = self.azimuths.searchsorted((edges % 1 * 2 * np.pi - np.pi).astype(np.float32))
        rows = np.arange(*(ends + np.floor(edges).astype(int) * count)) % count
        if thin and rng.random() < 0.4:
            phase = self.directions[rows, 2] / rng.uniform(0.014, 0.036) + rng.random()
            rows = rows[phase - np.floor(phase) < rng.uniform(0.25, 0.5)]
        if rng.random() < 0.3:
            rows = rows[rng.random(len(rows)) < rng.uniform(0.4, 1)]
        wedge = self.only(rows)
        wedge.directions = wedge.directions @ yaw_matrix(bearing).astype(np.float32)
        wedge.azimuths = np.arctan2(wedge.directions[:, 1], wedge.directions[:, 0])
        return wedge


class Standing(NamedTuple):
    """What the segmenter sees of a wedge, and what it should say."""

    xyz: Floats
    heights: Floats
    labels: Ints
    instances: Ints


def vary(wedge: Rays, rng: Generator, background: int) -> Standing:
    """Turned, stretched, off the origin as in `base_link`, on uneven ground, at times harmed."""
    reach = 45 if rng.random() < 0.7 else 80
    rows = np.flatnonzero(wedge.standing & (wedge.ranges < reach))
    if rng.random() < 0.15:  # sectors with no returns, as behind posts or under a jamming laser
        phase = wedge.azimuths[rows] / rng.uniform(0.06, 0.4) + rng.random()
        rows = rows[phase - np.floor(phase) > rng.uniform(0.1, 0.35)]
    seen = Standing(wedge.xyz(rows), wedge.heights[rows], wedge.labels[rows], wedge.instances[rows])
    xyz, heights, labels, instances = _rain(seen, rng, background) if rng.random() < 0.08 else seen
    if rng.random() < 0.25:  # on a hill, what stands upright leans against the ground
        xyz[:, :2] += heights[:, None].clip(0, 4) * rng.normal(0, 0.1, 2).astype(np.float32)
    stretch = rng.normal(1, 0.04) * np.exp(rng.normal(0, 0.04, 3))
    turn = yaw_matrix(rng.uniform(0, 7)) * stretch * (rng.choice([-1, 1]), 1, 1)
    xyz = xyz @ (turn @ yaw_matrix(rng.uniform(0, 7))).astype(np.float32)
    heights = heights * np.float32(stretch[2])
    waves = np.sin(xyz @ rng.normal(0, (1, 1, 1, 0.3), (3, 4)).astype(np.float32))
    xyz += waves[:, :3] * rng.normal(0, 0.04, 3).astype(np.float32)
    heights += waves[:, 3] * np.float32(rng.normal(0, 0.05)) + np.float32(rng.normal(0, 0.02))
    if rng.random() < 0.3:  # a taller or lower bush or wall is still one
        heights[labels == background] *= np.float32(np.exp(rng.normal(0, 0.2)))
    if rng.random() < 0.15:
        shifts = rng.standard_normal(xyz.shape, np.float32) * np.float32(rng.uniform(0.01, 0.06))
        if rng.random() < 0.4:  # along the rays
            shifts = 1.7 * shifts[:, :1] * xyz / np.linalg.norm(xyz, axis=1, keepdims=True)
        if rng.random() < 0.5:
            shifts *= (labels != background)[:, None]
        xyz, heights = xyz + shifts, heights + shifts[:, 2]
    xyz += rng.normal(0, 1.0 if rng.random() < 0.25 else 0.1, 3).astype(np.float32)
    return Standing(xyz, heights, labels, instances)


def _rain(seen: Standing, rng: Generator, background: int) -> Standing:
    """With echoes on the way to some of its points, or to the ground beneath them."""
    rows = np.flatnonzero(rng.random(len(seen.xyz)) < rng.uniform(0.02, 0.2))
    ends, floors = seen.xyz[rows], seen.xyz[rows, 2] - seen.heights[rows]
    ends[::2, 2] = floors[::2]
    reach = np.minimum(1, _RAIN_REACH / np.linalg.norm(ends, axis=1).clip(1))
    drops = ends * (reach * rng.uniform(0.1, 1, len(rows)))[:, None]
    rain = drops, drops[:, 2] - floors, np.full(len(rows), background), np.full(len(rows), -1)
    pairs = zip(seen, rain, strict=True)
    return Standing._make(np.concatenate(pair, dtype=pair[0].dtype) for pair in pairs)
