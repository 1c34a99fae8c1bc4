"""Where an attacker may move a point, as seen from the sensor.

Each takes shifts (..., 3) and their rays of unit length, and keeps the part that is allowed.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

Freedom = Callable[[Tensor, Tensor], Tensor]
_PATCH = 0.3  # metres


def anywhere(shifts: Tensor, _rays: Tensor) -> Tensor:
    return shifts


def along_rays(shifts: Tensor, rays: Tensor) -> Tensor:
    return rays * (shifts * rays).sum(-1, keepdim=True)


def along_lines(shifts: Tensor, rays: Tensor) -> Tensor:
    """In range and in azimuth, so that the point keeps its elevation."""
    x, y, z = rays.unbind(-1)
    sideways = functional.normalize(torch.stack([-y, x, torch.zeros_like(z)], -1), dim=-1)
    return along_rays(shifts, rays) + along_rays(shifts, sideways)


FREEDOMS = ANYWHERE, ALONG_LINES, ALONG_RAYS = range(3)


def chosen(shifts: Tensor, rays: Tensor, freedoms: Tensor) -> Tensor:
    """Each point has its own one of FREEDOMS (..., 1)."""
    shifts = along_lines(shifts, rays).where(freedoms == ALONG_LINES, shifts)
    return along_rays(shifts, rays).where(freedoms == ALONG_RAYS, shifts)


def patches_of(points: Tensor, owners: Tensor) -> Tensor:
    """(N,): points of one owner in one cube of a random grid. Moved as one, they stay smooth."""
    x, y, z = ((points / _PATCH + torch.rand_like(points[:1])).floor().long() & 0xFFF).unbind(1)
    patches: Tensor = (owners.long() << 36 | x << 24 | y << 12 | z).unique(return_inverse=True)[1]
    return patches


def patch_means(values: Tensor, patches: Tensor) -> Tensor:
    """Each of `values` (N, 3) becomes the mean of its patch."""
    counted = functional.pad(values, (0, 1), value=1)
    sums = torch.zeros_like(counted).index_add_(0, patches, counted)[patches]
    return sums[:, :3] / sums[:, 3:]
