"""How the world moved past the sensor between two sweeps, from the objects in both."""

import cmath
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from pointsec_ros.arrays import Floats
from pointsec_ros.scene.tracking.sightings import Places, coordinates_of

LANDMARKS = 24
_CANDIDATES = 4  # objects of the new sweep that each landmark may be
_LIKENESS = 0.3  # metres by which an object's height and radius vary between sweeps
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
    if min(len(before.places), len(after.places)) < _LEAST_AGREEING:
        return None

    def features(places: Places, landmarks: Landmarks) -> Floats:
        shape = landmarks.heights / _LIKENESS, landmarks.radii / _LIKENESS
        return coordinates_of(places / doubt, *shape)

    unlikeness, matches = cKDTree(features(after.places, after)).query(
        features(guess(before.places), before), _CANDIDATES, distance_upper_bound=3
    )
    rows, columns = np.nonzero(np.isfinite(unlikeness))
    if len(rows) < _LEAST_AGREEING:
        return None
    old, new = before.places[rows], after.places[matches[rows, columns]]
    old_spans, new_spans = _spans(old), _spans(new)
    rigid = (np.abs(old_spans - new_spans) < _RIGID) & (np.minimum(old_spans, new_spans) > 0)
    links = rigid.astype(np.float32)
    shared = (links @ links) * links  # for each pair, the matches that agree with both
    support = shared[(shared.sum(1) / (1 + unlikeness[rows, columns] / 3)).argmax()]
    agreeing = support > 0.7 * support.max()
    for tolerance in (2 * _RIGID, _RIGID):
        if np.count_nonzero(agreeing) < _LEAST_AGREEING - 1:
            return None
        agreeing = np.abs(_fit(old[agreeing], new[agreeing])(old) - new) < tolerance
    enough = np.count_nonzero(agreeing) >= _LEAST_AGREEING
    return _fit(old[agreeing], new[agreeing]) if enough else None


def _spans(places: Places) -> Floats:
    narrow = places.astype(np.complex64)
    return np.abs(narrow[:, None] - narrow)


def _fit(old: Places, new: Places) -> Motion:
    """Least squares."""
    old_middle, new_middle = complex(old.sum()) / len(old), complex(new.sum()) / len(new)
    angle = cmath.phase(complex(np.vdot(old - old_middle, new - new_middle)))
    return Motion(angle, new_middle - old_middle * cmath.exp(1j * angle))
