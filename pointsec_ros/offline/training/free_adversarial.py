"""Attacks at no cost: an object stays for a few steps, and each step's gradient pushes it on."""

from collections import deque
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pointsec_ros.model import Model
from pointsec_ros.offline.attacks.target import ROAD_BUDGET, SHAPE_BUDGET, within
from pointsec_ros.offline.training.batches import Batch, join

_AGES = 3


@dataclass(frozen=True)
class _Cohort:
    batch: Batch
    shifts: Tensor


class FreeAdversary:
    def __init__(self, model: Model, cohort: int) -> None:
        self._model, self._size = model, cohort
        self._budget = ROAD_BUDGET if model.config.metric else SHAPE_BUDGET
        self._cohorts: deque[_Cohort] = deque(maxlen=_AGES + 1)
        self._probe = torch.empty(0)

    @staticmethod
    def split(batch: int, attacked_share: float) -> tuple[int, int]:
        """The size of a cohort, and how many fresh objects a step then needs."""
        cohort = round(batch * attacked_share / _AGES)
        return cohort, batch - cohort * _AGES

    def next_batch(self, fresh: Batch) -> tuple[Batch, Tensor]:
        """The attacked objects and then `fresh`, all normalised; and zeros to add to the points
        once they are purified, whose gradient is read at the next call."""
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
        return batch, self._probe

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
            step = slope / (steepness + floor) * self._budget * (0.3 + 0.7 * stride)
            shifts = within(cohort.shifts + step, self._budget)
            slots = (
                torch.arange(shifts.shape[1], device=shifts.device)
                % cohort.batch.objects.distinct[:, None]
            )
            self._cohorts[index] = replace(
                cohort, shifts=shifts.take_along_dim(slots[..., None].long(), 1)
            )
