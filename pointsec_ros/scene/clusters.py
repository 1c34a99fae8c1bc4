"""The object-sized clusters of what stands on the ground."""

import logging
from dataclasses import dataclass

import torch
from torch import Tensor

from pointsec_ros.compute.kernels.groups import Groups, add_clusters, list_points, object_sized
from pointsec_ros.compute.kernels.terrain import place_points
from pointsec_ros.compute.rooms import room
from pointsec_ros.scene.ground import Ground

MAX_OBJECTS = 4096
_POINTS_AN_OBJECT = 128  # for a graph's room


@dataclass(frozen=True)
class Clusters:
    point_object: Tensor  # (N,) each point's object, or -1
    members: Tensor  # indices of points; object i owns members[starts[i]:starts[i + 1]]
    starts: Tensor
    chances: Tensor | None = None  # (B, classes), where a segmenter made them

    def __len__(self) -> int:
        return len(self.starts) - 1


def find_clusters(xyz: Tensor, ground: Ground, voted: Groups | None = None) -> Clusters:
    """The `voted` groups, if any, and then the clusters that the other points form by distance."""
    groups = voted or Groups.none(xyz)
    add_clusters(groups, xyz, ground.nodes, ground.masks, ground.repeats)
    found = object_sized(groups)
    kept = found.rows(room("objects", found.total, min(len(xyz) // _POINTS_AN_OBJECT, MAX_OBJECTS)))
    if len(kept) > MAX_OBJECTS:
        logging.getLogger(__name__).warning(
            "over the limit of %d objects: the smallest get no class", MAX_OBJECTS
        )
        kept = kept[groups.counts[kept].topk(MAX_OBJECTS).indices]
    return Clusters(*list_points(groups, kept, found.total))


def as_one_object(xyz: Tensor) -> tuple[Ground, Clusters]:
    """A cloud that is a single shape, and has no ground."""
    usable = place_points(xyz)[0][:, 0] >= 0
    members = usable.nonzero()[:, 0].int()
    starts = members.new_tensor([0, len(members)] if len(members) else [0])
    ground = Ground(torch.full_like(xyz[:, 0], torch.nan), usable.int(), members[:0])
    return ground, Clusters(usable.int() - 1, members, starts)
