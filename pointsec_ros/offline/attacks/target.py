"""What is attacked, and how far its points may move."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

Classifier = Callable[[Tensor], Tensor]
# Each caps a point's Euclidean shift.
SHAPE_BUDGET = 0.18  # of the unit radius
ROAD_BUDGET = 0.1  # metres


@dataclass(frozen=True)
class Target:
    classify: Classifier
    points: Tensor
    labels: Tensor
    budget: float | Tensor = SHAPE_BUDGET  # or (B, 1, 1)

    def margin(self, points: Tensor) -> Tensor:
        return lead(self.classify(points), self.labels)

    def clip(self, points: Tensor) -> Tensor:
        return self.points + within(points - self.points, self.budget)


def lead(scores: Tensor, labels: Tensor) -> Tensor:
    """(B,): the true class's lead over the best other one. Below zero the attack has won."""
    scores, labels = scores.float(), labels[:, None]
    return scores.gather(1, labels)[:, 0] - scores.scatter(1, labels, -torch.inf).amax(1)


def within(shifts: Tensor, budget: float | Tensor) -> Tensor:
    return shifts * (budget / shifts.norm(dim=-1, keepdim=True).clamp_min(budget))


def gradient_of(loss: Callable[[Tensor], Tensor], points: Tensor) -> Tensor:
    with torch.enable_grad():
        points = points.detach().requires_grad_()
        return torch.autograd.grad(loss(points).sum(), points)[0]
