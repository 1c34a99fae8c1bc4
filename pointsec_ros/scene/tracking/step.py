"""One sweep's tracking as one kernel, since each call from Python would cost more than its work."""

import cmath
from typing import Any

import numpy as np
from numba import njit

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.compute.kernel_cache import provide_cache
from pointsec_ros.errors import PointSecError
from pointsec_ros.scene.tracking.association import associate, ranking
from pointsec_ros.scene.tracking.ego_motion import Motion, find_motion, moved
from pointsec_ros.scene.tracking.filters import COUNTED_RANGE, Rows, correct, count, predict
from pointsec_ros.scene.tracking.settling import settle

provide_cache(__file__)

FIRST_EGO_SPEED, _EGO_ACCELERATION = 20.0, 10.0  # m/s and m/s², as far landmarks feel them
_LIFE, _COUNTED_LIFE = 0.35, 3.0  # seconds for which an unseen track is kept

STATE = np.dtype(
    [
        ("shift", "c16"),  # the sensor's motion in a second, and the doubt about its speed
        ("angle", "f8"),
        ("doubt", "f8"),
        ("tracks", "i8"),  # how many rows of each are in use
        ("landmarks", "i8"),
        ("next_id", "i8"),
    ]
)


@njit(cache=True, nogil=True)
def step(
    states: Rows,
    tracks: Rows,
    landmarks: Rows,
    totals: Ints,
    kinds: Floats,
    background: int,
    seconds: float,
    centres: Floats,
    radii: Floats,
    classes: Ints,
    scores: Floats,
    points: Ints,
    current: Rows,
) -> None:
    """Fills `current`, which must be zeros, with each object's track.

    `tracks` needs room for one more for each object. `kinds` holds the classes' leans and speeds.
    """
    state, places = states[0], np.full(len(centres), 0j)
    for index in range(len(centres)):
        if not 0 <= classes[index] < len(totals):
            raise PointSecError("the tracker has too few classes: use Tracker(model.classes)")
        places[index] = complex(centres[index, 0], centres[index, 1])
    known = tracks[: state.tracks]
    angle, shift = _ego_motion(state, known, landmarks[: state.landmarks], centres, radii, seconds)
    predict(known, cmath.exp(1j * angle), shift, seconds, state.doubt)
    rows = associate(known, places, radii, classes)
    for index in range(len(rows)):
        if rows[index] < 0:
            rows[index], tracks[state.tracks] = state.tracks, current[index]
            tracks[state.tracks].id = state.next_id
            state.tracks, state.next_id = state.tracks + 1, state.next_id + 1
    correct(tracks, rows, places, radii, classes, kinds[1])
    settle(tracks, rows, classes, scores, points, kinds[0], background)
    count(tracks, rows, places, classes, points, background, totals)
    for index, row in enumerate(rows):
        current[index] = tracks[row]
    state.tracks = _keep_living(tracks[: state.tracks], max(_LIFE, 1.5 * seconds))
    state.landmarks = _choose_landmarks(current, centres, background, landmarks)


@njit
def _ego_motion(
    state: Any, tracks: Rows, landmarks: Rows, centres: Floats, radii: Floats, seconds: float
) -> Motion:
    """As it last was, where too few landmarks show it."""
    guess = state.angle * seconds, state.shift * seconds
    state.doubt = min(state.doubt + _EGO_ACCELERATION * seconds, FIRST_EGO_SPEED)
    is_found, motion = find_motion(landmarks, centres, radii, guess, 0.3 + state.doubt * seconds)
    if not is_found:
        return guess
    if state.doubt == FIRST_EGO_SPEED:  # tracks have taken our motion for their own
        for track in tracks:
            if track.sightings > 1:
                track.velocity -= (moved(track.place, motion) - moved(track.place, guess)) / seconds
    state.angle, state.shift, state.doubt = motion[0] / seconds, motion[1] / seconds, 0.0
    return motion


@njit
def _keep_living(tracks: Rows, life: float) -> int:
    kept = 0
    for row in range(len(tracks)):
        if tracks[row].unseen < (_COUNTED_LIFE if tracks[row].counted else life):
            tracks[kept], kept = tracks[row], kept + 1
    return kept


@njit
def _choose_landmarks(tracks: Rows, centres: Floats, background: int, landmarks: Rows) -> int:
    """Small things that stand still: the centre of a large one slides with the view."""
    unfit = np.full(len(tracks), 0.0)
    for index, track in enumerate(tracks):
        distance = abs(complex(centres[index, 0], centres[index, 1])) / COUNTED_RANGE
        unfit[index] = track.radius + abs(track.velocity) + (track.label != background) + distance
    best = ranking(unfit)[: len(landmarks)]
    for rank, index in enumerate(best):
        landmark = landmarks[rank]
        landmark.place = complex(centres[index, 0], centres[index, 1])
        landmark.height, landmark.radius = centres[index, 2], tracks[index].radius
    return len(best)
