"""Draw augmented batches from a data set."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from pointsec_ros.arrays import Floats
from pointsec_ros.clouds.boxes import BACKGROUND
from pointsec_ros.compute import kernels
from pointsec_ros.networks.bundle import Config
from pointsec_ros.offline.datasets.examples import SIMULATED, DataSet, Example
from pointsec_ros.offline.training.augment import vary_road_object, vary_shape
from pointsec_ros.purify.patches import deal_patches
from pointsec_ros.scene.objects import Objects


@dataclass(frozen=True)
class Batch:
    objects: Objects
    labels: Tensor
    parts: Tensor | None

    def __getitem__(self, rows: slice) -> "Batch":
        parts = None if self.parts is None else self.parts[rows]
        return Batch(self.objects[rows], self.labels[rows], parts)

    def with_points(self, points: Tensor) -> "Batch":
        return replace(self, objects=self.objects.with_points(points))


def join(batches: list[Batch]) -> Batch:
    objects = Objects.join([batch.objects for batch in batches])
    parts = [batch.parts for batch in batches if batch.parts is not None]
    labels = torch.cat([batch.labels for batch in batches])
    return Batch(objects, labels, torch.cat(parts) if parts else None)


def collate(examples: list[Example], size: int, device: torch.device) -> Batch:
    xyz, starts = ragged(examples, device)
    members = torch.arange(len(xyz), dtype=torch.int32, device=device)
    chosen, distinct = kernels.farthest_points(xyz, members, starts, size)
    clearance = torch.tensor([[example.clearance] for example in examples], device=device)
    context = torch.cat([xyz[chosen[:, 0], :2], clearance], 1)
    context = context.masked_fill(clearance.isnan(), torch.nan)
    labels = torch.tensor([example.label for example in examples], device=device)
    parts = [example.parts for example in examples if example.parts is not None]
    chosen_parts = torch.from_numpy(np.concatenate(parts)).to(labels)[chosen] if parts else None
    return Batch(Objects(xyz[chosen], distinct, context), labels, chosen_parts)


def ragged(examples: list[Example], device: torch.device) -> tuple[Tensor, Tensor]:
    xyz = np.concatenate([example.xyz for example in examples], dtype=np.float32)
    starts = np.cumsum([0] + [len(example.xyz) for example in examples], dtype=np.int32)
    return torch.from_numpy(xyz).to(device), torch.from_numpy(starts).to(device)


class Sampler:
    def __init__(self, data: DataSet, config: Config, device: torch.device, rng: Generator) -> None:
        self.config, self.device, self.rng = config, device, rng
        # Most clusters of a sweep are `other`, whereas a cut-out is as likely to be of any class.
        self.examples = [replace(example, clearance=np.nan) for example in data.examples]
        weights = [_weights(data.examples, balance=1 if config.metric else 0.25, bulk=0.3)]
        if in_scene := [example for example in data.examples if np.isfinite(example.clearance)]:
            self.examples += in_scene
            weights.append(_weights(in_scene, balance=0.35, bulk=0.45))
        self.cumulative = np.concatenate(weights).cumsum()

    def batch(self, count: int) -> Batch:
        return collate(self._draw(count), self.config.points, self.device)

    def patches(self, count: int) -> Objects:
        """Pieces of objects at full density, as the purifier meets them outside the classifier."""
        drawn = ragged(self._draw(count), self.device)
        rows, distinct = deal_patches(*drawn, self.config.points, self.config.spread, local=True)
        picked = torch.from_numpy(self.rng.permutation(len(rows))[:count])
        return Objects.without_scene(drawn[0][rows[picked]], distinct[picked])

    def _draw(self, count: int) -> list[Example]:
        picks = self.cumulative.searchsorted(self.rng.random(count) * self.cumulative[-1])
        drawn = [self.examples[pick] for pick in picks]
        if not self.config.metric:
            return [vary_shape(example, self.rng) for example in drawn]
        return [
            vary_road_object(e, self.rng, background=self.config.classes[e.label] == BACKGROUND)
            for e in drawn
        ]


def _weights(examples: list[Example], balance: float, bulk: float) -> Floats:
    """Raise rare classes by `balance` and large objects by `bulk`, both from 0 to 1, and give each
    source its share of a class."""
    views = Counter(example.individual for example in examples)
    weights = np.array([views[e.individual] ** -0.5 if e.individual else 1.0 for e in examples])
    # Large clusters are few, but hold most of a sweep's points.
    weights *= np.array([len(example.xyz) for example in examples]) ** bulk
    labels = np.array([example.label for example in examples])
    simulated = np.array([example.scene == SIMULATED for example in examples])
    cut_out = np.isnan([example.clearance for example in examples])
    real_counts = np.bincount(labels[~simulated], minlength=labels.max() + 1) + 1.0
    sources = [(simulated & cut_out, 0.8), (simulated & ~cut_out, 0.4)]
    sources += [(~simulated & cut_out, 2.0), (~simulated & ~cut_out, 1.0)]
    for label in np.unique(labels):
        groups = [(rows & (labels == label), share) for rows, share in sources]
        # A handful of real views would be learnt by heart, so they yield to the simulator.
        groups = [(r, share * min(1, r.sum() / 1500) ** 0.3) for r, share in groups if r.any()]
        scale = real_counts[label] ** (1 - balance) / sum(share for _, share in groups)
        for rows, share in groups:
            weights[rows] *= scale * share / weights[rows].sum()
    return weights / weights.sum()
