"""How the world moved past the sensor between two sweeps, from the objects in both."""

import cmath
import math
from typing import Any

import numpy as np
from numba import njit

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.scene.tracking.association import keep_least
from pointsec_ros.scene.tracking.filters import Rows
from pointsec_ros.scene.tracking.sightings import Places

LANDMARKS = 24
_CANDIDATES = 4  # objects of the new sweep that each landmark may be
_LIKENESS = 0.3  # metres by which an object's height and radius vary between sweeps
_MOST_UNLIKE = 3.0  # in units of what is expected
_RIGID = 0.3  # metres by which the distance between two landmarks may seem to change
_LEAST_AGREEING = 4

LANDMARK = np.dtype([("place", "c16"), ("height", "f8"), ("radius", "f8")])
Motion = tuple[float, complex]  # the angle and shift that take a place into the next sweep's frame


@njit
def moved(place: complex, motion: Motion) -> complex:
    return place * cmath.exp(1j * motion[0]) + motion[1]


@njit
def find_motion(
    before: Rows, centres: Floats, radii: Floats, guess: Motion, doubt: float
) -> tuple[bool, Motion]:
    """The motion on which most landmarks agree, each within about `doubt` metres of the guess.

    Two true matches keep their distance from each other, so the true ones form a clique.
    """
    most = len(before) * _CANDIDATES
    old, new, unlikeness, count = np.full(most, 0j), np.full(most, 0j), np.full(most, 0.0), 0
    for landmark in before:
        costs, matches = _candidates(landmark, moved(landmark.place, guess), centres, radii, doubt)
        for rank, index in enumerate(matches):
            if index >= 0:
                old[count], new[count] = (
                    landmark.place,
                    complex(centres[index, 0], centres[index, 1]),
                )
                unlikeness[count], count = costs[rank], count + 1
    if count < _LEAST_AGREEING:
        return False, guess
    old, new = old[:count], new[:count]
    agreeing, agreed = _largest_clique(old, new, unlikeness)
    for tolerance in (2 * _RIGID, _RIGID) if agreed else (0.0, 0.0):
        motion, agreed = _fit(old, new, agreeing), 0
        for index in range(count):
            agreeing[index] = abs(moved(old[index], motion) - new[index]) < tolerance
            agreed += agreeing[index]
    return agreed >= _LEAST_AGREEING, _fit(old, new, agreeing)


@njit
def _candidates(
    landmark: Any, expected: complex, centres: Floats, radii: Floats, doubt: float
) -> tuple[Floats, Ints]:
    unlikeness, matches = np.full(_CANDIDATES, _MOST_UNLIKE), np.full(_CANDIDATES, -1)
    for index in range(len(centres)):
        offset = (complex(centres[index, 0], centres[index, 1]) - expected) / doubt
        rise = (centres[index, 2] - landmark.height) / _LIKENESS
        growth = (radii[index] - landmark.radius) / _LIKENESS
        squares = offset.real**2 + offset.imag**2 + rise**2 + growth**2
        if squares < _MOST_UNLIKE**2:
            keep_least(unlikeness, matches, math.sqrt(squares), index)
    return unlikeness, matches


@njit
def _largest_clique(old: Places, new: Places, unlikeness: Floats) -> tuple[Ints, int]:
    """1 for the matches that agree with most of those that the best one does, and their number."""
    count = len(old)
    links, shared = np.full((count, count), 0), np.full((count, count), 0)
    for one in range(count):
        for other in range(one):
            was, now = _length(old[one] - old[other]), _length(new[one] - new[other])
            links[one, other] = links[other, one] = abs(was - now) < _RIGID and min(was, now) > 0
    best, best_score, most = 0, 0.0, 0
    for one in range(count):
        total = largest = 0
        for other in range(count):
            for third in range(count * links[one, other]):
                shared[one, other] += links[one, third] & links[other, third]
            total, largest = total + shared[one, other], max(largest, shared[one, other])
        if total / (_MOST_UNLIKE + unlikeness[one]) > best_score:
            best, best_score, most = one, total / (_MOST_UNLIKE + unlikeness[one]), largest
    agreeing, agreed = shared[best], 0
    for other in range(count):
        agreeing[other] = agreeing[other] > 0.7 * most
        agreed += agreeing[other]
    return agreeing, agreed


@njit
def _length(offset: complex) -> float:
    return math.sqrt(offset.real**2 + offset.imag**2)


@njit
def _fit(old: Places, new: Places, chosen: Ints) -> Motion:
    """By least squares."""
    count, old_sum, new_sum, products = 1e-12, 0j, 0j, 0j
    for index in range(len(old)):
        if chosen[index]:
            count, old_sum, new_sum = count + 1, old_sum + old[index], new_sum + new[index]
            products += old[index].conjugate() * new[index]
    angle = cmath.phase(products - old_sum.conjugate() * new_sum / count)
    return angle, (new_sum - old_sum * cmath.exp(1j * angle)) / count
