"""A ground surface that follows slopes, found with no knowledge of the sensor or its height."""

from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from pointsec_ros.compute import kernels
from pointsec_ros.compute.kernels.cpu.grid import CELL, GRID, GROUND, HALF
from pointsec_ros.compute.tuning import Step

FLAT, FLAT_SLOPE = 0.1, 0.15  # a flat cell's relief, in metres and for each metre of its width
NEIGHBOUR_SLOPE = 0.3
MIN_LEVEL_NEIGHBOURS = 3  # of eight
PIT_DEPTH = 1.5  # wet roads and car doors mirror points to below the ground
MAX_SLOPE = 0.15  # beyond the lean of the whole sweep
MAX_STEP = 0.25


@dataclass(frozen=True)
class Ground:
    heights: Tensor  # (N,) metres above the surface
    nodes: Tensor  # (N,) and
    masks: Tensor  # what stands on the ground, as `kernels.stack_columns` gives it

    @property
    def is_ground(self) -> Tensor:
        return self.nodes == GROUND


@cache
def _cell_geometry(device: torch.device) -> tuple[Tensor, Tensor]:
    """The width of each cell, and its x and y, in metres."""
    steps = torch.arange(GRID, device=device) + 0.5 - HALF
    offsets = torch.stack(torch.meshgrid(steps, steps, indexing="ij"))
    width = CELL / (1 - offsets.norm(dim=0) / HALF).clamp_min(0.05)
    return width, offsets * width


def fit_surface(low: Tensor, high: Tensor) -> tuple[Tensor]:
    """Pick the cells that are surely ground, then spread their heights over the rest."""
    width, position = _cell_geometry(low.device)
    relief = high - low
    sure = (relief >= 0) & (relief < FLAT + FLAT_SLOPE * width) & _has_level_neighbours(low, width)
    low = torch.where(sure, low, 0)
    lean = _lean(low, sure, position)
    low -= lean
    sure &= low > _local_mean(low, sure) - PIT_DEPTH
    sure &= low < _lower_envelope(torch.where(sure, low, torch.inf), position) + MAX_STEP
    return (_spread(low + 0.3 * relief.clamp_min(0), sure) + lean,)


def find_ground(xyz: Tensor, fit: Step = fit_surface) -> Ground:
    place, low, high = kernels.cell_extremes(xyz)
    return Ground(*kernels.stack_columns(xyz, place, *fit(low, high)))


def _has_level_neighbours(low: Tensor, width: Tensor) -> Tensor:
    padded = functional.pad(low, (1, 1, 1, 1), value=kernels.NO_RETURN)
    limit, level = NEIGHBOUR_SLOPE * width, torch.zeros_like(low)
    for row in range(3):
        for column in range(3):
            level += (padded[row : row + GRID, column : column + GRID] - low).abs_().lt_(limit)
    return level > MIN_LEVEL_NEIGHBOURS  # a cell is level with itself


def _lean(low: Tensor, sure: Tensor, position: Tensor) -> Tensor:
    """The plane of a tilted mount or a hill. Roofs lean as the road does, so they may vote too."""
    plane = torch.zeros_like(low)
    for axis, along in enumerate(position):
        rise, run = low.diff(dim=axis), along.diff(dim=axis)
        pairs = sure.narrow(axis, 0, GRID - 1) & sure.narrow(axis, 1, GRID - 1)
        pairs &= rise.abs() < NEIGHBOUR_SLOPE * run
        plane += along * ((rise * pairs).sum() / (run * pairs).sum().clamp_min(10))
    return plane


def _weighted(values: Tensor, known: Tensor) -> Tensor:
    weights = known.float()
    return torch.stack([values * weights, weights])[None]


def _local_mean(values: Tensor, known: Tensor) -> Tensor:
    coarse = functional.avg_pool2d(functional.avg_pool2d(_weighted(values, known), 4), 5, 1, 2)
    mean = coarse[:, :1] / coarse[:, 1:].clamp_min(1e-6)
    return functional.interpolate(mean, scale_factor=4.0)[0, 0]


def _lower_envelope(low: Tensor, position: Tensor) -> Tensor:
    """The highest surface under all of `low` that is nowhere steeper than MAX_SLOPE."""
    for axis, along in enumerate(position):
        climb = MAX_SLOPE * along
        forward = (low - climb).cummin(axis).values + climb
        backward = (low + climb).flip(axis).cummin(axis).values.flip(axis) - climb
        low = torch.minimum(forward, backward)
    return low


def _spread(values: Tensor, known: Tensor) -> Tensor:
    """Fill the unknown cells from ever coarser averages of the known ones."""
    pyramid = [_weighted(values, known)]
    while pyramid[-1].shape[-1] > 3:
        pyramid.append(functional.avg_pool2d(pyramid[-1], 2))
    total, weight = pyramid[-1].sum((2, 3), keepdim=True).split(1, dim=1)
    # With no ground in sight, all that is seen stands far above it.
    filled = torch.where(weight > 0, total / weight, -1e3)
    for level in reversed(pyramid):
        coarse = functional.interpolate(filled, size=level.shape[-2:], mode="bilinear")
        filled = (level[:, :1] + 0.02 * coarse) / (level[:, 1:] + 0.02)
    return filled[0, 0]
