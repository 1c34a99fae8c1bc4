"""What a subscriber records of a drive, beside the truth that it is after."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.records import Record
from pointsec_ros.errors import PointSecError
from pointsec_ros.latent.mask import from_gaussian, unmask
from pointsec_ros.latent.mixture import component_means, nearest_component
from pointsec_ros.latent.objects import reveal
from pointsec_ros.latent.rotation import RotationKey
from pointsec_ros.model import Model
from pointsec_ros.pipeline import Perceiver
from pointsec_ros.protection import Protector
from pointsec_ros.seal import topics
from pointsec_ros.seal.keys import throwaway_pair
from pointsec_ros.seal.restoration import Restoration

AUDITED_SWEEPS = 200
_LEAST_OBJECTS, _LEAST_SWEEPS = 300, 10


@dataclass(frozen=True)
class Truth:
    """One row for each object of each sweep."""

    sweep: Ints
    classes: Ints
    points: Floats  # purified, in the sweep's frame
    distinct: Ints
    codes: Floats
    residuals: Floats  # what anyone with the object and the models can work out

    def first(self, size: int) -> "Truth":
        """Of the points that a view shows."""
        return replace(self, points=self.points[:, :size], residuals=self.residuals[:, :size])

    @property
    def early(self) -> np.ndarray:
        """The first half of the sweeps, on which an attack may learn."""
        return self.sweep <= np.median(self.sweep)


@dataclass(frozen=True)
class View:
    """What is public about each row of the truth."""

    latent: Floats
    row: Ints  # in its latent cloud
    length: Ints  # of its sweep's protected message


class Capture:
    """The first sweeps of a drive, as they were published and as the key holder knows them."""

    def __init__(self, model: Model) -> None:
        self.model, self._count = model, 0
        self._sweeps: list[dict[str, np.ndarray]] = []

    def add(self, record: Record, published: topics.Publication, message: Restoration) -> None:
        self._count += 1
        if self._count > AUDITED_SWEEPS:
            return
        (arrays, key), classes = message.sealed_objects(), len(self.model.classes)
        if not (objects := len(arrays["classes"])):
            return
        latent = Cloud.from_wire(published[topics.LATENT]).coordinates().reshape(objects, -1, 3)
        # Only the key holder can tell which public row is which object.
        symbols = from_gaussian(
            latent - component_means(classes)[nearest_component(latent, classes)]
        )
        rows = {row.tobytes(): index for index, row in enumerate(symbols)}
        order = np.array([rows[row.tobytes()] for row in arrays["symbols"][:, : latent.shape[1]]])
        sweep = {
            **{name: arrays[name] for name in ("classes", "distinct", "codes")},
            "sweep": np.full(objects, self._count),
            "points": reveal(arrays, key, self.model.device),
            "residuals": unmask(arrays["symbols"], arrays["ranges"], key),
            "latent": latent[order],
            "row": order,
            "rank": np.arange(objects),
            "length": np.full(objects, len(published[topics.PROTECTED])),
            "bare": np.full(objects, len(record.wire)),
        }
        self._sweeps.append(sweep)

    def views(self, rng: Generator) -> tuple[Truth, View, View]:
        """The truth, the default's view of it, and the paper's: rotated, unshuffled, unpadded."""
        sweeps = self._sweeps
        if len(sweeps) < _LEAST_SWEEPS or sum(len(s["row"]) for s in sweeps) < _LEAST_OBJECTS:
            raise PointSecError(
                f"an audit needs {_LEAST_SWEEPS} sweeps with {_LEAST_OBJECTS} objects in all"
            )
        joined = {name: np.concatenate([sweep[name] for sweep in sweeps]) for name in sweeps[0]}
        truth = Truth(**{name: joined[name] for name in Truth.__annotations__})
        default = View(joined["latent"], joined["row"], joined["length"])
        components = np.broadcast_to(truth.classes[:, None], truth.points.shape[:2])
        latent = truth.residuals + component_means(len(self.model.classes))[components]
        rotated = RotationKey.random(rng).protect(latent, components)
        paper = replace(default, latent=rotated, row=joined["rank"], length=joined["bare"])
        return truth, default, paper


def capture(perceiver: Perceiver, clouds: Iterable[Cloud]) -> Capture:
    vehicle, reader = throwaway_pair()
    protect, captured = Protector(vehicle, perceiver), Capture(perceiver.model)
    for record in map(Record.of, clouds):
        published = protect(record)
        captured.add(record, published, Restoration(reader, published[topics.PROTECTED]))
    return captured
