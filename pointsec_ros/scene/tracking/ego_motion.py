"""How the world moved past the sensor between two sweeps, from the objects in both."""

import cmath
import math
from typing import NamedTuple

import numpy as np
from numba import njit

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.scene.tracking.association import keep_least
from pointsec_ros.scene.tracking.sightings import Places

LANDMARKS = 24
_CANDIDATES = 4  # objects of the new sweep that each landmark may be
_LIKENESS = 0.3  # metres by which an object's height and radius vary between sweeps
_MOST_UNLIKE = 3.0  # in units of what is expected
_RIGID = 0.3  # metres by which the distance between two landmarks may seem to change
_LEAST_AGREEING = 4


class Motion(NamedTuple):
    """Takes a fixed place from the last sweep's frame to the next one's."""

    angle: float = 0.0
    shift: complex = 0j

    @property
    def turn(self) -> complex:
        return cmath.exp(1j * self.angle)

    def __call__(self, places: Places) -> Places:
        return places * self.turn + self.shift

    def scaled(self, factor: float) -> "Motion":
        return Motion(self.angle * factor, self.shift * factor)


class Landmarks(NamedTuple):
    places: Places
    heights: Floats
    radii: Floats


def find_motion(before: Landmarks, after: Landmarks, guess: Motion, doubt: float) -> Motion | None:
    """The motion on which most landmarks agree, each within about `doubt` metres of the guess.

    Two true matches keep their distance from each other, so the true ones form a clique.
    """
    shape = len(before.places), _CANDIDATES
    unlikeness, matches = np.full(shape, _MOST_UNLIKE), np.full(shape, -1)
    _candidates(before._replace(places=guess(before.places)), after, doubt, unlikeness, matches)
    found = matches >= 0
    old, new = before.places[found.nonzero()[0]], after.places[matches[found]]
    if len(old) < _LEAST_AGREEING:
        return None
    links = _links(old, new)
    shared = (links @ links) * links  # for each pair, the matches that agree with both
    support = shared[(shared.sum(1) / (_MOST_UNLIKE + unlikeness[found])).argmax()]
    agreeing = support > 0.7 * support.max()
    for tolerance in (2 * _RIGID, _RIGID):
        agreeing = np.abs(Motion(*_fit(old, new, agreeing))(old) - new) < tolerance
    enough = support.any() and np.count_nonzero(agreeing) >= _LEAST_AGREEING
    return Motion(*_fit(old, new, agreeing)) if enough else None


@njit(cache=True)
def _candidates(
    before: Landmarks, after: Landmarks, doubt: float, unlikeness: Floats, matches: Ints
) -> None:
    for row in range(len(before.places)):
        for index in range(len(after.places)):
            offset = (after.places[index] - before.places[row]) / doubt
            rise = (after.heights[index] - before.heights[row]) / _LIKENESS
            growth = (after.radii[index] - before.radii[row]) / _LIKENESS
            squares = offset.real**2 + offset.imag**2 + rise**2 + growth**2
            if squares < _MOST_UNLIKE**2:
                keep_least(unlikeness[row], matches[row], math.sqrt(squares), index)


@njit(cache=True)
def _links(old: Places, new: Places) -> Floats:
    """1 for each pair of matches that lie as far apart in both sweeps."""
    links = np.empty((len(old), len(old)), np.float32)
    for one in range(len(old)):
        for other in range(one + 1):
            was, now = abs(old[one] - old[other]), abs(new[one] - new[other])
            links[one, other] = links[other, one] = abs(was - now) < _RIGID and min(was, now) > 0
    return links


@njit(cache=True)
def _fit(old: Places, new: Places, chosen: Bools) -> tuple[float, complex]:
    """A `Motion`'s angle and shift, by least squares."""
    count, old_sum, new_sum, products = 1e-12, 0j, 0j, 0j
    for index in range(len(old)):
        if chosen[index]:
            count, old_sum, new_sum = count + 1, old_sum + old[index], new_sum + new[index]
            products += old[index].conjugate() * new[index]
    angle = cmath.phase(products - old_sum.conjugate() * new_sum / count)
    return angle, (new_sum - old_sum * cmath.exp(1j * angle)) / count
