"""What the tracker needs of a sweep's objects. A place on the ground is the number x + iy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.errors import PointSecError
from pointsec_ros.scene.mount import Frame

Places = NDArray[np.complex128]


class SceneObjects(Protocol):
    """A `Scene`."""

    @property
    def labels(self) -> list[str]: ...
    @property
    def objects(self) -> list[Floats]: ...
    @property
    def scores(self) -> Floats: ...
    @property
    def frame(self) -> Frame | None: ...


class EncodedObjects(Protocol):
    """`LatentObjects`."""

    @property
    def places(self) -> Floats: ...
    @property
    def radii(self) -> Floats: ...
    @property
    def classes(self) -> Ints: ...
    @property
    def distinct(self) -> Ints: ...
    @property
    def scores(self) -> Floats: ...
    @property
    def frame(self) -> Frame | None: ...


@dataclass(frozen=True)
class Sightings:
    """One row for each object, upright and relative to the sensor."""

    centres: Floats  # (B, 3)
    radii: Floats
    classes: Ints
    scores: Floats
    points: Ints  # how many distinct ones were sampled
    frame: Frame | None

    @classmethod
    def of_scene(cls, scene: SceneObjects, names: Sequence[str]) -> "Sightings":
        if unknown := {*scene.labels} - {*names}:
            raise PointSecError(
                f"the tracker has no class '{min(unknown)}': use Tracker(perceiver.model.classes)"
            )
        classes = np.array([names.index(label) for label in scene.labels], np.int32)
        counts = np.array([len(sample) for sample in scene.objects], int)
        if not (len(counts) == len(classes) == len(scene.scores) and counts.all()):
            raise PointSecError("a scene needs a label, a score and some points for each object")
        xyz = np.concatenate([np.empty((0, 3), np.float32), *scene.objects])
        (centres, radii), frame = _balls(xyz, counts), scene.frame
        centres = (centres - frame.origin) @ frame.rotation.T if frame else centres
        return cls(centres, radii, classes, scene.scores, counts, frame)

    @classmethod
    def of_latent(cls, found: EncodedObjects) -> "Sightings":
        radii = found.radii.ravel()
        return cls(found.places, radii, found.classes, found.scores, found.distinct, found.frame)

    def arrays(self) -> tuple[Floats, Floats, Ints, Floats, Ints]:
        """Always in the same types, for which the kernel is compiled."""
        shapes = np.array(self.centres, float, order="C"), np.array(self.radii, float)
        said = np.array(self.classes, np.int32), np.array(self.scores, float)
        return *shapes, *said, np.array(self.points, int)


@njit(cache=True, error_model="numpy")
def _balls(xyz: Floats, counts: Ints) -> tuple[Floats, Floats]:
    """The mean of each object's points, and the radius around it."""
    centres, radii, start = np.empty((len(counts), 3)), np.empty(len(counts)), 0
    for index, count in enumerate(counts):
        x = y = z = farthest = 0.0
        for row in range(start, start + count):
            x, y, z = x + xyz[row, 0], y + xyz[row, 1], z + xyz[row, 2]
        x, y, z = x / count, y / count, z / count
        for row in range(start, start + count):
            square = (xyz[row, 0] - x) ** 2 + (xyz[row, 1] - y) ** 2 + (xyz[row, 2] - z) ** 2
            farthest = max(farthest, square)
        centres[index, 0], centres[index, 1], centres[index, 2] = x, y, z
        radii[index], start = farthest**0.5, start + count
    return centres, radii
