"""The public latent cloud, and the classes that anyone can read from it."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.clouds.cloud import LATENT_FIELDS, LATENT_STEP, Cloud
from pointsec_ros.clouds.messages import Header
from pointsec_ros.errors import CloudError
from pointsec_ros.latent.mask import to_gaussian
from pointsec_ros.latent.mixture import component_means, nearest_component
from pointsec_ros.networks.bundle import SHIPPED, Config, read_config, shipped_bundles


@dataclass(frozen=True)
class Legend:
    """What the components of a bundle's mixture mean. It outlives retraining."""

    classes: tuple[str, ...]
    parts: tuple[int, ...]

    @classmethod
    def of(cls, config: Config) -> "Legend":
        return cls(config.classes, config.parts)

    @cached_property
    def owners(self) -> Ints:
        """The class of each component."""
        return np.array(self.parts or range(len(self.classes)))

    @cached_property
    def number(self) -> int:
        text = json.dumps([self.classes, self.parts], separators=(",", ":"))
        return int.from_bytes(hashlib.sha256(text.encode()).digest()[:4], "little")


def latent_points(symbols: Ints, components: Ints, legend: Legend) -> Floats:
    """(B, N, 3), with each object's points listed by part, as their own order follows its shape."""
    points = to_gaussian(symbols) + component_means(len(legend.owners)).take(components, axis=0)
    if not legend.parts:
        return points
    return np.take_along_axis(points, components.argsort(1, kind="stable")[..., None], 1)


def latent_cloud(header: Header, points: Floats, legend: Legend) -> Cloud:
    """One row for each object."""
    objects, size = points.shape[:2]
    records = np.empty((objects, size, 4), "<u4")
    records[..., :3].view("<f4")[:], records[..., 3] = points, legend.number
    data = records.ravel().view(np.uint8)
    return Cloud(header, objects, size, LATENT_FIELDS, LATENT_STEP, size * LATENT_STEP, data)


@dataclass(frozen=True)
class Reading:
    labels: list[str]
    parts: Ints | None  # (objects, points), where the bundle has parts


class LatentReader:
    """Reads latent clouds of the shipped bundles, and of one more if it is named."""

    def __init__(self, bundle: str | Path | None = None) -> None:
        bundles = [*(SHIPPED / name for name in shipped_bundles()), bundle]
        legends = (Legend.of(read_config(name)) for name in bundles if name)
        self._legends = {legend.number: legend for legend in legends}

    def __call__(self, cloud: Cloud) -> Reading:
        if not len(cloud):
            return Reading([], None)
        legend = self._legends.get(cloud.column("legend")[0, 0])
        if legend is None:
            raise CloudError("the latent cloud comes from an unknown model: name it with 'model'")
        points = cloud.coordinates().reshape(cloud.height, cloud.width, 3)
        components = nearest_component(points, len(legend.owners))
        classes = legend.owners[components]
        if (components < 0).any() or (classes != classes[:, :1]).any():
            raise CloudError("the latent cloud's points do not fit its model: it was altered")
        labels = [legend.classes[index] for index in classes[:, 0]]
        return Reading(labels, components if legend.parts else None)
