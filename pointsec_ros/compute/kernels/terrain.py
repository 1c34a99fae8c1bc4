"""From a sweep's points to the surface of the ground, and to what stands on it."""

import torch
from torch import Tensor

from pointsec_ros.compute import kernels
from pointsec_ros.compute.kernels import _ints, _launch, _zeros
from pointsec_ros.compute.kernels.cpu.grid import COLUMNS, PROBES
from pointsec_ros.compute.kernels.cpu.terrain import (
    CELL_FIELDS,
    LAYERS,
    PROFILE_FIELDS,
    RINGS,
    SECTORS,
)

_SIEVE = 31  # leaves the sectors ahead, behind and to each side
_TELLING_POINTS = 100


def place_points(xyz: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's place (ring, sector), and each cell's lowest height.

    Missing returns, whether not finite or all zero, get a negative ring and count nowhere.
    """
    place, low = xyz.new_empty((len(xyz), 2)), xyz.new_full((SECTORS * RINGS,), torch.inf)
    _launch("cell_lows", len(xyz), xyz, place, low)
    return place, low


def find_repeats(xyz: Tensor, place: Tensor) -> Tensor:
    """(N,) bool: the points that repeat another, as a dual return does.

    To find them all costs a CPU half as much as the ground itself, so it first asks a few sectors
    whether the sweep has any.
    """

    def marked(sieve: int, slots: int) -> tuple[Tensor, Tensor]:
        repeats, tally = xyz.new_zeros(len(xyz), dtype=torch.bool), _zeros(xyz, 2)
        seen = _zeros(xyz, slots + PROBES)
        _launch("mark_repeats", len(xyz), xyz, place, sieve, slots, seen, repeats, tally)
        return repeats, tally

    if not kernels.on_gpu(xyz):
        repeats, tally = marked(_SIEVE, len(xyz) // 2)
        firsts, seconds = tally.tolist()
        if firsts >= _TELLING_POINTS and not seconds:
            return repeats
    return marked(0, 4 * len(xyz))[0]


def count_layers(xyz: Tensor, place: Tensor, repeats: Tensor, low: Tensor) -> Tensor:
    """Each cell's distinct points, by layer."""
    layers = _zeros(xyz, len(low), LAYERS)
    _launch("cell_layers", len(xyz), xyz, place, repeats, low, layers)
    return layers


def trace_ground(low: Tensor, layers: Tensor) -> Tensor:
    """(RINGS, SECTORS): the height of the ground in the middle of each cell."""
    cells, wetness = low.new_zeros((len(low), CELL_FIELDS)), _zeros(low, 2)
    voters, base = low.new_zeros((2 * SECTORS, 3)), low.new_empty(SECTORS + 1)
    profiles = low.new_empty((PROFILE_FIELDS, SECTORS, RINGS))
    surface = low.new_empty((RINGS, SECTORS))
    _launch("cell_levels", len(low), low, layers, cells)
    _launch("find_runs", SECTORS, low, cells, voters, wetness)
    _launch("fit_base", 1, voters, base)
    _launch("trace_sectors", SECTORS, cells, base, wetness, profiles)
    _launch("heed_feet", SECTORS, low, layers, cells, base, wetness, profiles)
    _launch("blend_rings", RINGS, profiles, base, surface)
    return surface


def point_heights(xyz: Tensor, place: Tensor, surface: Tensor) -> Tensor:
    """Each point's height above `surface`, or NaN for a missing return."""
    heights = xyz.new_empty(len(xyz))
    _launch("point_heights", len(xyz), xyz, place, surface, heights)
    return heights


def stack_columns(xyz: Tensor, heights: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's node (or GROUND, UNUSABLE), and the column masks."""
    nodes, masks = _ints(xyz, len(xyz)), _zeros(xyz, COLUMNS * COLUMNS)
    _launch("mark_columns", len(xyz), xyz, heights, masks, nodes)
    _launch("settle_feet", len(xyz), masks, nodes)
    return nodes, masks
