"""Each track's constant-velocity Kalman filter, and whether it is counted."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.scene.tracking.sightings import Places

Rows = NDArray[np.void]  # of `track_type`

COUNTED_RANGE, COUNTED_POINTS, COUNTED_SWEEPS = 40.0, 20, 3  # metres, and at least so many

_ACCELERATION = 2.0  # m/s² over a second, of anything tracked
_COUNTED_ODDS = -0.4  # a chance of 40%: in a total, a ghost is as wrong as a miss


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
            ("odds", "f8"),  # the mean log-odds of being a road user, and the weight behind it
            ("weight", "f8"),
            ("votes", "f8", (classes,)),  # for which one it is
            ("clear_sightings", "i8", (classes,)),
            ("road_user", "i4"),  # the class that it has whenever it is not background
            ("label", "i4"),
            ("score", "f4"),
            ("counted", "?"),
        ],
        align=True,
    )


@njit
def centre_variance(radius: float, last_radius: float) -> float:
    """A centre jumps by as much as the part in view grows or shrinks."""
    return (0.1 + 0.1 * radius + 0.5 * min(abs(radius - last_radius), 1.5)) ** 2


@njit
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


@njit
def correct(
    tracks: Rows, rows: Ints, places: Places, radii: Floats, classes: Ints, speeds: Floats
) -> None:
    """With each object's sighting. A track's first leaves it in doubt by its class's speed."""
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
            track.velocity_variance = speeds[classes[index]] ** 2
        track.radius, track.unseen = radius, 0.0
        track.sightings += 1


@njit
def count(
    tracks: Rows,
    rows: Ints,
    places: Places,
    classes: Ints,
    points: Ints,
    background: int,
    totals: Ints,
) -> None:
    """Each track once, when it has been seen clearly enough as its class."""
    for index, row in enumerate(rows):
        track = tracks[row]
        is_clear = abs(places[index]) <= COUNTED_RANGE and points[index] >= COUNTED_POINTS
        if is_clear and classes[index] != background:
            track.clear_sightings[classes[index]] += 1
        is_seen = track.clear_sightings[track.label] >= COUNTED_SWEEPS
        if is_seen and track.odds > _COUNTED_ODDS and not track.counted:
            track.counted = True
            totals[track.label] += 1
