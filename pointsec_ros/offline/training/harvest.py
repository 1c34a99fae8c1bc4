"""Training objects as the scene stage really cuts them out: fragments, neighbours and all."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.random import Generator

from pointsec_ros.arrays import Ints
from pointsec_ros.compute.kernels.cpu.grid import MIN_POINTS
from pointsec_ros.model import Model
from pointsec_ros.offline.datasets.examples import SIMULATED, Example
from pointsec_ros.offline.datasets.labelling import UNKNOWN
from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.offline.simulator.layout import OTHER
from pointsec_ros.offline.simulator.solids import yaw_matrix
from pointsec_ros.scene.clusters import find_clusters
from pointsec_ros.scene.ground import find_ground

_MOST_POINTS = 768
_MAJORITY = 0.55
_LARGEST_CUT_OUT = 8.0  # metres


@torch.no_grad()
def harvest(sweep: Sweep, rng: Generator, model: Model | None = None) -> list[Example]:
    """Each of the model's proposals or else each cluster, under the label of most of its points."""
    xyz = torch.from_numpy(sweep.xyz).to(model.device if model else "cpu")
    ground = find_ground(xyz)
    clusters = (model.cut_out if model else find_clusters)(xyz, ground)
    heights, found = ground.heights.cpu().numpy(), []
    for members in np.split(clusters.members.cpu().numpy(), clusters.starts.cpu().numpy())[1:-1]:
        if (label := majority_label(sweep.labels[members])) != UNKNOWN:
            kept = rng.permutation(members)[:_MOST_POINTS]
            found.append(
                Example(sweep.xyz[kept], label, sweep.scene, float(heights[members].min()))
            )
    return found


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


def cut_outs(sweep: Sweep, rng: Generator) -> Iterator[Example]:
    """Each simulated thing whole and alone, as a labelling tool would give it."""
    assert sweep.instances is not None
    for thing in np.flatnonzero(np.bincount(sweep.instances + 1)[1:] >= MIN_POINTS):
        members = rng.permutation(np.flatnonzero(sweep.instances == thing))[:_MOST_POINTS]
        xyz, label = sweep.xyz[members], int(sweep.labels[members[0]])
        if label != OTHER or np.ptp(xyz, axis=0).max() < _LARGEST_CUT_OUT:
            yield Example(xyz, label, SIMULATED)
