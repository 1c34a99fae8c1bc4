"""Batches of shapes for the encoder: attacked through the purifier, purified, and plain.

BPDA needs tens of passes through the purifier, which no batch can afford. So attacked shapes stay
in a pool, and each pass both trains the encoder and carries the attack on.
"""

import copy
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from pointsec_ros.compute import kernels
from pointsec_ros.model import Model, Purify
from pointsec_ros.networks.layers import fold_norms
from pointsec_ros.offline.attacks.shifting import pgd
from pointsec_ros.offline.attacks.target import SHAPE_BUDGET, Target, within
from pointsec_ros.offline.training.batches import Batch, Sampler, join
from pointsec_ros.offline.training.recipes import Recipe
from pointsec_ros.scene.objects import Objects

_COHORTS = 6  # take turns, so that the encoder does not learn one by heart
_TOGETHER = 4  # batches are purified at once, which spares a GPU's launches
_USES = 2  # of each purified shape, stretched anew
_PASSES = 11  # through the purifier, before a shape makes way for a fresh one
_STEPS, _STRIDE = 4, 0.014  # of the attack on each purified copy
_STRETCH = 0.06


@dataclass(frozen=True)
class _Cohort:
    clean: Batch  # the oldest first
    shifts: Tensor


class ShapeAdversary:
    def __init__(self, model: Model, recipe: Recipe, sampler: Sampler) -> None:
        self._model, self._sampler = model, sampler
        self._purifier = copy.deepcopy(model.purifier).eval()
        fold_norms(self._purifier)
        self._purifier.requires_grad_(False)
        self._attacked = round(recipe.batch * recipe.attacked_share)
        self._purified = round(recipe.batch * recipe.purified_share) - self._attacked
        self._plain = recipe.batch - self._attacked - self._purified
        self._cohorts: deque[_Cohort] = deque()
        self._batches = self._endless()

    def next_batch(self) -> tuple[Batch, Purify]:
        """Its points are ready for the encoder."""
        with torch.autocast(self._model.device.type, enabled=False):  # as `classify` runs
            batch = next(self._batches)
        return batch, lambda _: batch.objects.points

    def _endless(self) -> Iterator[Batch]:
        turns = _TOGETHER * _USES
        while True:
            purified = self._purify(self._fresh(self._purified * turns))
            attacked = self._next_cohort() if self._attacked else None
            plain = self._fresh(self._plain * turns)
            for turn in range(turns):
                pieces = [purified[turn::turns], plain[turn::turns]]
                if attacked:
                    pieces.append(_stretched(attacked[turn % _TOGETHER :: _TOGETHER]))
                yield join(pieces)

    def _next_cohort(self) -> Batch:
        """The cohort's shapes as the purifier gives them, before the attack moves on."""
        size = self._attacked * _TOGETHER
        old = self._cohorts.popleft() if len(self._cohorts) == _COHORTS else None
        clean = self._fresh(-(-size // _PASSES) if old else size)
        shifts = torch.zeros_like(clean.objects.points)
        if old:
            kept = slice(len(shifts), None)
            clean, shifts = join([old.clean[kept], clean]), torch.cat([old.shifts[kept], shifts])
        # As in `classify`, stray points come first, and so become the networks' centres.
        points = clean.objects.points + shifts
        rows, distinct = kernels.farthest_rows(points, points.shape[1])
        objects = Objects.without_scene(points.flatten(0, 1)[rows], distinct)
        parts = None if clean.parts is None else clean.parts.flatten()[rows]
        purified = self._purify(self._normalised(Batch(objects, clean.labels, parts)))
        steps = self._attack(purified).flatten(0, 1)
        shifts = shifts.flatten(0, 1).index_add(0, rows.flatten(), steps).view_as(points)
        self._cohorts.append(_Cohort(clean, within(shifts, SHAPE_BUDGET)))
        return purified

    def _attack(self, batch: Batch) -> Tensor:
        """Steps against the encoder alone, for the shapes that it still gets right."""
        encoder, objects = self._model.encoder, batch.objects

        def classify(points: Tensor) -> Tensor:
            return encoder.forward(objects.with_points(points)).class_scores

        target = Target(classify, objects.points, batch.labels)
        encoder.eval()
        steps = pgd(target, _STEPS, _STRIDE, noisy=True) - objects.points
        with torch.no_grad():
            steps *= target.margin(objects.points)[:, None, None] > 0
        encoder.train()
        return steps

    @torch.no_grad()
    def _purify(self, batch: Batch) -> Batch:
        purified = self._model.schedule.purify(self._purifier, batch.objects, torch.randn_like)
        return batch.with_points(purified)

    def _fresh(self, count: int) -> Batch:
        return self._normalised(self._sampler.batch(count))

    def _normalised(self, batch: Batch) -> Batch:
        return batch.with_points(self._model.domain.normalise(batch.objects)[0].points)


def _stretched(batch: Batch) -> Batch:
    """Mirrored too, as in `vary_shape`."""
    points = batch.objects.points
    scales = 1 + _STRETCH * torch.randn_like(points[:, :1])
    if batch.parts is None:
        scales[..., 0] *= torch.randint_like(scales[..., 0], 2) * 2 - 1
    return batch.with_points(points * scales)
