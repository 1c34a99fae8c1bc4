"""Which track each object of a sweep belongs to."""

import math

import numpy as np
from numba import njit

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.scene.tracking.filters import Rows, centre_variance
from pointsec_ros.scene.tracking.sightings import Places, Sightings

_GATE = 3.5  # standard deviations
_CANDIDATES = 3  # objects for each track
_OTHER_CLASS_COST, _OTHER_SIZE_COST, _COUNTED_BONUS = 2.0, 2.0, 1.0  # in log-likelihood
_CELL, _CELLS = 4.0, 1024  # metres, and along each side of the grid that objects are found in


def associate(tracks: Rows, seen: Sightings) -> Ints:
    """Each object's row among the tracks, or -1. The likeliest pairs are joined first."""
    cells = _cells(seen.places)
    order = cells.argsort()
    shape = len(tracks), _CANDIDATES
    costs, objects = np.full(shape, np.inf), np.full(shape, -1)
    _candidates(tracks, cells[order], order, seen.places, seen.radii, seen.classes, costs, objects)
    rows = np.full(len(order), -1)
    _join(costs.argsort(None), objects, rows, np.zeros(len(tracks), bool))
    return rows


@njit(cache=True)
def _cell(metres: float) -> int:
    return int(min(max(metres / _CELL + _CELLS / 2, 0.0), _CELLS - 1.0)) if metres == metres else 0


@njit(cache=True)
def _cells(places: Places) -> Ints:
    cells = np.empty(len(places), np.int64)
    for index, place in enumerate(places):
        cells[index] = _cell(place.real) * _CELLS + _cell(place.imag)
    return cells


@njit(cache=True)
def _candidates(
    tracks: Rows,
    cells: Ints,
    order: Ints,
    places: Places,
    radii: Floats,
    classes: Ints,
    costs: Floats,
    objects: Ints,
) -> None:
    """Fills each track's row of `costs` and `objects`. `cells` is sorted, by `order`."""
    for row, track in enumerate(tracks):
        x, y = track.place.real, track.place.imag
        widest = track.place_variance + centre_variance(2 * track.radius + 2, 0.0)
        reach = _GATE * math.sqrt(widest)
        for column in range(_cell(x - reach), _cell(x + reach) + 1):
            at = np.searchsorted(cells, column * _CELLS + _cell(y - reach))
            while at < len(cells) and cells[at] <= column * _CELLS + _cell(y + reach):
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


@njit(cache=True)
def keep_least(costs: Floats, items: Ints, cost: float, item: int) -> None:
    """Insert into a short sorted list, whose last entry drops out."""
    for rank in range(len(costs)):
        if cost < costs[rank]:
            costs[rank], cost = cost, costs[rank]
            items[rank], item = item, items[rank]


@njit(cache=True)
def _join(pairs: Ints, objects: Ints, rows: Ints, taken: Bools) -> None:
    for pair in pairs:
        row, index = pair // _CANDIDATES, objects[pair // _CANDIDATES, pair % _CANDIDATES]
        if index >= 0 and rows[index] < 0 and not taken[row]:
            rows[index], taken[row] = row, True
