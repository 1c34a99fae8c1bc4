"""Which track each object of a sweep belongs to."""

import math

import numpy as np
from numba import njit

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.scene.tracking.filters import Rows, centre_variance
from pointsec_ros.scene.tracking.sightings import Places

_GATE = 3.5  # standard deviations
_CANDIDATES = 3  # objects for each track
_OTHER_CLASS_COST, _OTHER_SIZE_COST, _COUNTED_BONUS = 2.0, 2.0, 1.0  # in log-likelihood
_CELL, _CELLS = 4.0, 1024  # metres, and along each side of the grid that objects are found in


@njit
def associate(tracks: Rows, places: Places, radii: Floats, classes: Ints) -> Ints:
    """Each object's row among the tracks, or -1. The likeliest pairs are joined first."""
    cells = np.empty(len(places))
    for index, place in enumerate(places):
        cells[index] = _cell(place.real) * _CELLS + _cell(place.imag)
    shape = len(tracks), _CANDIDATES
    costs, objects = np.full(shape, np.inf), np.full(shape, -1)
    _candidates(tracks, cells, ranking(cells), places, radii, classes, costs, objects)
    rows, taken = np.full(len(places), -1), np.full(len(tracks), 0)
    for pair in ranking(costs.reshape(-1)):
        row, index = pair // _CANDIDATES, objects[pair // _CANDIDATES, pair % _CANDIDATES]
        if index >= 0 and rows[index] < 0 and not taken[row]:
            rows[index], taken[row] = row, 1
    return rows


@njit
def ranking(values: Floats) -> Ints:
    """The order of the finite ones, as float32. A radix sort is linear, and compiles quickly."""
    order, spare, size = np.full(len(values), 0), np.full(len(values), 0), 0
    keys = np.full(len(values), 0)
    for index, value in enumerate(values):
        bits = np.float32(value).view(np.int32)
        keys[index] = bits ^ (bits >> 31 | 1 << 31)  # rises with the value
        order[size], size = index, size + (value < np.inf)
    for shift in range(0, 32, 8):
        starts = np.full(257, 0)
        for index in order[:size]:
            starts[(keys[index] >> shift & 255) + 1] += 1
        for digit in range(256):
            starts[digit + 1] += starts[digit]
        for index in order[:size]:
            digit = keys[index] >> shift & 255
            spare[starts[digit]] = index
            starts[digit] += 1
        order, spare = spare, order
    return order[:size]


@njit
def _cell(metres: float) -> int:
    return int(min(max(metres / _CELL + _CELLS / 2, 0.0), _CELLS - 1.0)) if metres == metres else 0


@njit
def _first_in(cell: int, cells: Floats, order: Ints) -> int:
    low, high = 0, len(order)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if cells[order[middle]] < cell else (low, middle)
    return low


@njit
def _candidates(
    tracks: Rows,
    cells: Floats,
    order: Ints,
    places: Places,
    radii: Floats,
    classes: Ints,
    costs: Floats,
    objects: Ints,
) -> None:
    """Fills each track's row of `costs` and `objects`. `order` sorts the objects by their cells."""
    for row, track in enumerate(tracks):
        x, y = track.place.real, track.place.imag
        widest = track.place_variance + centre_variance(2 * track.radius + 2, 0.0)
        reach = _GATE * math.sqrt(widest)
        for column in range(_cell(x - reach), _cell(x + reach) + 1):
            at = _first_in(column * _CELLS + _cell(y - reach), cells, order)
            while at < len(cells) and cells[order[at]] <= column * _CELLS + _cell(y + reach):
                index, at = order[at], at + 1
                variance = track.place_variance + centre_variance(radii[index], track.radius)
                offset = places[index] - track.place
                deviation = (offset.real**2 + offset.imag**2) / variance
                if deviation < _GATE**2:
                    growth = math.log((radii[index] + 0.3) / (track.radius + 0.3))
                    cost = deviation / 2 + math.log(variance) + _OTHER_SIZE_COST * abs(growth)
                    cost += _OTHER_CLASS_COST * (classes[index] != track.label)
                    cost += track.unseen - _COUNTED_BONUS * track.counted
                    keep_least(costs[row], objects[row], cost, index)


@njit
def keep_least(costs: Floats, items: Ints, cost: float, item: int) -> None:
    """Insert into a short sorted list, whose last entry drops out."""
    for rank in range(len(costs)):
        if cost < costs[rank]:
            costs[rank], cost = cost, costs[rank]
            items[rank], item = item, items[rank]
