"""A data set's shapes as the model sees them, and as each scheme publishes them."""

import secrets
from dataclasses import dataclass

import numpy as np
import torch
from tqdm import tqdm

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.compute.devices import download
from pointsec_ros.latent.mask import mask, to_gaussian
from pointsec_ros.latent.mixture import component_means
from pointsec_ros.latent.objects import to_latent
from pointsec_ros.latent.public import Legend
from pointsec_ros.model import Model
from pointsec_ros.offline.datasets.examples import DataSet
from pointsec_ros.offline.evaluation.accuracy import recognitions


@dataclass(frozen=True)
class Encoded:
    labels: Ints  # true
    parts: Ints  # true; the class again where there are no parts
    classes: Ints  # as the model says, and
    components: Ints
    points: Floats  # in the unit ball
    codes: Floats
    residuals: Floats
    means: Floats  # of the mixture

    @property
    def latent(self) -> Floats:
        return self.residuals + self.means[self.components]

    def masked(self) -> Floats:
        symbols = mask(self.residuals, secrets.token_bytes(32))[0]
        return to_gaussian(symbols) + self.means[self.components]


def encode(model: Model, data: DataSet, *, purify: bool = False) -> Encoded:
    batches = []
    for batch, seen in tqdm(recognitions(model, data, purify=purify), "encoding", disable=None):
        with torch.inference_mode():
            latent = to_latent(model.point_flow, seen.points, seen.codes)
        parts = (
            batch.labels[:, None].expand_as(seen.components) if batch.parts is None else batch.parts
        )
        found = {
            "labels": batch.labels,
            "parts": parts,
            "classes": seen.classes,
            "components": seen.components,
            "points": (seen.points - latent.centres) / latent.radii,
            "codes": seen.codes,
            "residuals": latent.residuals,
        }
        batches.append(download(found))
    joined = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    return Encoded(**joined, means=component_means(len(Legend.of(model.config).owners)))
