"""The ways in which the attacks look for their points."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from pointsec_ros.offline.attacks.target import Target

# Each object's loss, and its rank as a result: the lowest is kept, and infinity is a failure.
Objective = Callable[[Tensor], tuple[Tensor, Tensor]]


def descend(
    objective: Objective, start: Tensor, steps: int, rate: float, clip: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    """Adam. Gives each object's best points and their rank, or its last ones where all failed."""
    points = (start + 1e-7 * torch.randn_like(start)).requires_grad_()
    optimiser = torch.optim.Adam([points], rate, fused=True)
    best, best_rank = start, torch.full_like(start[:, 0, 0], torch.inf)
    for _ in range(steps):
        with torch.enable_grad():
            loss, rank = objective(points)
            points.grad = (
                torch.autograd.grad(loss.sum(), points)[0].nan_to_num(0, 0, 0).contiguous()
            )
        with torch.no_grad():
            best = torch.where((rank <= best_rank)[:, None, None], points, best)
            best_rank = best_rank.minimum(rank)
            optimiser.step()
            points.copy_(clip(points))
    return best, best_rank


def bisect_weight(
    attempt: Callable[[Tensor], tuple[Tensor, Tensor]], first: Tensor, most: float, rounds: int
) -> Tensor:
    """Raise each object's weight on distance after a success, and lower it after a failure."""
    weight, low, high = first, torch.zeros_like(first), torch.full_like(first, most)
    best, best_rank = attempt(weight)
    rank = best_rank
    for _ in range(rounds - 1):
        low, high = weight.where(rank.isfinite(), low), high.where(rank.isfinite(), weight)
        points, rank = attempt(weight := (low + high) / 2)
        best = torch.where((rank <= best_rank)[:, None, None], points, best)
        best_rank = best_rank.minimum(rank)
    return best


def smallest_success(
    margin: Callable[[Tensor], Tensor], distance: Callable[[Tensor], Tensor], weight: Tensor
) -> Objective:
    return partial(_penalised, margin, distance, weight)


def _penalised(
    margin: Callable[[Tensor], Tensor],
    distance: Callable[[Tensor], Tensor],
    weight: Tensor,
    points: Tensor,
) -> tuple[Tensor, Tensor]:
    lead, far = margin(points), distance(points)
    return lead.clamp_min(0) + weight * far, far.where(lead < 0, torch.inf)


def project(
    target: Target,
    gradient: Callable[[Tensor], Tensor],
    steps: int,
    stride: float,
    *,
    noisy: bool = False,
) -> Tensor:
    """Projected descent, whose `stride` is the root mean square step of a coordinate.

    It ends where there is no gradient, unless that is `noisy` and may come back.
    """
    points, length = target.points, stride * math.sqrt(target.points[0].numel())
    for _ in range(steps):
        slope = gradient(points).nan_to_num(0, 0, 0)
        if not (noisy or slope.any()):
            break
        norm = slope.norm(dim=(1, 2), keepdim=True).clamp_min(1e-20)
        points = target.clip(points - length * slope / norm)
    return points
