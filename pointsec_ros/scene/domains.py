"""The two kinds of input that a bundle can be made for: road scenes and single shapes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.networks.bundle import Config
from pointsec_ros.scene.clusters import Clusters, as_one_object, find_clusters
from pointsec_ros.scene.ground import Ground, find_ground
from pointsec_ros.scene.mount import SAMPLE, Frame, Mount
from pointsec_ros.scene.objects import Objects, align_upright, bounding_balls


@dataclass(frozen=True)
class Placement:
    """Where normalised objects came from."""

    centres: Tensor  # (B, 1, 3)
    units: Tensor  # (B, 1, 1)

    def restore(self, points: Tensor) -> Tensor:
        return points * self.units + self.centres


@dataclass(frozen=True)
class View:
    """Normalised objects as the encoder looks at them."""

    points: Tensor  # (B, N, 3)
    inputs: Tensor  # (B, N, point_inputs)
    viewpoint: Tensor  # (B, viewpoint_inputs)


class RoadScenes:
    """Sweeps in metres. Objects stand upright on the ground, and their size counts."""

    point_inputs, viewpoint_inputs = 7, 3
    local_patches = True  # a large object is purified in compact pieces

    def frame(self, mount: Mount, cloud: Cloud) -> Frame | None:
        return mount.frame(cloud.some_points(SAMPLE), cloud.header.frame_id)

    def ground(self, xyz: Tensor) -> Ground:
        return find_ground(xyz)

    def clusters(self, xyz: Tensor, ground: Ground) -> Clusters:
        return find_clusters(xyz, ground)

    def normalise(self, objects: Objects) -> tuple[Objects, Placement]:
        centres = objects.points.mean(1, keepdim=True)
        placement = Placement(centres, torch.ones_like(centres[..., :1]))
        return objects.with_points(objects.points - centres), placement

    def view(self, objects: Objects) -> View:
        context = objects.context
        points, sight = align_upright(objects.points, context)
        distance = context[:, :2].norm(dim=1, keepdim=True).nan_to_num(0)
        viewpoint = torch.cat([sight, distance.log1p()], 1)
        heights = (points[..., 2:] + context[:, None, 2:]).clamp(0, 3).nan_to_num(0)
        inputs = [points, heights, viewpoint[:, None].expand(-1, points.shape[1], -1)]
        return View(points, torch.cat(inputs, 2), viewpoint)


class SingleShapes:
    """Each cloud is one shape at any scale. It has no ground, and is fitted into the unit ball."""

    point_inputs, viewpoint_inputs = 3, 0
    local_patches = False  # a large shape is purified as thinned copies of the whole

    def frame(self, _mount: Mount, _cloud: Cloud) -> Frame | None:
        return None

    def ground(self, xyz: Tensor) -> Ground:
        return as_one_object(xyz)[0]

    def clusters(self, xyz: Tensor, _ground: Ground) -> Clusters:
        return as_one_object(xyz)[1]

    def normalise(self, objects: Objects) -> tuple[Objects, Placement]:
        centres, radii = bounding_balls(objects.points)
        return objects.with_points((objects.points - centres) / radii), Placement(centres, radii)

    def view(self, objects: Objects) -> View:
        return View(objects.points, objects.points, objects.context[:, :0])


Domain = RoadScenes | SingleShapes


def domain_of(config: Config) -> Domain:
    return RoadScenes() if config.metric else SingleShapes()
