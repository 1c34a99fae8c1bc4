"""Draw augmented batches from a data set."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from pointsec_ros import kernels
from pointsec_ros.arrays import Floats
from pointsec_ros.bundle import Config
from pointsec_ros.kernels.cpu.grid import MIN_POINTS
from pointsec_ros.purify.patches import deal_patches
from pointsec_ros.scene.objects import Objects
from pointsec_ros.training.examples import SIMULATED, DataSet, Example
from pointsec_ros.training.street.layout import OTHER
from pointsec_ros.training.street.solids import yaw_matrix


@dataclass(frozen=True)
class Batch:
    objects: Objects
    labels: Tensor
    parts: Tensor | None


def collate(examples: list[Example], size: int, device: torch.device) -> Batch:
    xyz, starts = _ragged(examples, device)
    members = torch.arange(len(xyz), dtype=torch.int32, device=device)
    chosen, distinct = kernels.farthest_points(xyz, members, starts, size)
    clearance = torch.tensor([[example.clearance] for example in examples], device=device)
    setting = torch.cat([xyz[chosen[:, 0], :2], clearance], 1) + 0 * clearance
    labels = torch.tensor([example.label for example in examples], device=device)
    parts = [example.parts for example in examples if example.parts is not None]
    chosen_parts = torch.from_numpy(np.concatenate(parts)).to(labels)[chosen] if parts else None
    return Batch(Objects(xyz[chosen], distinct, setting), labels, chosen_parts)


def _ragged(examples: list[Example], device: torch.device) -> tuple[Tensor, Tensor]:
    xyz = np.concatenate([example.xyz for example in examples], dtype=np.float32)
    starts = np.cumsum([0] + [len(example.xyz) for example in examples], dtype=np.int32)
    return torch.from_numpy(xyz).to(device), torch.from_numpy(starts).to(device)


class Sampler:
    def __init__(self, data: DataSet, config: Config, device: torch.device, rng: Generator) -> None:
        self.examples, self.config, self.device, self.rng = data.examples, config, device, rng
        self.cumulative = _weights(data.examples, balance=0.65 if config.metric else 0.25).cumsum()

    def batch(self, count: int) -> Batch:
        return collate(self._draw(count), self.config.points, self.device)

    def patches(self, count: int) -> Objects:
        """Pieces of objects at full density, as the purifier meets them outside the classifier."""
        rows, distinct = deal_patches(
            *(ragged := _ragged(self._draw(count), self.device)), self.config.points, local=True
        )
        picked = torch.from_numpy(self.rng.permutation(len(rows))[:count])
        unknown = torch.full((count, 3), torch.nan, device=self.device)
        return Objects(ragged[0][rows[picked]], distinct[picked], unknown)

    def _draw(self, count: int) -> list[Example]:
        picks = self.cumulative.searchsorted(self.rng.random(count) * self.cumulative[-1])
        augment = _vary_road_object if self.config.metric else _vary_shape
        return [augment(self.examples[pick], self.rng) for pick in picks]


def _weights(examples: list[Example], balance: float) -> Floats:
    """Raise rare classes by `balance` (0 to 1), and hold the simulator to its share of each."""
    views = Counter(example.individual for example in examples)
    weights = np.array([views[e.individual] ** -0.5 if e.individual else 1.0 for e in examples])
    # Large clusters are few, but hold most of a sweep's points.
    weights *= np.array([len(example.xyz) for example in examples]) ** 0.3
    labels = np.array([example.label for example in examples])
    simulated = np.array([example.scene == SIMULATED for example in examples])
    cut_out = np.isnan([example.clearance for example in examples])
    real_share = np.bincount(labels[~simulated], minlength=labels.max() + 1) + 1.0
    for label in np.unique(labels):
        kinds = [(simulated & cut_out, 0.55), (simulated & ~cut_out, 0.8)]
        kinds += [(~simulated & cut_out, 0.8), (~simulated & ~cut_out, 1.2)]
        groups = [(kind & (labels == label), share) for kind, share in kinds]
        # A handful of real views would be learnt by heart, so they yield to the simulator.
        groups = [(rows, share * min(1, rows.sum() / 1500) ** 0.3) for rows, share in groups]
        total = sum(share for _, share in groups)
        for rows, share in groups:
            if rows.any():
                weights[rows] *= (
                    real_share[label] ** (1 - balance) * share / total / weights[rows].sum()
                )
    return weights


def _vary_shape(example: Example, rng: Generator) -> Example:
    order = np.roll(np.arange(len(example.xyz)), rng.integers(len(example.xyz)))
    if rng.random() < 0.25:
        order = order[: int(len(order) * rng.uniform(0.6, 1))]
    xyz = example.xyz[order] * np.exp(rng.uniform(-0.25, 0.25, 3))
    if example.parts is not None:  # sets with parts are aligned, and not all of them with z up
        return replace(example, xyz=xyz, parts=example.parts[order])
    turn = yaw_matrix(np.pi / 2 * rng.integers(4) if rng.random() < 0.15 else 0)
    return replace(example, xyz=xyz * (rng.choice([-1, 1]), 1, 1) @ turn)


def _vary_road_object(example: Example, rng: Generator) -> Example:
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
    if example.label == OTHER and rng.random() < 0.5:  # a stretched wall or bush is still one
        warp = warp * np.exp(rng.normal(0, 0.2, 3))
    warp = warp * (rng.choice([-1, 1]), 1, 1) @ yaw_matrix(rng.uniform(0, 7))
    xyz = (xyz - xyz[0] + xyz[0] * (1, 1, 0) * np.exp(rng.normal(0, 0.15))) @ warp
    # Most clusters of a sweep are OTHER, whereas a cut-out is as likely to be of any class.
    in_scene = rng.random() < (0.85 if example.label == OTHER else 0.75)
    return replace(example, xyz=xyz, clearance=clearance if in_scene else np.nan)
