"""A ground surface that follows slopes, found with no knowledge of the sensor or its height."""

from dataclasses import dataclass

from torch import Tensor

from pointsec_ros.compute import kernels
from pointsec_ros.compute.kernels.cpu.grid import GROUND


@dataclass(frozen=True)
class Ground:
    heights: Tensor  # (N,) metres above the surface
    nodes: Tensor  # (N,) and
    masks: Tensor  # what stands on the ground, as `kernels.stack_columns` gives it

    @property
    def is_ground(self) -> Tensor:
        return self.nodes == GROUND


def find_ground(xyz: Tensor) -> Ground:
    """Returns that are mirrored to beneath the surface count as ground, and so join no object."""
    place, low, layers = kernels.cell_extremes(xyz)
    heights = kernels.point_heights(xyz, place, kernels.trace_ground(low, layers))
    return Ground(heights, *kernels.stack_columns(xyz, heights))
