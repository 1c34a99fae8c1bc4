"""Shift the points of road objects, each of its own size, until the classifier errs."""

import torch
from torch import Tensor

from pointsec_ros.compute import kernels
from pointsec_ros.model import Model, unpurified
from pointsec_ros.offline.attacks.search import descend
from pointsec_ros.offline.attacks.target import ROAD_BUDGET, lead, within
from pointsec_ros.scene.objects import Objects

STEPS = 50


def attack_objects(
    model: Model,
    xyz: Tensor,
    starts: Tensor,
    context: Tensor,
    labels: Tensor,
    *,
    adaptive: bool = False,
    steps: int = STEPS,
) -> Tensor:
    """Object i is xyz[starts[i]:starts[i + 1]]. `adaptive` goes through the purifier too."""
    members = torch.arange(len(xyz), dtype=torch.int32, device=xyz.device)

    def objective(shifts: Tensor) -> tuple[Tensor, Tensor]:
        moved = xyz + shifts[0]
        chosen, distinct = kernels.farthest_points(
            moved.detach(), members, starts, model.config.points
        )
        objects = Objects(moved[chosen], distinct, context)
        purify = model.purifying(torch.randn_like) if adaptive else unpurified
        scores = model.forward(objects, purify)[1].class_scores
        return lead(scores, labels).sum(), torch.zeros_like(xyz[:1, 0])

    rate = 5 * ROAD_BUDGET / steps
    return (
        xyz
        + descend(
            objective, torch.zeros_like(xyz)[None], steps, rate, lambda s: within(s, ROAD_BUDGET)
        )[0][0]
    )
