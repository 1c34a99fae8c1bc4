"""Where an attacker may move a point, as seen from the sensor.

Each takes shifts (..., 3) and their rays of unit length, and keeps the part that is allowed.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

Freedom = Callable[[Tensor, Tensor], Tensor]


def anywhere(shifts: Tensor, _rays: Tensor) -> Tensor:
    return shifts


def along_rays(shifts: Tensor, rays: Tensor) -> Tensor:
    return rays * (shifts * rays).sum(-1, keepdim=True)


def along_lines(shifts: Tensor, rays: Tensor) -> Tensor:
    """In range and in azimuth, so that the point keeps its elevation."""
    x, y, z = rays.unbind(-1)
    sideways = functional.normalize(torch.stack([-y, x, torch.zeros_like(z)], -1), dim=-1)
    return along_rays(shifts, rays) + along_rays(shifts, sideways)
