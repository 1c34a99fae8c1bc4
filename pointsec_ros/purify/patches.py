"""Deal every point of objects of any size into patches of the size that a denoiser knows."""

import torch
from torch import Tensor

from pointsec_ros.compute import kernels

_CURVE_CELL = 0.1  # metres
_CURVE_BITS = 8
_MOST_LAYERS = 4


def deal_patches(
    xyz: Tensor, starts: Tensor, size: int, spread: int, *, local: bool
) -> tuple[Tensor, Tensor]:
    """Rows of xyz (patches, size), in the order of `spread_first`, and how many differ in each.

    A `local` patch is a compact piece of its object, or of one thinned layer of a dense object,
    whose pieces would be too small to show a surface. Otherwise it is a thinned copy of the whole.
    """
    device, starts = xyz.device, starts.long()
    counts = starts.diff()
    owners, pieces = torch.repeat_interleave(counts), (counts + size - 1) // size
    # From the lowest corner, or the curve's coarsest cut could run along a noisy wall.
    corners = xyz.new_empty(len(counts), 3)
    corners.scatter_reduce_(0, owners[:, None].expand(-1, 3), xyz, "amin", include_self=False)
    order = _scatter(len(xyz), device)
    if local:
        layers = order * (pieces // 6).clamp(1, _MOST_LAYERS)[owners] >> 32
        order = layers << 3 * _CURVE_BITS | _curve_index(xyz - corners[owners])
    order = (owners << 32 | order).argsort()

    owner = torch.repeat_interleave(pieces)
    piece = torch.arange(len(owner), device=device) - (pieces.cumsum(0) - pieces)[owner]
    first, end = (counts[owner] * (piece + step) // pieces[owner] for step in (0, 1))
    distinct, slots = (end - first).int(), torch.arange(size, device=device)
    rows = order[(starts[owner] + first)[:, None] + slots % distinct[:, None]]
    return rows.gather(1, spread_first(xyz[rows], distinct, spread)), distinct


def spread_first(points: Tensor, distinct: Tensor, count: int) -> Tensor:
    """An order (B, N) that starts with `count` farthest points, the denoiser's coarse level.

    Each object is its `distinct` points and then repeats of them, before and after.
    """
    size, distinct = points.shape[1], distinct[:, None].long()
    slots = torch.arange(size, device=points.device).expand(len(points), -1)
    chosen = kernels.farthest_rows(points, min(count, size))[0] % size % distinct
    ranks = (slots + size).scatter_reduce(1, chosen, slots[:, :count], "amin")
    return ranks.argsort(1).gather(1, slots % distinct)


def _scatter(count: int, device: torch.device) -> Tensor:
    """Golden-ratio keys: in their order, any run of indices is spread over the whole range."""
    return torch.arange(count, device=device) * 0x9E3779B9 & 0xFFFFFFFF


def _curve_index(offsets: Tensor) -> Tensor:
    """The place of each point along a Morton curve."""
    cells = (offsets / _CURVE_CELL).floor().long() & (1 << _CURVE_BITS) - 1
    for shift, mask in ((8, 0x00F00F), (4, 0x0C30C3), (2, 0x249249)):
        cells = (cells | cells << shift) & mask
    return cells[:, 0] << 2 | cells[:, 1] << 1 | cells[:, 2]
