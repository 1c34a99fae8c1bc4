"""Training objects as the scene stage really cuts them out: fragments, neighbours and all."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator

from pointsec_ros.arrays import Ints
from pointsec_ros.compute.kernels.cpu.grid import MIN_POINTS
from pointsec_ros.offline.datasets.examples import SIMULATED, Example
from pointsec_ros.offline.datasets.labelling import UNKNOWN
from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.offline.simulator.layout import OTHER, random_street
from pointsec_ros.offline.simulator.scanner import Scan, Sensor, scan
from pointsec_ros.offline.simulator.solids import yaw_matrix
from pointsec_ros.scene.clusters import find_clusters
from pointsec_ros.scene.ground import find_ground

_MOST_POINTS = 768
_MAJORITY = 0.55
_LARGEST_CUT_OUT = 8.0  # metres


def harvest(sweep: Sweep, rng: Generator) -> Iterator[Example]:
    """Each cluster, under the label that most of its points have."""
    xyz = torch.from_numpy(sweep.xyz)
    ground = find_ground(xyz)
    clusters = find_clusters(xyz, ground)
    heights = ground.heights.numpy()
    for members in np.split(clusters.members.numpy(), clusters.starts.numpy())[1:-1]:
        if (label := majority_label(sweep.labels[members])) != UNKNOWN:
            kept = rng.permutation(members)[:_MOST_POINTS]
            yield Example(sweep.xyz[kept], label, sweep.scene, float(heights[members].min()))


def majority_label(labels: Ints) -> int:
    votes = np.bincount(labels - UNKNOWN)
    return int(votes.argmax()) + UNKNOWN if votes.max() >= _MAJORITY * len(labels) else UNKNOWN


def seen_otherwise(sweep: Sweep, rng: Generator) -> Sweep:
    """The sweep on another grid, and half the time through a sensor with fewer beams."""
    xyz = sweep.xyz
    kept = np.ones(len(xyz), bool)
    if rng.random() < 0.5:
        elevation = np.degrees(np.arctan2(xyz[:, 2], np.hypot(xyz[:, 0], xyz[:, 1])))
        kept = (elevation + rng.uniform(0, 2)) % rng.uniform(0.7, 2) < 0.42
    moved = xyz[kept] @ yaw_matrix(rng.uniform(0, 7)) * rng.uniform(0.95, 1.05)
    moved += rng.normal(0, 0.7, 3)
    return Sweep(sweep.scene, moved.astype(np.float32), sweep.labels[kept], None)


def simulated_examples(rng: Generator) -> Iterator[list[Example]]:
    """The objects of random streets through random sensors, a sweep at a time, without end."""
    while True:
        street = random_street(rng, 90)
        for along in (-15.0, 15.0):
            beams = int(rng.choice([16, 32, 40, 64, 64, 64, 128]))
            lowest = -15.0 if beams == 16 else rng.uniform(-26, -14)
            highest = 15.0 if beams == 16 else rng.uniform(2, 12)
            height = rng.uniform(1.6, 2.2) if rng.random() < 0.85 else rng.uniform(0.6, 3)
            azimuths = int(rng.uniform(1000, 2200))
            sensor = Sensor(beams, azimuths, lowest, highest, height, rng.uniform(0.004, 0.025))
            seen = scan(street, sensor, rng, along)
            lean = np.eye(3, dtype=np.float32)
            lean[:2, 2] = rng.normal(0, 0.02, 2)
            lean[2, :2] = -lean[:2, 2]
            seen = replace(seen, xyz=seen.xyz @ lean)
            yield [
                *harvest(Sweep(SIMULATED, seen.xyz, seen.labels, None), rng),
                *_cut_out(seen, rng),
            ]


def _cut_out(seen: Scan, rng: Generator) -> Iterator[Example]:
    """Each thing whole and alone, as a labelling tool or another detector would give it."""
    for thing in np.flatnonzero(np.bincount(seen.things + 1)[1:] >= MIN_POINTS):
        members = rng.permutation(np.flatnonzero(seen.things == thing))[:_MOST_POINTS]
        xyz, label = seen.xyz[members], int(seen.labels[members[0]])
        if label != OTHER or np.ptp(xyz, axis=0).max() < _LARGEST_CUT_OUT:
            yield Example(xyz, label, SIMULATED)
