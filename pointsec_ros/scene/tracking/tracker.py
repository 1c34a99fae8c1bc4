"""A Kalman filter for each object, a settled class, and the totals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.clouds.boxes import BACKGROUND
from pointsec_ros.scene.tracking.ego_motion import LANDMARKS, Landmarks, Motion, find_motion
from pointsec_ros.scene.tracking.sightings import (
    EncodedObjects,
    SceneObjects,
    Sightings,
    coordinates_of,
    places_of,
)

ROAD_CLASSES = ("vehicle", "pedestrian", "cyclist", BACKGROUND)
COUNTED_RANGE, COUNTED_POINTS, COUNTED_SWEEPS = 40.0, 20, 3  # metres, and at least so many
LONGEST_GAP = 2.0  # seconds between sweeps

_USUAL_PERIOD = 0.1  # seconds, for a driver whose stamps stand still
_FIRST_EGO_SPEED, _EGO_ACCELERATION = 20.0, 10.0  # m/s and m/s², as far landmarks feel them
_ACCELERATION = 2.0  # m/s² over a second, of anything tracked
_SLOW, _FAST = 1.5, 10.0  # m/s: the speed that a new track may have, if it is small or large
_GATE = 3.5  # standard deviations
_CANDIDATES = 3
_OTHER_CLASS_COST = 2.0
_FADING = 0.85  # what each sighting leaves of the earlier evidence for a class
_BACKGROUND_WEIGHT = 1.3  # so that a passing likeness to a road user does not last
_MARGIN = 0.6  # of evidence, by which a class must lead to take over a track
_LIFE, _COUNTED_LIFE = 0.35, 3.0  # seconds for which an unseen track is kept


@dataclass(frozen=True)
class Tracks:
    """One row for each object of the sweep, in its order."""

    ids: Ints  # the same object has the same id in every sweep
    classes: Ints  # settled over time
    labels: list[str]  # their names
    scores: Floats  # the chance that each is right
    velocities: Floats  # (B, 3) m/s over the ground, along the cloud's axes
    counted: Bools  # whether each is in the totals
    totals: dict[str, int]  # distinct road users so far, by class


class Tracker:
    """Follows the objects of one sensor. `classes` are those of its `Perceiver`'s bundle.

    A stamp that goes backwards starts afresh. A gap ends all tracks, and the totals go on.
    """

    def __init__(self, classes: Sequence[str] = ROAD_CLASSES) -> None:
        self.classes = tuple(classes)
        self._is_road_user = np.array([name != BACKGROUND for name in self.classes])
        by_class = (len(self.classes),)
        self._track = np.dtype(
            [
                ("id", "i8"),
                *((name, "c16") for name in ("place", "velocity")),
                # The filter's covariance, which is the same along every direction.
                *((name, "f8") for name in ("place_variance", "covariance", "velocity_variance")),
                *((name, "f8") for name in ("radius", "unseen")),
                ("evidence", "f8", by_class),
                ("clear_sightings", "i8", by_class),
                ("class", "i4"),
                ("counted", "?"),
            ],
            align=True,
        )
        self.reset()

    def reset(self) -> None:
        """Forget everything, as for a new session."""
        self._totals, self._next_id = np.zeros(len(self.classes), int), 0
        self._stamp_ns: int | None = None
        self._end_tracks()

    @property
    def totals(self) -> dict[str, int]:
        counts = zip(self.classes, self._totals.tolist(), strict=True)
        return {name: count for name, count in counts if name != BACKGROUND}

    def update(self, scene: SceneObjects, stamp_ns: int) -> Tracks:
        """Take the next sweep's `Scene`."""
        return self._update(Sightings.of_scene(scene, self.classes), stamp_ns)

    def update_latent(self, found: EncodedObjects, stamp_ns: int) -> Tracks:
        """The same, from what `Perceiver.encode` gives."""
        return self._update(Sightings.of_latent(found), stamp_ns)

    def _end_tracks(self) -> None:
        self._tracks: NDArray[np.void] = np.zeros(0, self._track)
        self._landmarks = Landmarks(np.empty(0, complex), np.empty(0), np.empty(0))
        self._origin: Floats = np.zeros(3)
        self._ego, self._ego_doubt = Motion(), _FIRST_EGO_SPEED  # for each second

    def _update(self, seen: Sightings, stamp_ns: int) -> Tracks:
        seconds = self._advance(stamp_ns)
        self._follow_origin(seen)
        self._predict(self._ego_motion(seen, seconds), seconds)
        rows = self._associate(seen)
        tracks = self._tracks[rows]
        _correct(tracks, seen)
        self._settle(tracks, seen)
        self._count(tracks, seen)
        self._choose_landmarks(tracks, seen)
        self._tracks[rows] = tracks
        life = np.where(self._tracks["counted"], _COUNTED_LIFE, _LIFE)
        self._tracks = self._tracks[self._tracks["unseen"] < np.maximum(life, 1.5 * seconds)]
        return self._describe(tracks, seen)

    def _advance(self, stamp_ns: int) -> float:
        """The seconds since the last sweep."""
        seconds = 0.0 if self._stamp_ns is None else (stamp_ns - self._stamp_ns) / 1e9
        if seconds < 0:
            self.reset()
        elif seconds > LONGEST_GAP:
            self._end_tracks()
        self._stamp_ns = stamp_ns
        return seconds if 1e-3 < seconds <= LONGEST_GAP else _USUAL_PERIOD

    def _follow_origin(self, seen: Sightings) -> None:
        """With `origin` at `middle`, each sweep has another."""
        if seen.frame and seen.frame.origin.any():
            shift = places_of(seen.frame.rotation @ (self._origin - seen.frame.origin))
            self._tracks["place"] += shift
            self._landmarks = self._landmarks._replace(places=self._landmarks.places + shift)
            self._origin = seen.frame.origin

    def _ego_motion(self, seen: Sightings, seconds: float) -> Motion:
        """As it last was, where too few landmarks show it."""
        guess = self._ego.scaled(seconds)
        self._ego_doubt = min(self._ego_doubt + _EGO_ACCELERATION * seconds, _FIRST_EGO_SPEED)
        after = Landmarks(seen.places, seen.heights, seen.radii)
        motion = find_motion(self._landmarks, after, guess, 0.3 + self._ego_doubt * seconds)
        if motion is None:
            return guess
        if self._ego_doubt == _FIRST_EGO_SPEED:  # tracks have taken our motion for their own
            places, known = self._tracks["place"], self._tracks["covariance"] > 0
            self._tracks["velocity"] -= known * (motion(places) - guess(places)) / seconds
        self._ego, self._ego_doubt = motion.scaled(1 / seconds), 0.0
        return motion

    def _predict(self, ego: Motion, seconds: float) -> None:
        tracks, noise = self._tracks, _ACCELERATION**2 * seconds
        if self._ego_doubt:
            young = tracks["covariance"] == 0
            tracks["velocity_variance"] += np.where(young, self._ego_doubt**2 / 4, noise)
        tracks["place"] = ego(tracks["place"] + tracks["velocity"] * seconds)
        tracks["velocity"] *= ego.turn
        drift = tracks["velocity_variance"] * seconds
        tracks["place_variance"] += seconds * (2 * tracks["covariance"] + drift)
        tracks["covariance"] += drift
        tracks["velocity_variance"] += noise
        tracks["unseen"] += seconds

    def _associate(self, seen: Sightings) -> Ints:
        """Each object's row among the tracks, likeliest pairs first. The rest start new ones."""
        rows = [-1] * len(seen.places)
        if len(self._tracks) and rows:
            tracks, taken = self._tracks[:, None], set[int]()
            nearest = range(1, min(_CANDIDATES, len(rows)) + 1)
            distances, objects = cKDTree(coordinates_of(seen.places), balanced_tree=False).query(
                coordinates_of(self._tracks["place"]), nearest
            )
            radii = seen.radii[objects]
            variances = tracks["place_variance"] + _noise(radii, tracks["radius"])
            deviations = distances**2 / variances
            costs = deviations / 2 + np.log(variances) + tracks["unseen"]
            costs += 2 * np.abs(np.log((radii + 0.3) / (tracks["radius"] + 0.3)))
            costs += _OTHER_CLASS_COST * (seen.classes[objects] != tracks["class"])
            costs -= tracks["counted"]
            gated = np.flatnonzero(deviations < _GATE**2)
            pairs = gated[costs.ravel()[gated].argsort()]
            for row, index in zip(
                (pairs // len(nearest)).tolist(), objects.ravel()[pairs].tolist(), strict=True
            ):
                if rows[index] < 0 and row not in taken:
                    rows[index] = row
                    taken.add(row)
        return self._start_tracks(np.array(rows, int), seen)

    def _start_tracks(self, rows: Ints, seen: Sightings) -> Ints:
        new = np.flatnonzero(rows < 0)
        rows[new] = len(self._tracks) + np.arange(len(new))
        grown = np.zeros(len(self._tracks) + len(new), self._track)
        grown[: len(self._tracks)], tracks = self._tracks, grown[len(self._tracks) :]
        tracks["id"] = self._next_id + np.arange(len(new))
        tracks["place"], tracks["radius"] = seen.places[new], seen.radii[new]
        tracks["class"], tracks["place_variance"] = seen.classes[new], 1e3
        speeds = np.interp(seen.radii[new], (0.8, 1.2), (2 * _SLOW, _FAST))
        tracks["velocity_variance"] = (
            np.where(self._is_road_user[tracks["class"]], speeds, _SLOW) ** 2
        )
        self._tracks, self._next_id = grown, self._next_id + len(new)
        return rows

    def _settle(self, tracks: NDArray[np.void], seen: Sightings) -> None:
        evidence, rows = tracks["evidence"], np.arange(len(tracks))
        weights = np.where(self._is_road_user[seen.classes], 1, _BACKGROUND_WEIGHT)
        evidence *= _FADING
        evidence[rows, seen.classes] += weights * seen.scores
        lead = evidence.max(1) - evidence[rows, tracks["class"]]
        tracks["class"] = np.where(lead > _MARGIN, evidence.argmax(1), tracks["class"])

    def _count(self, tracks: NDArray[np.void], seen: Sightings) -> None:
        """Each track once, when it has been seen clearly enough as its class."""
        sightings, rows = tracks["clear_sightings"], np.arange(len(tracks))
        clear = (np.abs(seen.places) <= COUNTED_RANGE) & (seen.points >= COUNTED_POINTS)
        sightings[rows, seen.classes] += clear
        due = (sightings[rows, tracks["class"]] >= COUNTED_SWEEPS) & ~tracks["counted"]
        due &= self._is_road_user[tracks["class"]]
        self._totals += np.bincount(tracks["class"][due], minlength=len(self.classes))
        tracks["counted"] |= due

    def _choose_landmarks(self, tracks: NDArray[np.void], seen: Sightings) -> None:
        """Small things that stand still: the centre of a large one slides with the view."""
        unfit = seen.radii + np.abs(tracks["velocity"]) + self._is_road_user[tracks["class"]]
        best = (unfit + np.abs(seen.places) / COUNTED_RANGE).argsort()[:LANDMARKS]
        self._landmarks = Landmarks(seen.places[best], seen.heights[best], seen.radii[best])

    def _describe(self, tracks: NDArray[np.void], seen: Sightings) -> Tracks:
        classes, evidence = tracks["class"].copy(), tracks["evidence"]
        shares = evidence[np.arange(len(tracks)), classes] / evidence.sum(1).clip(1e-9)
        scores = np.where(classes == seen.classes, seen.scores, shares).astype(np.float32)
        axes = seen.frame.rotation[:2] if seen.frame else np.eye(2, 3)
        velocities = (coordinates_of(tracks["velocity"]) @ axes).astype(np.float32)
        labels = [self.classes[index] for index in classes.tolist()]
        ids, counted = tracks["id"].copy(), tracks["counted"].copy()
        return Tracks(ids, classes, labels, scores, velocities, counted, self.totals)


def _noise(radii: Floats, last_radii: Floats) -> Floats:
    """The variance of a centre, which jumps by as much as the part in view grows or shrinks."""
    return (0.1 + 0.1 * radii + 0.5 * np.abs(radii - last_radii).clip(max=1.5)) ** 2


def _correct(tracks: NDArray[np.void], seen: Sightings) -> None:
    noise = _noise(seen.radii, tracks["radius"])
    variance, surprise = tracks["place_variance"] + noise, seen.places - tracks["place"]
    tracks["place"] += surprise * (tracks["place_variance"] / variance)
    tracks["velocity"] += surprise * (tracks["covariance"] / variance)
    tracks["velocity_variance"] -= tracks["covariance"] ** 2 / variance
    tracks["covariance"] *= noise / variance
    tracks["place_variance"] *= noise / variance
    tracks["radius"], tracks["unseen"] = seen.radii, 0
