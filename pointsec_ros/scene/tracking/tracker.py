"""From each sweep's objects to their ids, settled classes and velocities, and the totals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.clouds.boxes import BACKGROUND
from pointsec_ros.scene.miss_costs import leans
from pointsec_ros.scene.tracking import filters
from pointsec_ros.scene.tracking.association import associate
from pointsec_ros.scene.tracking.ego_motion import LANDMARKS, Landmarks, Motion, find_motion
from pointsec_ros.scene.tracking.filters import COUNTED_POINTS, COUNTED_RANGE, Rows
from pointsec_ros.scene.tracking.settling import settle
from pointsec_ros.scene.tracking.sightings import EncodedObjects, SceneObjects, Sightings, places_of

ROAD_CLASSES = ("vehicle", "pedestrian", "cyclist", BACKGROUND)
LONGEST_GAP = 2.0  # seconds between sweeps

_USUAL_PERIOD = 0.1  # seconds, for a driver whose stamps stand still
_FIRST_EGO_SPEED, _EGO_ACCELERATION = 20.0, 10.0  # m/s and m/s², as far landmarks feel them
_SPEEDS, _ANY_SPEED = {BACKGROUND: 1.5, "pedestrian": 2.0, "cyclist": 7.0}, 20.0  # m/s to expect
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
        self._background = self.classes.index(BACKGROUND) if BACKGROUND in self.classes else -1
        self._leans = np.array(leans(self.classes))
        self._speeds = np.array([_SPEEDS.get(name, _ANY_SPEED) for name in self.classes])
        self._track_type = filters.track_type(len(self.classes))
        self.reset()
        self._warm_up()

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

    def _warm_up(self) -> None:
        """Compiles or loads the kernels, which the first sweeps would otherwise wait for."""
        places, ones = np.arange(5, dtype=complex), np.ones(5)
        poles = Sightings(places, ones, ones, np.zeros(5, np.int32), ones, np.arange(5), None)
        for stamp_ns in range(2):
            self._update(poles, stamp_ns)
        self.reset()

    def _end_tracks(self) -> None:
        self._tracks: Rows = np.zeros(0, self._track_type)
        self._landmarks = Landmarks(np.empty(0, complex), np.empty(0), np.empty(0))
        self._origin: Floats = np.zeros(3)
        self._ego, self._ego_doubt = Motion(), _FIRST_EGO_SPEED  # for each second

    def _update(self, seen: Sightings, stamp_ns: int) -> Tracks:
        seconds = self._advance(stamp_ns)
        self._follow_origin(seen)
        ego = self._ego_motion(seen, seconds)
        filters.predict(self._tracks, ego.turn, ego.shift, seconds, self._ego_doubt)
        rows = self._with_new_tracks(associate(self._tracks, seen))
        tracks, road_user = self._tracks, self._is_road_user[seen.classes]
        clear = road_user & (np.abs(seen.places) <= COUNTED_RANGE) & (seen.points >= COUNTED_POINTS)
        filters.correct(tracks, rows, seen.places, seen.radii, self._speeds[seen.classes])
        settle(tracks, rows, seen.classes, seen.scores, seen.points, self._leans, self._background)
        filters.count(tracks, rows, seen.classes, clear, self._totals)
        life = np.where(tracks["counted"], _COUNTED_LIFE, max(_LIFE, 1.5 * seconds))
        self._tracks, current = tracks.compress(tracks["unseen"] < life), tracks.take(rows)
        self._choose_landmarks(current, seen)
        return self._describe(current, seen)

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
            places, known = self._tracks["place"], self._tracks["sightings"] > 1
            self._tracks["velocity"] -= known * (motion(places) - guess(places)) / seconds
        self._ego, self._ego_doubt = motion.scaled(1 / seconds), 0.0
        return motion

    def _with_new_tracks(self, rows: Ints) -> Ints:
        """Starts one for each object that has no row."""
        new, old = np.flatnonzero(rows < 0), len(self._tracks)
        rows[new] = old + np.arange(len(new))
        self._tracks = self._tracks.copy()
        self._tracks.resize(old + len(new), refcheck=False)  # with zeros
        self._tracks["id"][old:] = self._next_id + np.arange(len(new))
        self._next_id += len(new)
        return rows

    def _choose_landmarks(self, tracks: Rows, seen: Sightings) -> None:
        """Small things that stand still: the centre of a large one slides with the view."""
        unfit = seen.radii + np.abs(tracks["velocity"]) + self._is_road_user[tracks["label"]]
        best = (unfit + np.abs(seen.places) / COUNTED_RANGE).argsort()[:LANDMARKS]
        self._landmarks = Landmarks(seen.places[best], seen.heights[best], seen.radii[best])

    def _describe(self, tracks: Rows, seen: Sightings) -> Tracks:
        ids, classes, scores, velocities, counted = (
            tracks[name].copy() for name in ("id", "label", "score", "velocity", "counted")
        )
        axes = seen.frame.rotation[:2] if seen.frame else np.eye(2, 3)
        velocities = (velocities.view(float).reshape(-1, 2) @ axes).astype(np.float32)
        labels = [self.classes[index] for index in classes.tolist()]
        return Tracks(ids, classes, labels, scores, velocities, counted, self.totals)
