"""The irregular operations. Each takes and gives tensors, and runs where its input lives."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from pointsec_ros.compute.kernels import cpu, cuda
from pointsec_ros.compute.kernels.cpu import terrain
from pointsec_ros.compute.kernels.cpu.grid import COLUMNS, MIN_POINTS, PROBES
from pointsec_ros.compute.kernels.cpu.lanes import LANES
from pointsec_ros.compute.kernels.cpu.points import MAX_NEIGHBOURS
from pointsec_ros.compute.kernels.cpu.terrain import RINGS, SECTORS
from pointsec_ros.compute.kernels.packing import Packing


def on_gpu(tensor: Tensor) -> bool:
    return tensor.is_cuda


def _launch(name: str, count: int, first: Tensor, *rest: Tensor | int) -> None:
    if count:
        (cuda if on_gpu(first) else cpu).launch(name, count, first, *rest)


def _ints(like: Tensor, *shape: int) -> Tensor:
    return like.new_empty(shape, dtype=torch.int32)


def unpack(data: Tensor, count: int, step: int, offsets: tuple[int, int, int]) -> Tensor:
    """(count, 3) coordinates from records of `step` bytes that hold little-endian float32."""
    xyz = data.new_empty((count, 3), dtype=torch.float32)
    _launch("unpack", count, data, step, *offsets, xyz)
    return xyz


def cell_extremes(xyz: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each point's place (ring, sector), and each cell's lowest height and points by layer.

    Missing returns, whether not finite or all zero, get a negative ring and count nowhere.
    A dual return counts once.
    """
    place, low = xyz.new_empty((len(xyz), 2)), xyz.new_full((SECTORS * RINGS,), torch.inf)
    layers = _ints(xyz, len(low), terrain.LAYERS).zero_()
    _launch("cell_lows", len(xyz), xyz, place, low)
    is_single = xyz.is_cpu and not _seems_dual(xyz, place[:, 0])  # a GPU would wait for the answer
    firsts = _ints(xyz, len(xyz)).fill_(1) if is_single else _firsts(xyz)
    _launch("cell_layers", len(xyz), xyz, place, firsts, low, layers)
    return place, low, layers


def _seems_dual(xyz: Tensor, rings: Tensor) -> bool:
    """By a stretch of the sweep, since to find every repeat costs as much as the ground itself."""
    stretch = slice(len(xyz) // 2, len(xyz) // 2 + 4096)
    usable = rings[stretch] >= 0
    return bool(20 * ((_firsts(xyz[stretch]) == 0) & usable).sum() > usable.sum())


def _firsts(xyz: Tensor) -> Tensor:
    """(N,) int32: 0 for a point that repeats another, and 1 for the rest."""
    seen, firsts = _ints(xyz, 2 * len(xyz) + PROBES).zero_(), _ints(xyz, len(xyz))
    _launch("mark_firsts", len(xyz), xyz, seen, firsts)
    return firsts


def trace_ground(low: Tensor, layers: Tensor) -> Tensor:
    """(RINGS, SECTORS): the height of the ground in the middle of each cell."""
    cells = low.new_zeros((len(low), terrain.CELL_FIELDS))
    voters, base = low.new_zeros((2 * SECTORS, 3)), low.new_empty(SECTORS + 1)
    wetness = _ints(low, 2).zero_()
    paths = low.new_zeros((SECTORS, terrain.STOPS, terrain.PATH_FIELDS))
    profiles = low.new_empty((RINGS, SECTORS, terrain.PROFILE_FIELDS))
    trust, surface = low.new_zeros((2, RINGS, SECTORS))
    _launch("cell_levels", len(low), low, layers, cells)
    _launch("find_runs", SECTORS, low, cells, voters, wetness)
    _launch("fit_base", 1, voters, base)
    _launch("trace_sectors", SECTORS, cells, base, wetness, paths, profiles)
    _launch("heed_feet", SECTORS, low, layers, cells, base, wetness, profiles)
    _launch("blend_rings", RINGS, profiles, base, trust, surface)
    return surface


def point_heights(xyz: Tensor, place: Tensor, surface: Tensor) -> Tensor:
    """Each point's height above `surface`, or NaN for a missing return."""
    heights = xyz.new_empty(len(xyz))
    _launch("point_heights", len(xyz), xyz, place, surface, heights)
    return heights


def stack_columns(xyz: Tensor, heights: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's node (or GROUND, UNUSABLE), and the column masks."""
    nodes, masks = _ints(xyz, len(xyz)), _ints(xyz, COLUMNS * COLUMNS).zero_()
    _launch("mark_columns", len(xyz), xyz, heights, masks, nodes)
    _launch("settle_feet", len(xyz), masks, nodes)
    return nodes, masks


class Components(NamedTuple):
    """The tables have room for the most clusters that could form. Spare rows are empty."""

    clusters: Tensor  # (N,) each point's row in the tables, or -1
    counts: Tensor
    extents: Tensor  # along x, y and z
    roots: Tensor  # each cluster's lowest node: the rows' own order differs from run to run


def connected_clusters(xyz: Tensor, nodes: Tensor, masks: Tensor) -> Components:
    """A speck of fewer than MIN_POINTS joins a cluster close by, if there is one."""
    count, room = len(xyz), len(xyz) // MIN_POINTS + 1
    parents, sizes = _ints(xyz, 2, 2 * len(masks)).zero_()
    numbers, clusters = torch.empty_like(sizes), _ints(xyz, count)
    members, roots, total = _ints(xyz, 3, room).zero_()
    bounds = xyz.new_full((room, 6), torch.inf)
    _launch("link_columns", len(masks), masks, parents)
    seen = _ints(xyz, 2 * count + PROBES).zero_()
    _launch("number_clusters", count, xyz, nodes, parents, seen, sizes, numbers, roots, total)
    _launch(
        "label_points", count, xyz, nodes, masks, parents, sizes, numbers, clusters, members, bounds
    )
    return Components(clusters, members, -bounds[:, 3:] - bounds[:, :3], roots)


def group_points(clusters: Tensor, objects: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's object, `objects[cluster]` or -1, and the points' indices listed by object.

    Object i owns the list from starts[i] up to starts[i + 1], in the order of the sweep.
    """
    if on_gpu(clusters):  # threads that race for places would lose that order
        point_object = torch.where(clusters < 0, -1, objects[clusters])
        keys = torch.where(point_object < 0, len(starts), point_object)
        return point_object, keys.argsort(stable=True).int()
    point_object, members = torch.empty_like(clusters), torch.empty_like(clusters)
    _launch("group_points", len(clusters), clusters, objects, starts.clone(), point_object, members)
    return point_object, members


def farthest_points(
    xyz: Tensor, members: Tensor, starts: Tensor, size: int
) -> tuple[Tensor, Tensor]:
    """For each object, `size` indices into xyz in farthest-point order, and how many differ.

    An object with too few distinct points repeats them in the same order.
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
