"""Wedges whose points are shifted against the segmenter as it stands."""

from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from torch.nn import functional

from pointsec_ros.offline.attacks.freedoms import along_lines, along_rays, anywhere
from pointsec_ros.offline.attacks.segmenting import segmenter_slope
from pointsec_ros.offline.attacks.target import ROAD_BUDGET, within
from pointsec_ros.offline.datasets.labelling import UNKNOWN
from pointsec_ros.offline.training.segmenter.wedges import Standing
from pointsec_ros.scene.ground import Ground
from pointsec_ros.scene.segmenter import Segmenter

_STEPS, _STRIDE = 3, 0.5  # the latter in budgets


def attacked(segmenter: Segmenter, wedge: Standing, background: int, rng: Generator) -> Standing:
    """Half the time the background moves too, or roughness alone would mark a road user."""
    device, freedom = segmenter.fusion.device, (anywhere, along_lines, along_rays)[rng.integers(3)]
    spared = background if rng.random() < 0.5 else UNKNOWN
    chosen = np.flatnonzero((wedge.labels != UNKNOWN) & (wedge.labels != spared))
    if not len(chosen):
        return wedge
    arrays = wedge.xyz, wedge.heights, chosen, wedge.labels[chosen].astype(int)
    xyz, heights, rows, labels = (torch.from_numpy(array).to(device) for array in arrays)
    nodes, rays = torch.zeros_like(heights, dtype=torch.int32), functional.normalize(xyz[rows])
    shifts = torch.zeros_like(xyz)
    for _ in range(_STEPS):
        ground = Ground(heights + shifts[:, 2], nodes, nodes[:0])
        slope = freedom(segmenter_slope(segmenter, xyz + shifts, ground, rows, labels), rays)
        step = _STRIDE * ROAD_BUDGET * functional.normalize(slope, eps=1e-20)
        shifts[rows] = within(shifts[rows] - step, ROAD_BUDGET)
    moved = shifts.cpu().numpy()
    return replace(wedge, xyz=wedge.xyz + moved, heights=wedge.heights + moved[:, 2])
