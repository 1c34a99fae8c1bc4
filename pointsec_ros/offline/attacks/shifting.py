"""Attacks that move an object's points, knowing only the classifier."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from pointsec_ros.compute import kernels
from pointsec_ros.offline.attacks.distances import outliers, squared_gaps, squared_spacings
from pointsec_ros.offline.attacks.search import bisect_weight, descend, project, smallest_success
from pointsec_ros.offline.attacks.target import Target, gradient_of

STRIDE = 0.007
_ECHO_SHARE, _ECHO_CONFIDENCE = 0.25, 30.0
_GRAPH_NEIGHBOURS, _LOW_FREQUENCIES = 30, 100


def adv3d(target: Target, rounds: int, steps: int) -> Tensor:
    """3D-Adv (Xiang et al., CVPR 2019): the smallest shift that changes the class."""

    def distance(points: Tensor) -> Tensor:
        return (points - target.points).norm(dim=(1, 2))

    def attempt(weight: Tensor) -> tuple[Tensor, Tensor]:
        objective = smallest_success(target.margin, distance, weight)
        return descend(objective, target.points, steps, 0.01, target.clip)

    return bisect_weight(attempt, torch.full_like(target.points[:, 0, 0], 10), 80, rounds)


def knn(target: Target, steps: int, rate: float) -> Tensor:
    """Tsai et al., AAAI 2020: points stay near the surface and near each other."""

    def objective(points: Tensor) -> tuple[Tensor, Tensor]:
        lead, spacings = target.margin(points), squared_spacings(points, 5).mean(2)
        strays = (spacings * outliers(spacings.detach(), 1.05)).sum(1)
        loss = lead.clamp_min(-15) + 5 * squared_gaps(points, target.points).sum(1) + 3 * strays
        return loss, loss.where(lead < 0, torch.inf)

    return descend(objective, target.points, steps, rate, target.clip)[0]


def pgd(
    target: Target,
    steps: int,
    stride: float = STRIDE,
    confidence: float = torch.inf,
    *,
    noisy: bool = False,
) -> Tensor:
    """Goes on after the class has changed, until the wrong one leads by `confidence`."""

    def loss(points: Tensor) -> Tensor:
        return target.margin(points).clamp_min(-confidence)

    return project(target, partial(gradient_of, loss), steps, stride, noisy=noisy)


def with_echo(
    target: Target, echo: Callable[[Tensor], Tensor], steps: int, rate: float = 0.01
) -> Tensor:
    """Fool the classifier on the points and on a coarse copy of them, so that the attack lasts.

    The copy is an auto-encoder's in AdvPC (Hamdi et al., ECCV 2020).
    """

    def objective(points: Tensor) -> tuple[Tensor, Tensor]:
        leads = target.margin(points), target.margin(echo(points))
        own, echoed = (lead.clamp_min(-_ECHO_CONFIDENCE) for lead in leads)
        loss = torch.lerp(own, echoed, _ECHO_SHARE)
        return loss, loss.where(own < 0, torch.inf)

    return descend(objective, target.points, steps, rate, target.clip)[0]


def aof(target: Target, steps: int) -> Tensor:
    """Liu et al., IEEE Access 2022: the copy is the low frequencies of the object's graph."""
    points, size = target.points, target.points.shape[1]
    near = kernels.feature_neighbours(points, _GRAPH_NEIGHBOURS).view(len(points), size, -1) % size
    joined = points.new_zeros(len(points), size, size).scatter_(2, near.long(), 1)
    weights = joined.maximum(joined.mT) * (-torch.cdist(points, points).square()).exp()
    waves = torch.linalg.eigh(weights.sum(2).diag_embed() - weights).eigenvectors
    low = waves[..., :_LOW_FREQUENCIES].contiguous()

    def echo(moved: Tensor) -> Tensor:
        # The low part is the variable, so its gradient is not filtered.
        return moved + (low @ (low.mT @ moved) - moved).detach()

    return with_echo(target, echo, steps)
