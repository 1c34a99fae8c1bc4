"""What stands on the ground as a sparse grid of square columns."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from pointsec_ros.compute.kernels import _ints, _launch, _zeros
from pointsec_ros.compute.kernels.cpu.columns import (
    DEPTH,
    LINES,
    MASKS,
    MOST_SHEETS,
    SIDE,
    TRAITS,
    WORDS,
)
from pointsec_ros.compute.rooms import rooms

_COLUMNS_A_POINT, _COARSENING = 0.25, 0.6  # for a graph's rooms


@dataclass(frozen=True)
class Links:
    """One level of columns. Row 0 stands for every empty one, and spare rows follow the last."""

    near: Tensor  # (rows, 9) each column's 3 x 3 neighbourhood
    children: Tensor  # (rows, 4) its quarters, in the finer level
    parents: Tensor  # (rows,) four times its row in the coarser level, plus its quarter of that


@dataclass(frozen=True)
class Columns:
    traits: Tensor  # (rows, TRAITS)
    middles: Tensor  # (rows, 2) x and y
    levels: list[Links]  # the finest first
    voxels: Tensor  # (N,) BANDS times each point's row, plus its band; 0 for a point in no column


def padded_rows(count: int) -> int:
    """Matrix libraries compile and keep a routine for each size, so few sizes should occur."""
    step = max(32, 1 << max(count.bit_length() - 4, 0))
    return (count // step + 1) * step


def find_columns(
    xyz: Tensor, heights: Tensor, nodes: Tensor, owners: Tensor | None = None, sheets: int = 1
) -> Columns:
    """Of the points whose node is not negative, within SIDE / 2 columns of the origin.

    For training, `owners` (N,) deals the points out to `sheets` clouds that do not see each other.
    """
    assert sheets <= MOST_SHEETS
    count, owners = len(xyz), nodes if owners is None else owners
    spots, grids = _ints(xyz, count), _zeros(xyz, 2 * WORDS * sheets)
    lines, longest = _ints(xyz, LINES * sheets), min(count, SIDE * SIDE * sheets) + 1
    cells, totals = _ints(xyz, DEPTH * longest), _ints(xyz, DEPTH)
    _launch("claim_columns", count, xyz.contiguous(), nodes, owners, sheets, spots, grids)
    _launch("count_columns", len(lines), grids, sheets, lines)
    ends = lines.cumsum(0, dtype=torch.int32)
    _launch("number_columns", len(lines), ends, grids, sheets, longest, cells, totals)
    fixed = [int(count * _COLUMNS_A_POINT * _COARSENING**level) for level in range(DEPTH)]
    sizes = [padded_rows(size) for size in rooms("columns", totals, fixed)]
    near, children, parents = (
        _zeros(xyz, sum(sizes), *width).split_with_sizes(sizes) for width in ((9,), (4,), ())
    )
    for level, (rows, coarser) in enumerate(pairwise([*sizes, 0])):
        links = near[level], parents[level], coarser, children[(level + 1) % DEPTH]
        _launch("link_level", rows, totals, level, longest, cells, grids, sheets, *links)
    rows, voxels, masks = sizes[0], _ints(xyz, count), _zeros(xyz, sizes[0] * MASKS)
    traits, middles = xyz.new_empty((rows, TRAITS)), xyz.new_zeros((rows, 2))
    _launch("fill_voxels", count, spots, heights.contiguous(), grids, rows, masks, voxels)
    _launch("describe_columns", len(masks), cells, totals, masks, traits, middles)
    return Columns(traits, middles, list(map(Links, near, children, parents)), voxels)
