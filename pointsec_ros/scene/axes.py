"""The direction in which a set of points on the ground is longest."""

import torch
from torch import Tensor


def main_axis(x: Tensor, y: Tensor) -> Tensor:
    """(B, 1): the yaw of each row of centred points (B, N)."""
    sine, cosine = 2 * (x * y).sum(1, keepdim=True), (x * x - y * y).sum(1, keepdim=True)
    return 0.5 * torch.atan2(sine, cosine)


def along_and_across(x: Tensor, y: Tensor, yaw: Tensor) -> tuple[Tensor, Tensor]:
    cos, sin = yaw.cos(), yaw.sin()
    return cos * x + sin * y, cos * y - sin * x
