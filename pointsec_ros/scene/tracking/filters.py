"""Each track's constant-velocity Kalman filter, and the evidence for its class."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.scene.tracking.sightings import Places

Rows = NDArray[np.void]  # of `track_type`

COUNTED_RANGE, COUNTED_POINTS, COUNTED_SWEEPS = 40.0, 20, 3  # metres, and at least so many

_ACCELERATION = 2.0  # m/s² over a second, of anything tracked
_FADING = 0.85  # what each sighting leaves of the earlier evidence for a class
_BACKGROUND_WEIGHT = 1.3  # so that a passing likeness to a road user does not last
_MARGIN = 0.6  # of evidence, by which a class must lead to take over a track


def track_type(classes: int) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("id", "i8"),
            ("place", "c16"),
            ("velocity", "c16"),  # over the ground
            ("place_variance", "f8"),  # these three are the same along every direction
            ("covariance", "f8"),
            ("velocity_variance", "f8"),
            ("radius", "f8"),
            ("unseen", "f8"),  # seconds
            ("sightings", "i8"),
            ("evidence", "f8", (classes,)),
            ("clear_sightings", "i8", (classes,)),
            ("label", "i4"),
            ("score", "f4"),
            ("counted", "?"),
        ],
        align=True,
    )


@njit(cache=True)
def centre_variance(radius: float, last_radius: float) -> float:
    """A centre jumps by as much as the part in view grows or shrinks."""
    return (0.1 + 0.1 * radius + 0.5 * min(abs(radius - last_radius), 1.5)) ** 2


@njit(cache=True)
def predict(tracks: Rows, turn: complex, shift: complex, seconds: float, doubt: float) -> None:
    """`doubt` is that of the sensor's own speed, for which the tracks' velocities must make up."""
    noise = _ACCELERATION**2 * seconds
    for track in tracks:
        if doubt:
            track.velocity_variance += noise if track.sightings > 1 else doubt**2 / 4
        track.place = (track.place + track.velocity * seconds) * turn + shift
        track.velocity *= turn
        drift = track.velocity_variance * seconds
        track.place_variance += seconds * (2 * track.covariance + drift)
        track.covariance += drift
        track.velocity_variance += noise
        track.unseen += seconds


@njit(cache=True)
def correct(tracks: Rows, rows: Ints, places: Places, radii: Floats, speeds: Floats) -> None:
    """With each object's sighting, which may be its track's first: it may then have such speeds."""
    for index, row in enumerate(rows):
        track, radius = tracks[row], radii[index]
        if track.sightings:
            noise = centre_variance(radius, track.radius)
            variance, surprise = track.place_variance + noise, places[index] - track.place
            track.place += surprise * (track.place_variance / variance)
            track.velocity += surprise * (track.covariance / variance)
            track.velocity_variance -= track.covariance**2 / variance
            track.covariance *= noise / variance
            track.place_variance *= noise / variance
        else:
            track.place, track.place_variance = places[index], centre_variance(radius, radius)
            track.velocity_variance = speeds[index] ** 2
        track.radius, track.unseen = radius, 0.0
        track.sightings += 1


@njit(cache=True)
def settle(tracks: Rows, rows: Ints, classes: Ints, scores: Floats, road_user: Bools) -> None:
    for index, row in enumerate(rows):
        track, said, total = tracks[row], classes[index], 1e-9
        evidence = track.evidence
        for label in range(len(evidence)):
            evidence[label] *= _FADING
            if label == said:
                evidence[label] += scores[index] * (1.0 if road_user[index] else _BACKGROUND_WEIGHT)
            total += evidence[label]
        if track.sightings == 1 or evidence[said] > evidence[track.label] + _MARGIN:
            track.label = said
        track.score = scores[index] if track.label == said else evidence[track.label] / total


@njit(cache=True)
def count(tracks: Rows, rows: Ints, classes: Ints, clear: Bools, totals: Ints) -> None:
    """Each track once, when it has been seen clearly enough as its class."""
    for index, row in enumerate(rows):
        track = tracks[row]
        if clear[index]:
            track.clear_sightings[classes[index]] += 1
        if not track.counted and track.clear_sightings[track.label] >= COUNTED_SWEEPS:
            track.counted = True
            totals[track.label] += 1
