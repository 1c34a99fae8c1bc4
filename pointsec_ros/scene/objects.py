"""Objects as the networks take them: equal-sized samples, each in a frame of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.compute import kernels
from pointsec_ros.scene.axes import along_and_across, main_axis
from pointsec_ros.scene.clusters import Clusters
from pointsec_ros.scene.ground import Ground


@dataclass(frozen=True)
class Findings:
    """What the sweep's scan lines say of each object."""

    off_lines: Tensor  # (B,) bool: its points have left the lines
    rough: Tensor  # (B,) bool: its ranges jump along the lines, as those of foliage also do
    scatter: Tensor  # (B,) metres: the mean change of range from a point to a neighbour
    sensor_height: float = 0  # above the origin

    def __getitem__(self, rows: slice | Tensor) -> "Findings":
        return Findings(
            self.off_lines[rows], self.rough[rows], self.scatter[rows], self.sensor_height
        )


@dataclass(frozen=True)
class Objects:
    """A batch. An object with fewer than N distinct points repeats them in the same order."""

    points: Tensor  # (B, N, 3) in farthest-point order, so that any prefix covers the object
    distinct: Tensor  # (B,) int32
    # (B, 3) x and y of the object from the sensor, and its lowest point's height above the ground.
    # NaN for an object that comes without its scene.
    context: Tensor
    findings: Findings | None = None  # None where there are no scan lines to go by

    @classmethod
    def without_scene(cls, points: Tensor, distinct: Tensor) -> "Objects":
        return cls(points, distinct, points.new_full((len(points), 3), torch.nan))

    @classmethod
    def join(cls, batches: Sequence["Objects"]) -> "Objects":
        """Findings are left behind, since each sweep has its own."""
        return cls(
            torch.cat([batch.points for batch in batches]),
            torch.cat([batch.distinct for batch in batches]),
            torch.cat([batch.context for batch in batches]),
        )

    def with_points(self, points: Tensor) -> "Objects":
        return replace(self, points=points)

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: slice | Tensor) -> "Objects":
        findings = self.findings and self.findings[rows]
        return Objects(self.points[rows], self.distinct[rows], self.context[rows], findings)


def sample_clusters(xyz: Tensor, ground: Ground, clusters: Clusters, size: int) -> Objects:
    chosen, distinct = kernels.farthest_points(xyz, clusters.members, clusters.starts, size)
    rows = chosen.flatten()
    points = xyz.index_select(0, rows).view(-1, size, 3)
    clearance = ground.heights.index_select(0, rows).view(-1, size).amin(1, keepdim=True)
    return Objects(points, distinct, torch.cat([points[:, 0, :2], clearance], 1))


def members_of(clusters: Clusters, chosen: Tensor) -> tuple[Tensor, Tensor]:
    """The rows of the objects that `chosen` (B,) marks, and where each object starts among them."""
    counts = clusters.starts.diff()
    rows = clusters.members[: clusters.starts[-1]][chosen.repeat_interleave(counts)]
    return rows, functional.pad(counts[chosen].cumsum(0, dtype=torch.int32), (1, 0))


def sample_batch(points: Tensor, size: int) -> Objects:
    """Objects (B, N, 3) that come without a scene."""
    chosen, distinct = kernels.farthest_rows(points, size)
    sampled = points.flatten(0, 1).index_select(0, chosen.flatten()).view(len(points), size, 3)
    return Objects.without_scene(sampled, distinct)


def bounding_balls(points: Tensor) -> tuple[Tensor, Tensor]:
    """The mean (B, 1, 3) of each object, and the radius (B, 1, 1) around it."""
    across = points.mT.contiguous()  # Torch is slow along rows of three
    centre = across.mean(2, keepdim=True)
    squared = (across - centre).square().sum(1, keepdim=True).amax(2, keepdim=True)
    return centre.view(-1, 1, 3), squared.clamp_min(1e-12).sqrt()


def in_unit_ball(points: Tensor) -> Tensor:
    centre, radius = bounding_balls(points)
    return (points - centre) / radius


def align_upright(points: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
    """Turn each centred object about z until it is longest along x, and stand it on z = 0.

    Also gives the direction (B, 2) in which the sensor then looks at it, or zeros.
    """
    x, y, z = points.unbind(2)
    yaw = main_axis(x, y)
    bearing = torch.atan2(context[:, 1:2], context[:, :1]).nan_to_num(0) - yaw
    sight = torch.cat([bearing.cos(), bearing.sin()], 1) * context[:, :1].isfinite()
    flat = torch.stack(along_and_across(x, y, yaw), 2)
    flat = torch.where(sight[:, None] < 0, -flat, flat)  # mirrored to be seen from one quadrant
    return torch.cat([flat, (z - z.amin(1, keepdim=True))[..., None]], 2), sight.abs()
