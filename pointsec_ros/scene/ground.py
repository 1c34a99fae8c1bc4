"""A ground surface that follows slopes, found with no knowledge of the sensor or its height."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from pointsec_ros.compute.kernels import terrain
from pointsec_ros.compute.kernels.cpu.grid import GROUND


@dataclass(frozen=True)
class Ground:
    heights: Tensor  # (N,) metres above the surface
    nodes: Tensor  # (N,) and
    masks: Tensor  # what stands on the ground, as `terrain.stack_columns` gives it
    repeats: Tensor = field(default_factory=torch.BoolTensor)  # (N,) the seconds of dual returns

    @property
    def is_ground(self) -> Tensor:
        return self.nodes == GROUND


def find_ground(xyz: Tensor) -> Ground:
    """Returns that are mirrored to beneath the surface count as ground, and so join no object."""
    xyz = xyz.contiguous()
    place, low = terrain.place_points(xyz)
    repeats = terrain.find_repeats(xyz, place)
    surface = terrain.trace_ground(low, terrain.count_layers(xyz, place, repeats, low))
    heights = terrain.point_heights(xyz, place, surface)
    return Ground(heights, *terrain.stack_columns(xyz, heights), repeats)
