"""A quick attack on the samples of road objects, for training."""

import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.model import Model, Purify
from pointsec_ros.offline.attacks.freedoms import chosen
from pointsec_ros.offline.attacks.target import gradient_of, lead, within
from pointsec_ros.scene.objects import Objects


def attack_samples(
    model: Model,
    objects: Objects,
    labels: Tensor,
    purify: Purify,
    freedoms: Tensor,
    budgets: Tensor,
    steps: int,
) -> Tensor:
    """Shifts (B, N, 3) by projected descent. Each object has its own freedom and budget (B,)."""
    points, freedoms, budgets = objects.points, freedoms[:, None, None], budgets[:, None, None]
    rays = functional.normalize(points, dim=2)
    slots = torch.arange(points.shape[1], device=points.device) % objects.distinct[:, None]
    originals = slots[..., None].expand(-1, -1, 3)  # a repeat moves with the point that it repeats

    def margin(shifts: Tensor) -> Tensor:
        moved = objects.with_points(points + shifts.gather(1, originals))
        return lead(model.forward(moved, purify)[1].class_scores, labels)

    shifts = (
        chosen(torch.randn_like(points), rays, freedoms) * budgets * 0.3 * torch.rand_like(budgets)
    )
    for step in range(steps):
        slope = chosen(gradient_of(margin, shifts).nan_to_num(0, 0, 0), rays, freedoms)
        steepness = slope.norm(dim=2, keepdim=True)
        # Every point that matters at all takes nearly a whole stride, and the strides shorten.
        floor = 0.1 * steepness.mean(1, keepdim=True) + 1e-20
        shifts = (
            within(shifts / budgets - slope / (steepness + floor) / (1 + step / 2), 1) * budgets
        )
    return shifts.gather(1, originals)
