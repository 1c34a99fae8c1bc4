"""From each sweep's objects to their ids, settled classes and velocities, and the totals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.clouds.boxes import BACKGROUND
from pointsec_ros.scene.miss_costs import leans
from pointsec_ros.scene.tracking.ego_motion import LANDMARK, LANDMARKS
from pointsec_ros.scene.tracking.filters import Rows, track_type
from pointsec_ros.scene.tracking.sightings import EncodedObjects, SceneObjects, Sightings
from pointsec_ros.scene.tracking.step import FIRST_EGO_SPEED, STATE, step

ROAD_CLASSES = ("vehicle", "pedestrian", "cyclist", BACKGROUND)
LONGEST_GAP = 2.0  # seconds between sweeps

_USUAL_PERIOD = 0.1  # seconds, for a driver whose stamps stand still
_SPEEDS, _ANY_SPEED = {BACKGROUND: 1.5, "pedestrian": 2.0, "cyclist": 7.0}, 20.0  # m/s to expect
_LEVEL_AXES = np.eye(2, 3)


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
        self._background = self.classes.index(BACKGROUND) if BACKGROUND in self.classes else -1
        speeds = [_SPEEDS.get(name, _ANY_SPEED) for name in self.classes]
        self._kinds = np.array([leans(self.classes), speeds])
        self._tracks: Rows = np.zeros(0, track_type(len(self.classes)))
        self._landmarks, self._state = np.zeros(LANDMARKS, LANDMARK), np.zeros(1, STATE)
        self.reset()
        none = np.empty(0, int)  # this loads the kernel, which the first sweep would wait for
        self._update(Sightings(np.empty((0, 3)), np.empty(0), none, np.empty(0), none, None), 0)
        self.reset()

    def reset(self) -> None:
        """Forget everything, as for a new session."""
        self._totals, self._state["next_id"] = np.zeros(len(self.classes), int), 0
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
        self._state[0] = 0, 0, FIRST_EGO_SPEED, 0, 0, self._state["next_id"][0]
        self._origin: Floats = np.zeros(3)

    def _update(self, seen: Sightings, stamp_ns: int) -> Tracks:
        seconds = self._advance(stamp_ns)
        self._follow_origin(seen)
        current = np.zeros(len(seen.classes), self._tracks.dtype)
        if (needed := self._state["tracks"][0] + len(current)) > len(self._tracks):
            self._tracks.resize(2 * needed, refcheck=False)
        memory = self._state, self._tracks, self._landmarks, self._totals
        step(*memory, self._kinds, self._background, seconds, *seen.arrays(), current)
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
            shift = complex(*seen.frame.rotation[:2] @ (self._origin - seen.frame.origin))
            self._tracks["place"] += shift
            self._landmarks["place"] += shift
            self._origin = seen.frame.origin

    def _describe(self, tracks: Rows, seen: Sightings) -> Tracks:
        ids, classes, scores, velocities, counted = (
            tracks[name].copy() for name in ("id", "label", "score", "velocity", "counted")
        )
        axes = seen.frame.rotation[:2] if seen.frame else _LEVEL_AXES
        velocities = (velocities.view(float).reshape(-1, 2) @ axes).astype(np.float32)
        labels = [self.classes[index] for index in classes.tolist()]
        return Tracks(ids, classes, labels, scores, velocities, counted, self.totals)
