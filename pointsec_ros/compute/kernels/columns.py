"""What stands on the ground as a sparse grid of square columns, and groups of their votes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pointsec_ros.compute.kernels import _ints, _launch
from pointsec_ros.compute.kernels.cpu.columns import BANDS, DEPTH, MOST_SHEETS, SIDE, TRAITS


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
    spots, voxels, totals = _ints(xyz, count), _ints(xyz, count), _ints(xyz, DEPTH).zero_()
    grids = _ints(xyz, SIDE * SIDE * 4 // 3 * sheets).zero_()
    cells = _ints(xyz, min(count, SIDE * SIDE * sheets) + 1, DEPTH)
    _launch("claim_columns", count, xyz, nodes, owners, sheets, spots, grids, cells, totals)
    sizes, levels = totals.tolist(), []
    for level, size in enumerate(sizes):
        rows = padded_rows(size)
        near, children, parents = _ints(xyz, 14 * rows).zero_().split([9 * rows, 4 * rows, rows])
        levels.append(links := Links(near.view(rows, 9), children.view(rows, 4), parents))
        _launch(
            "link_level", size, cells, grids, sheets, level, links.near, links.children, parents
        )
    rows = len(levels[0].near)
    masks = _ints(xyz, rows * BANDS).zero_()
    traits, middles = xyz.new_zeros((rows, TRAITS)), xyz.new_zeros((rows, 2))
    _launch("fill_voxels", count, spots, heights, grids, masks, voxels)
    _launch("describe_columns", sizes[0], cells, masks, traits, middles)
    return Columns(traits, middles, levels, voxels)


def filled_parts(traits: Tensor) -> Tensor:
    """(rows, BANDS): how many of each voxel's 32 parts hold a point."""
    halves = traits[:, : 4 * BANDS].view(-1, BANDS, 4)[..., :2]
    return halves.square().square().round().sum(2)


def group_votes(places: Tensor, reach: Tensor, doubt: Tensor) -> Tensor:
    """Each vote's group, counted from 0 along the first of its three coordinates.

    This is quick shift: a vote follows the nearest surer one within its reach. Unlike connected
    components, it cannot join two groups through the unsure votes that lie between them.
    """
    order = places[:, 0].argsort(stable=True)
    votes = torch.cat([places, reach[:, None], doubt[:, None]], 1).index_select(0, order)
    leaders, last = _ints(places, 2, len(places))
    _launch("follow_votes", len(places), votes, leaders)
    _launch("last_leaders", len(places), leaders, last)
    heads = leaders == torch.arange(len(places), device=places.device)
    return torch.empty_like(order).index_copy_(0, order, (heads.cumsum(0) - 1)[last])
