"""Attacks that take points away, or add some."""

import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.offline.attacks.distances import squared_gaps
from pointsec_ros.offline.attacks.search import bisect_weight, descend, smallest_success
from pointsec_ros.offline.attacks.target import Target, gradient_of


def pick(points: Tensor, indices: Tensor) -> Tensor:
    return points.gather(1, indices[..., None].expand(-1, -1, 3))


def survivors(target: Target, count: int, rounds: int) -> Tensor:
    """Zheng et al., ICCV 2019: the indices of the points left when the most salient are dropped."""
    left = torch.arange(target.points.shape[1], device=target.points.device).expand(
        len(target.labels), -1
    )
    for _ in range(rounds):
        points = pick(target.points, left)
        spokes = points - points.median(1, keepdim=True).values
        saliency = -spokes.norm(dim=2) * (spokes * _loss_gradient(target, points)).sum(2)
        kept = saliency.argsort(1)[:, : left.shape[1] - count // rounds]
        left = left.gather(1, kept.sort(1).values)
    return left


def drop(target: Target, count: int, rounds: int) -> Tensor:
    return pick(target.points, survivors(target, count, rounds))


def add(target: Target, count: int, rounds: int, steps: int) -> Tensor:
    """Xiang et al., CVPR 2019: new points, as close to the surface as will change the class."""
    critical = _loss_gradient(target, target.points).norm(dim=2).topk(count).indices

    def margin(added: Tensor) -> Tensor:
        return target.margin(torch.cat([target.points, added], 1))

    def distance(added: Tensor) -> Tensor:
        return squared_gaps(added, target.points).mean(1)

    def attempt(weight: Tensor) -> tuple[Tensor, Tensor]:
        start = pick(target.points, critical)
        start = start + 1e-3 * torch.randn_like(start)  # or its twin would take its gradient
        return descend(smallest_success(margin, distance, weight), start, steps, 0.01, torch.clone)

    first = torch.full_like(target.points[:, 0, 0], 5000)
    return torch.cat([target.points, bisect_weight(attempt, first, 40000, rounds)], 1)


def _loss_gradient(target: Target, points: Tensor) -> Tensor:
    def loss(moved: Tensor) -> Tensor:
        return functional.cross_entropy(target.classify(moved), target.labels, reduction="none")

    return gradient_of(loss, points)
