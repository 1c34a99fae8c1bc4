"""The irregular operations. Each takes and gives tensors, and runs where its input lives."""

from typing import Any

import torch
from torch import Tensor

from pointsec_ros.compute.kernels import cpu, cuda
from pointsec_ros.compute.kernels.arguments import Argument
from pointsec_ros.compute.kernels.cpu.lanes import LANES
from pointsec_ros.compute.kernels.cpu.points import MAX_NEIGHBOURS
from pointsec_ros.compute.kernels.packing import Packing


def on_gpu(tensor: Tensor) -> bool:
    return tensor.is_cuda


def _launch(name: str, count: int, first: Tensor, *rest: Argument) -> None:
    if count:
        (cuda if on_gpu(first) else cpu).launch(name, count, first, *rest)


def _ints(like: Tensor, *shape: int) -> Tensor:
    return like.new_empty(shape, dtype=torch.int32)


def _zeros(like: Tensor, *shape: int) -> Tensor:
    return like.new_zeros(shape, dtype=torch.int32)


def unpack(data: Tensor, count: int, step: int, offsets: tuple[int, int, int]) -> Tensor:
    """(count, 3) coordinates from records of `step` bytes that hold little-endian float32."""
    xyz = data.new_empty((count, 3), dtype=torch.float32)
    _launch("unpack", count, data, step, *offsets, xyz)
    return xyz


def turn_points(xyz: Tensor, frame: Tensor) -> Tensor:
    """Points along the first three rows of `frame` (4, 3), from the last. Missing ones become NaN.

    They are rounded to float32 only at the end.
    """
    turned = xyz.new_empty(xyz.shape, dtype=torch.float32)
    _launch("turn_points", len(xyz), xyz.double().contiguous(), frame.double(), turned)
    return turned


def farthest_points(
    xyz: Tensor, members: Tensor, starts: Tensor, size: int
) -> tuple[Tensor, Tensor]:
    """For each object, `size` indices into xyz in farthest-point order, and how many differ.

    An object with too few distinct points repeats them in the same order. One with none, as a
    graph's spare ones, gets the first point of all.
    """
    count = len(starts) - 1
    chosen, distinct = _ints(xyz, count, size), _ints(xyz, count)
    _launch("farthest_points", count, xyz.contiguous(), members, starts, size, chosen, distinct)
    return chosen, distinct


def farthest_rows(points: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """As `farthest_points`, of a batch (B, N, 3): rows of the batch once flattened."""
    xyz = points.detach().flatten(0, 1)
    members = torch.arange(len(xyz) + 1, dtype=torch.int32, device=xyz.device)
    return farthest_points(xyz, members, members[:: points.shape[1]].contiguous(), size)


def neighbours(queries: Tensor, asking: Packing, points: Tensor, among: Packing, k: int) -> Tensor:
    """(Q, k): for each query, the rows of the nearest points of its own object, nearest first.

    If the object has fewer than k distinct points, the nearest repeats. An index travels in the low
    bits of its squared distance, so distances within `among.size` parts in 2**23 count as ties.
    """
    if k > MAX_NEIGHBOURS:
        raise ValueError(f"at most {MAX_NEIGHBOURS} neighbours can be searched for, not {k}")
    found, index_mask = _ints(points, len(queries), k), (1 << (among.size - 1).bit_length()) - 1
    asked = queries.float().contiguous(), asking.owners, asking.starts
    searched = points.float().contiguous(), among.starts, among.distinct
    _launch("neighbours", len(queries), *asked, *searched, k, index_mask, found)
    return found


def feature_neighbours(features: Tensor, k: int) -> Tensor:
    """As `neighbours`, among objects (B, N, C) of k or more points in any number of dimensions."""
    features, packing = features.detach().float(), Packing.whole(features)
    if not on_gpu(features):
        return neighbours(features.flatten(0, 1), packing, features.flatten(0, 1), packing, k)
    with torch.autocast(features.device.type, enabled=False):
        found = torch.cdist(features, features).topk(k, largest=False).indices.int()
    return (found + packing.starts[:-1, None, None]).flatten(0, 1)


def _gather_max(features: Tensor, rows: Tensor, record: int) -> tuple[Tensor, Tensor]:
    (count, k), width = rows.shape, features.shape[1]
    if width < LANES:
        padded = _gather_max(torch.nn.functional.pad(features, (0, LANES - width)), rows, record)
        return padded[0][:, :width].contiguous(), padded[1][:, :width]
    pooled, winners = features.new_empty((count, width)), _ints(rows, count * record, width)
    _launch("gather_max", pooled.numel(), features, width, rows, k, pooled, record, winners)
    return pooled, winners


class _GatherMax(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, rows: Tensor) -> Tensor:
        pooled, context.winners = _gather_max(features, rows, int(context.needs_input_grad[0]))
        context.shape = features.shape
        return pooled

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        spread = gradient.new_zeros(context.shape)
        return spread.scatter_add_(0, context.winners.long(), gradient), None


def gather_max(features: Tensor, near: Tensor) -> Tensor:
    """(Q, C): each channel's maximum over the rows `near` (Q, k) of `features`."""
    return _GatherMax.apply(features.float().contiguous(), near.int().contiguous())


def gather_argmax(features: Tensor, near: Tensor) -> Tensor:
    """(Q, C): the row that gives each value of `gather_max`."""
    return _gather_max(features.float().contiguous(), near.int().contiguous(), 1)[1]
