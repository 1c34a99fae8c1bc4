"""Other looks of the same object."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pointsec_ros.compute.kernels.cpu.grid import MIN_POINTS
from pointsec_ros.offline.datasets.examples import SIMULATED, Example
from pointsec_ros.offline.simulator.solids import yaw_matrix


def vary_shape(example: Example, rng: Generator) -> Example:
    order = np.roll(np.arange(len(example.xyz)), rng.integers(len(example.xyz)))
    if rng.random() < 0.25:
        order = order[: int(len(order) * rng.uniform(0.6, 1))]
    xyz = example.xyz[order] * np.exp(rng.uniform(-0.25, 0.25, 3))
    if example.parts is not None:  # sets with parts are aligned, and not all of them with z up
        return replace(example, xyz=xyz, parts=example.parts[order])
    turn = yaw_matrix(np.pi / 2 * rng.integers(4) if rng.random() < 0.15 else 0)
    return replace(example, xyz=xyz * (rng.choice([-1, 1]), 1, 1) @ turn)


def vary_road_object(example: Example, rng: Generator, *, background: bool) -> Example:
    xyz = example.xyz
    xyz = xyz[rng.integers(len(xyz), size=768)] if len(xyz) > 768 else rng.permutation(xyz)
    lowest, kept = xyz[:, 2].min(), np.ones(len(xyz), bool)
    if rng.random() < 0.25 and example.scene != SIMULATED:  # fewer beams
        elevation = xyz[:, 2] / (np.hypot(xyz[:, 0], xyz[:, 1]) + 0.1)
        kept &= (elevation + rng.random()) % rng.uniform(0.012, 0.035) < 0.0075
    if rng.random() < 0.2:  # partly hidden from one side
        along = xyz[:, :2] @ rng.normal(size=2)
        kept &= along >= along[: rng.integers(4, 12)].min()
    if rng.random() < 0.3:  # cut from the ground elsewhere, or behind something low
        kept &= xyz[:, 2] >= lowest + rng.exponential(0.15)
    if rng.random() < 0.3:
        kept &= rng.random(len(xyz)) < rng.uniform(0.15, 1)
    if kept.sum() >= 1.5 * MIN_POINTS:
        xyz = xyz[kept]
    clearance = example.clearance + float(xyz[:, 2].min() - lowest) + rng.normal(0, 0.03)
    warp = (np.eye(3) + rng.normal(0, 0.025, (3, 3))) * rng.normal(1, 0.035)
    if background and rng.random() < 0.5:  # a stretched wall or bush is still one
        warp = warp * np.exp(rng.normal(0, 0.2, 3))
    warp = warp * (rng.choice([-1, 1]), 1, 1) @ yaw_matrix(rng.uniform(0, 7))
    place, xyz = xyz[0] * (1, 1, 0) * np.exp(rng.normal(0, 0.15)), xyz - xyz[0]
    xyz = xyz * np.exp(rng.normal(0, (0.08, 0.08, 0.03)))  # another build
    if rng.random() < 0.5:  # another posture
        waves = xyz @ rng.normal(0, 1.5, (3, 3)) + rng.uniform(0, 7, 3)
        xyz = xyz + np.sin(waves) * rng.normal(0, 0.05, 3)
    if rng.random() < 0.3:  # stray points
        xyz = np.vstack([xyz, xyz[:3] + rng.normal(0, 0.15, (3, 3))])
    xyz = (xyz + place) @ warp
    return replace(example, xyz=xyz, clearance=clearance)
