"""Sets of points that may become objects, and the lists of their points."""

from typing import NamedTuple

import torch
from torch import Tensor

from pointsec_ros.compute import kernels
from pointsec_ros.compute.kernels import _ints, _launch, _zeros
from pointsec_ros.compute.kernels.cpu.grid import MIN_POINTS


class Groups(NamedTuple):
    """Kernels fill these tables, which have room for the most groups that could form."""

    point_group: Tensor  # (N,) each point's row in the tables, or -1
    counts: Tensor  # of each group's points
    roots: Tensor  # a cluster's lowest node: the rows' own order differs from run to run
    bounds: Tensor  # a cluster's least x, y and z, and its least -x, -y and -z
    voted: int  # the first rows are kept for groups that are no clusters

    @classmethod
    def none(cls, xyz: Tensor, voted: int = 0) -> "Groups":
        rows = voted + len(xyz) // MIN_POINTS + 1
        point_group = xyz.new_full((len(xyz),), -1, dtype=torch.int32)
        return cls(point_group, _zeros(xyz, rows), _zeros(xyz, rows), xyz.new_zeros(rows, 6), voted)


class Keys(NamedTuple):
    """A list to which a kernel appends rows, each in the low half of the key that orders it."""

    keys: Tensor
    total: Tensor

    @classmethod
    def none(cls, like: Tensor, most: int) -> "Keys":
        return cls(like.new_empty(most, dtype=torch.int64), _zeros(like, 1))

    def rows(self, room: int) -> Tensor:
        """(room,) in the order of their keys. Spare ones are 0."""
        if not kernels.on_gpu(self.keys):
            self.keys.numpy()[: int(self.total)].sort()
        rows = _ints(self.keys, room)
        _launch("order_keys", room, *self, rows)
        return rows


def add_clusters(
    groups: Groups, xyz: Tensor, nodes: Tensor, masks: Tensor, repeats: Tensor
) -> None:
    """Of the points that are in no group yet. A speck joins a cluster close by, if there is one."""
    point_group, counts, roots, bounds, voted = groups
    forest, numbers = _ints(xyz, 2, 2 * len(masks)), _ints(xyz, 2 * len(masks))
    parents, sizes = (forest.zero_() if kernels.on_gpu(xyz) else forest).unbind()
    trees, total = (parents, sizes, numbers), counts.new_full((1,), voted)
    _launch("link_columns", len(masks), masks, parents, sizes)
    _launch("number_clusters", len(xyz), nodes, repeats, point_group, *trees, roots, bounds, total)
    _launch(
        "label_points",
        len(xyz),
        xyz.contiguous(),
        nodes,
        masks,
        *trees,
        point_group,
        counts,
        bounds,
    )


def object_sized(groups: Groups) -> Keys:
    """The groups that have points and are not too long: the voted first, and then the clusters."""
    kept = Keys.none(groups.counts, len(groups.counts))
    _launch("keep_groups", len(groups.counts), groups.counts, groups.roots, groups.bounds, *kept)
    return kept


def list_points(groups: Groups, kept: Tensor, total: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Of the first `total` groups of `kept`: each point's object or -1, `members` and `starts`.

    Object i owns the members from starts[i] up to starts[i + 1], in the order of the sweep.
    """
    point_group, counts = groups.point_group, groups.counts
    objects, starts = counts.new_full((len(counts) + 1,), -1), _zeros(counts, len(kept) + 1)
    _launch("place_objects", len(kept), kept, total, counts, objects, starts)
    if kernels.on_gpu(counts):  # threads that race for places would lose that order
        point_object = objects[point_group]
        keys = point_object.short() & 0x7FFF  # the points of no object go last
        return point_object, keys.argsort(stable=True).int(), starts
    point_object, members = torch.empty_like(point_group), torch.empty_like(point_group)
    _launch(
        "group_points", len(members), point_group, objects, starts.clone(), point_object, members
    )
    return point_object, members, starts
