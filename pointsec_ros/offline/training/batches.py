"""Draw augmented batches from a data set."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.compute import kernels
from pointsec_ros.latent.recognition import background_of
from pointsec_ros.networks.bundle import Config
from pointsec_ros.offline.datasets.examples import SIMULATED, DataSet, Example
from pointsec_ros.offline.training.augment import vary_road_objects, vary_shape
from pointsec_ros.purify.patches import deal_patches
from pointsec_ros.scene.objects import Objects

_MOST_POINTS = 768  # of a road object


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
    clearance = torch.tensor([example.clearance for example in examples], device=device)
    objects, chosen = _sampled(*ragged(examples, device), clearance, size)
    labels = torch.tensor([example.label for example in examples], device=device)
    parts = [example.parts for example in examples if example.parts is not None]
    chosen_parts = torch.from_numpy(np.concatenate(parts)).to(labels)[chosen] if parts else None
    return Batch(objects, labels, chosen_parts)


def _sampled(xyz: Tensor, starts: Tensor, clearance: Tensor, size: int) -> tuple[Objects, Tensor]:
    """Also gives the rows that were chosen."""
    members = torch.arange(len(xyz), dtype=torch.int32, device=xyz.device)
    chosen, distinct = kernels.farthest_points(xyz, members, starts, size)
    context = torch.cat([xyz[chosen[:, 0], :2], clearance[:, None].float()], 1)
    context = context.masked_fill(clearance.isnan()[:, None], torch.nan)
    return Objects(xyz[chosen], distinct, context), chosen


def ragged(examples: list[Example], device: torch.device) -> tuple[Tensor, Tensor]:
    xyz = np.concatenate([example.xyz for example in examples], dtype=np.float32)
    starts = np.cumsum([0] + [len(example.xyz) for example in examples], dtype=np.int32)
    return torch.from_numpy(xyz).to(device), torch.from_numpy(starts).to(device)


class Sampler:
    def __init__(self, data: DataSet, config: Config, device: torch.device, rng: Generator) -> None:
        self.config, self.device, self.rng, self._examples = config, device, rng, data.examples
        # Most clusters of a sweep are `other`, whereas a cut-out is as likely to be of any class.
        weights = [_weights(data.examples, balance=1 if config.metric else 0.25, bulk=0.3)]
        clearances = np.array([example.clearance for example in data.examples], np.float32)
        if len(in_scene := np.flatnonzero(np.isfinite(clearances))):
            weights.append(_weights([data.examples[i] for i in in_scene], balance=0.35, bulk=0.45))
        self._cumulative = np.concatenate(weights).cumsum()
        self._rows = np.append(np.arange(len(clearances)), in_scene)
        self._clearances = np.append(np.full_like(clearances, np.nan), clearances[in_scene])
        self._labels = data.labels
        self._simulated = np.array([example.scene == SIMULATED for example in data.examples])

    def batch(self, count: int) -> Batch:
        if not self.config.metric:
            drawn = (self._examples[row] for row in self._rows[self._pick(count)])
            varied = [vary_shape(example, self.rng) for example in drawn]
            return collate(varied, self.config.points, self.device)
        xyz, starts, clearance, labels = self._road_objects(count)
        return Batch(_sampled(xyz, starts, clearance, self.config.points)[0], labels, None)

    def patches(self, count: int) -> Objects:
        """Pieces of road objects at full density, as the purifier meets them in `purify`."""
        xyz, starts, *_ = self._road_objects(count)
        rows, distinct = deal_patches(
            xyz, starts, self.config.points, self.config.spread, local=True
        )
        picked = torch.from_numpy(self.rng.permutation(len(rows))[:count])
        return Objects.without_scene(xyz[rows[picked]], distinct[picked])

    def _pick(self, count: int) -> Ints:
        return self._cumulative.searchsorted(self.rng.random(count) * self._cumulative[-1])

    @cached_property
    def _shuffled(self) -> tuple[Tensor, Tensor]:
        shuffled = [replace(e, xyz=self.rng.permutation(e.xyz)) for e in self._examples]
        return ragged(shuffled, self.device)

    def _road_objects(self, count: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Their points, where each starts, their clearances and their labels."""
        picks, (xyz, starts) = self._pick(count), self._shuffled
        drawn = self._rows[picks]
        facts = drawn, self._labels[drawn], self._simulated[drawn], self._clearances[picks]
        rows, labels, simulated, clearance = (torch.from_numpy(a).to(self.device) for a in facts)
        first, slots = starts[rows, None], torch.arange(_MOST_POINTS, device=self.device)
        sizes = starts[rows + 1, None] - first
        points = xyz[first + (slots + torch.randint_like(first, 1 << 20)) % sizes]
        background = labels == background_of(self.config.classes)
        with torch.autocast(self.device.type, enabled=False):
            points, kept, clearance = vary_road_objects(
                points, slots < sizes, clearance, simulated=simulated, background=background
            )
        starts = functional.pad(kept.sum(1).cumsum(0, dtype=torch.int32), (1, 0))
        return points[kept], starts, clearance, labels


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
