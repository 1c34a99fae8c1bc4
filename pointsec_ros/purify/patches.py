"""Deal every point of objects of any size into patches of the size that a denoiser knows."""

import torch
from torch import Tensor

_CURVE_CELL = 0.1  # metres
_CURVE_BITS = 8


def deal_patches(xyz: Tensor, starts: Tensor, size: int, *, local: bool) -> tuple[Tensor, Tensor]:
    """Rows of xyz (patches, size), each in a scattered order, and how many differ in each patch.

    A `local` patch is a compact piece of its object, at full density. Otherwise each patch is a
    thinned copy of the whole object.
    """
    device, starts = xyz.device, starts.long()
    counts = starts.diff()
    owners = torch.repeat_interleave(counts)
    order = _curve_index(xyz - xyz[starts[owners]]) if local else _scatter(len(xyz), device)
    order = (owners << 32 | order).argsort()

    pieces = (counts + size - 1) // size
    owner = torch.repeat_interleave(pieces)
    piece = torch.arange(len(owner), device=device) - (pieces.cumsum(0) - pieces)[owner]
    first, end = (counts[owner] * (piece + step) // pieces[owner] for step in (0, 1))
    distinct = (end - first)[:, None]
    slots = torch.arange(size, device=device)
    # The denoiser takes a patch's first few points as its coarse level, so they must be spread.
    shuffled = (_scatter(size, device) + ((slots >= distinct).long() << 32)).argsort(1)
    rows = (starts[owner] + first)[:, None] + shuffled.gather(1, slots % distinct)
    return order[rows], distinct[:, 0].int()


def _scatter(count: int, device: torch.device) -> Tensor:
    """Golden-ratio keys: in their order, any run of indices is spread over the whole range."""
    return torch.arange(count, device=device) * 0x9E3779B9 & 0xFFFFFFFF


def _curve_index(offsets: Tensor) -> Tensor:
    """The place of each point along a Morton curve."""
    cells = (offsets / _CURVE_CELL).floor().long() & (1 << _CURVE_BITS) - 1
    for shift, mask in ((8, 0x00F00F), (4, 0x0C30C3), (2, 0x249249)):
        cells = (cells | cells << shift) & mask
    return cells[:, 0] << 2 | cells[:, 1] << 1 | cells[:, 2]
