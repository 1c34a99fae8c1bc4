"""Free adversarial training: a shape stays for a few steps, whose gradients push it on."""

from collections import deque
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pointsec_ros.model import Model, Purify
from pointsec_ros.offline.attacks.target import SHAPE_BUDGET, within
from pointsec_ros.offline.training.batches import Batch, Sampler, join
from pointsec_ros.offline.training.recipes import Recipe
from pointsec_ros.scene.objects import Objects

_AGES = 3


@dataclass(frozen=True)
class _Cohort:
    batch: Batch
    shifts: Tensor


class FreeAdversary:
    def __init__(self, model: Model, recipe: Recipe, sampler: Sampler) -> None:
        self._model, self._recipe, self._sampler = model, recipe, sampler
        self._size = round(recipe.batch * recipe.attacked_share / _AGES)  # of a cohort
        self._cohorts: deque[_Cohort] = deque(maxlen=_AGES + 1)
        self._probe = torch.empty(0)

    def next_batch(self) -> tuple[Batch, Purify]:
        """The attacked shapes, and then fresh ones."""
        fresh = self._sampler.batch(self._recipe.batch - self._size * _AGES)
        fresh = fresh.with_points(self._model.domain.normalise(fresh.objects)[0].points)
        if self._size:
            self._push()
            first = fresh[: self._size]
            self._cohorts.append(_Cohort(first, torch.zeros_like(first.objects.points)))
        older = list(self._cohorts)[:-1]
        batch = join(
            [*(c.batch.with_points(c.batch.objects.points + c.shifts) for c in older), fresh]
        )
        self._probe = torch.zeros_like(batch.objects.points, requires_grad=bool(self._size))
        return batch, self._purify

    def _purify(self, objects: Objects) -> Tensor:
        """The first shapes only. Zeros are added to all, whose gradient the next batch reads."""
        points = objects.points
        if some := round(len(points) * self._recipe.purified_share):
            with torch.no_grad():
                purified = self._model.purifying(torch.randn_like)(objects[:some])
            points = torch.cat([purified, points[some:]])
        return points + self._probe

    def _push(self) -> None:
        if self._probe.grad is None:
            return
        for index, slope in zip(
            range(len(self._cohorts)), self._probe.grad.split(self._size), strict=False
        ):
            slope = slope.nan_to_num(0, 0, 0)
            cohort, steepness = self._cohorts[index], slope.norm(dim=2, keepdim=True)
            # From a few points pushed hard, to every point that matters at all.
            softness, stride = torch.rand(2, self._size, 1, 1, device=slope.device)
            floor = steepness.mean(1, keepdim=True) * 10 ** (2 * softness - 1.3) + 1e-20
            step = slope / (steepness + floor) * SHAPE_BUDGET * (0.3 + 0.7 * stride)
            shifts = within(cohort.shifts + step, SHAPE_BUDGET)
            slots = (
                torch.arange(shifts.shape[1], device=shifts.device)
                % cohort.batch.objects.distinct[:, None]
            )
            self._cohorts[index] = replace(
                cohort, shifts=shifts.take_along_dim(slots[..., None].long(), 1)
            )
