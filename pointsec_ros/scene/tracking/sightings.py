"""What the tracker needs of a sweep's objects. A place on the ground is the number x + iy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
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

    places: Places
    heights: Floats  # of the centres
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
        starts = counts.cumsum() - counts
        xyz = np.concatenate([np.empty((0, 3), np.float32), *scene.objects]).T.copy()
        centres = np.add.reduceat(xyz, starts, 1) / counts.astype(xyz.dtype)
        xyz -= centres.repeat(counts, 1)
        radii = np.sqrt(np.maximum.reduceat(np.square(xyz, out=xyz).sum(0), starts))
        frame = scene.frame
        centres = (centres.T - frame.origin) @ frame.rotation.T if frame else centres.T
        return cls(places_of(centres), centres[:, 2], radii, classes, scene.scores, counts, frame)

    @classmethod
    def of_latent(cls, found: EncodedObjects) -> "Sightings":
        shapes = places_of(found.places), found.places[:, 2], found.radii.ravel()
        return cls(*shapes, found.classes, found.scores, found.distinct, found.frame)


def places_of(xyz: Floats) -> Places:
    return (xyz[..., 0] + 1j * xyz[..., 1]).astype(complex)


def coordinates_of(places: Places, *further: Floats) -> Floats:
    return np.stack([places.real, places.imag, *further], 1)
