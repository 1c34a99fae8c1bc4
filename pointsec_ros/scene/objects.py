"""Objects as the networks take them: equal-sized samples, each in a frame of its own."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pointsec_ros import kernels
from pointsec_ros.scene.clusters import Clusters
from pointsec_ros.scene.ground import Ground


@dataclass(frozen=True)
class Objects:
    """A batch. An object with fewer than N distinct points repeats them in the same order."""

    points: Tensor  # (B, N, 3) in farthest-point order, so that any prefix covers the object
    distinct: Tensor  # (B,) int32
    clearance: Tensor  # (B,) metres from the ground to the lowest point; NaN where not known

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: slice | Tensor) -> "Objects":
        return Objects(self.points[rows], self.distinct[rows], self.clearance[rows])


def sample_clusters(xyz: Tensor, ground: Ground, clusters: Clusters, size: int) -> Objects:
    chosen, distinct = kernels.farthest_points(xyz, clusters.members, clusters.starts, size)
    rows = chosen.flatten()
    points = xyz.index_select(0, rows).view(-1, size, 3)
    clearance = ground.heights.index_select(0, rows).view(-1, size).amin(1)
    return Objects(points, distinct, clearance)


def sample_cutouts(xyz: Tensor, starts: Tensor, size: int) -> Objects:
    """Objects that come without a scene: object i is xyz[starts[i]:starts[i + 1]]."""
    members = torch.arange(len(xyz), dtype=torch.int32, device=xyz.device)
    chosen, distinct = kernels.farthest_points(xyz, members, starts.int(), size)
    points = xyz.index_select(0, chosen.flatten()).view(-1, size, 3)
    return Objects(points, distinct, xyz.new_full((len(points),), torch.nan))


def sample_batch(points: Tensor, size: int) -> Objects:
    """As `sample_cutouts`, for (B, N, 3)."""
    starts = torch.arange(len(points) + 1, device=points.device) * points.shape[1]
    return sample_cutouts(points.flatten(0, 1), starts, size)


def repeat_distinct(values: Tensor, distinct: Tensor) -> Tensor:
    """Make (B, N, 3) values repeat as the points of `Objects` do."""
    slots = torch.arange(values.shape[1], device=values.device) % distinct[:, None]
    return values.gather(1, slots[..., None].expand_as(values))


def bounding_balls(points: Tensor) -> tuple[Tensor, Tensor]:
    """The mean (B, 1, 3) of each object, and the radius (B, 1, 1) around it."""
    centre = points.mean(1, keepdim=True)
    radius = (points - centre).norm(dim=2, keepdim=True).amax(1, keepdim=True)
    return centre, radius.clamp_min(1e-6)


def align_upright(points: Tensor) -> Tensor:
    """Turn each centred object about z until it is longest along x, and stand it on z = 0."""
    x, y, z = points.unbind(2)
    yaw = 0.5 * torch.atan2(2 * (x * y).sum(1, keepdim=True), (x * x - y * y).sum(1, keepdim=True))
    cos, sin = yaw.cos(), yaw.sin()
    return torch.stack([cos * x + sin * y, cos * y - sin * x, z - z.amin(1, keepdim=True)], 2)
