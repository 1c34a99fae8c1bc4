"""The object-sized clusters of what stands on the ground."""

import logging
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.compute import kernels
from pointsec_ros.scene.ground import Ground

MAX_LENGTH = 25.0  # metres: a longer cluster is background
MAX_OBJECTS = 4096


@dataclass(frozen=True)
class Clusters:
    point_object: Tensor  # (N,) each point's object, or -1
    members: Tensor  # indices of points; object i owns members[starts[i]:starts[i + 1]]
    starts: Tensor
    chances: Tensor | None = None  # (B, classes), where a segmenter made them

    def __len__(self) -> int:
        return len(self.starts) - 1


class Groups(NamedTuple):
    """Sets of points that may become objects."""

    point_group: Tensor  # (N,) int32: each point's group, or -1
    counts: Tensor  # of each group's points
    kept: Tensor  # the groups that are objects, in their order

    def over(self, rest: "Groups") -> "Groups":
        """These first, and then groups that share no point with them."""
        first = len(self.counts)
        shifted = torch.where(rest.point_group < 0, self.point_group, rest.point_group + first)
        kept = torch.cat([self.kept, rest.kept + first])
        return Groups(shifted, torch.cat([self.counts, rest.counts]), kept)


def find_clusters(xyz: Tensor, ground: Ground) -> Clusters:
    """By distance alone."""
    return list_members(connected_groups(xyz, ground))


def connected_groups(xyz: Tensor, ground: Ground) -> Groups:
    clusters, counts, extents, roots = kernels.connected_clusters(xyz, ground.nodes, ground.masks)
    kept = ((counts > 0) & (extents.norm(dim=1) <= MAX_LENGTH)).nonzero()[:, 0]
    return Groups(clusters, counts, kept[roots[kept].argsort()])


def list_members(groups: Groups) -> Clusters:
    clusters, counts, kept = groups
    if len(kept) > MAX_OBJECTS:
        logging.getLogger(__name__).warning(
            "over the limit of %d objects: the smallest get no class", MAX_OBJECTS
        )
        kept = kept[counts[kept].topk(MAX_OBJECTS).indices]
    objects = torch.full_like(counts, -1)
    objects[kept] = torch.arange(len(kept), dtype=torch.int32, device=counts.device)
    starts = functional.pad(counts[kept].cumsum(0, dtype=torch.int32), (1, 0))
    return Clusters(*kernels.group_points(clusters, objects, starts), starts)


def as_one_object(xyz: Tensor) -> tuple[Ground, Clusters]:
    """A cloud that is a single shape, and has no ground."""
    usable = kernels.cell_extremes(xyz)[0][:, 0] >= 0
    members = usable.nonzero()[:, 0].int()
    starts = members.new_tensor([0, len(members)] if len(members) else [0])
    ground = Ground(torch.full_like(xyz[:, 0], torch.nan), usable.int(), members[:0])
    return ground, Clusters(usable.int() - 1, members, starts)
