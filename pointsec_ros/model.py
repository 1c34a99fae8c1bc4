"""A trained bundle, ready to purify, classify and encode objects."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.compute import kernels
from pointsec_ros.compute.allocator import keep_freed_memory
from pointsec_ros.compute.batching import Batching
from pointsec_ros.compute.devices import choose_device
from pointsec_ros.compute.graphs import GraphedByObject, Step
from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.compute.tuning import Tuning
from pointsec_ros.errors import PointSecError
from pointsec_ros.latent.encoder import Encoder, Encoding
from pointsec_ros.latent.flows import PointFlow
from pointsec_ros.latent.objects import LatentPoints, to_latent
from pointsec_ros.latent.recognition import (
    Recognition,
    point_components,
    presumed,
    tampered,
    worth_encoding,
)
from pointsec_ros.networks.bundle import DEFAULT_BUNDLE, Config, find_bundle, read_config
from pointsec_ros.networks.layers import fold_norms
from pointsec_ros.networks.weights import load_weights, write_bundle
from pointsec_ros.purify.noise import Draw, noise_source
from pointsec_ros.purify.patches import deal_patches
from pointsec_ros.purify.purifier import Purifier
from pointsec_ros.purify.schedule import Schedule, find_schedule
from pointsec_ros.scene.clusters import Clusters
from pointsec_ros.scene.domains import domain_of
from pointsec_ros.scene.ground import Ground
from pointsec_ros.scene.objects import Findings, Objects, sample_batch
from pointsec_ros.scene.segmenter import Segmenter

Purify = Callable[[Objects], Tensor]  # from normalised objects to their purified points


def unpurified(objects: Objects) -> Tensor:
    return objects.points


class Model(nn.Module):
    """Users call `purify`, `classify` and `segment` on arrays. The rest takes tensors."""

    part_owners: Tensor

    def __init__(self, config: Config, schedule: str = "fast", seed: int | None = None) -> None:
        super().__init__()
        self.config, self.domain = config, domain_of(config)
        self.schedule = find_schedule(schedule, config)
        widths = config.segmenter
        self.segmenter = Segmenter(config.classes, widths) if widths else None
        self.purifier = Purifier(config)
        self.encoder = Encoder(config)
        self.point_flow = PointFlow(config.code)
        self.register_buffer("part_owners", torch.tensor(config.parts), persistent=False)
        self.digest = ""
        self._draw, self._batching = noise_source(seed), Batching(config.points)
        self._encoder_graphs: Step | None = None
        self._flow_graphs: Step | None = None

    @property
    def classes(self) -> list[str]:
        return list(self.config.classes)

    @property
    def device(self) -> torch.device:
        return self.purifier.sigmas.device

    @torch.inference_mode()
    def purify(self, points: ArrayLike) -> Floats:
        """(B, N, 3) objects in, purified objects out: point for point, in the same frame."""
        batch, origins = _upload(points, self.device)
        starts = torch.arange(len(batch) + 1, device=self.device) * batch.shape[1]
        purified = self.purify_points(batch.flatten(0, 1), starts).view(batch.shape)
        return purified.cpu().numpy() + origins

    @torch.inference_mode()
    def classify(self, points: ArrayLike) -> Ints:
        """(B,) indices into `classes`, of the objects once purified."""
        objects = sample_batch(_upload(points, self.device)[0], self.config.points)
        return self.recognise(objects).classes.cpu().numpy()

    @torch.inference_mode()
    def segment(self, points: ArrayLike) -> Ints:
        """(B, N) part indices of the points as they are: `purify` any that may be attacked."""
        if not self.config.parts:
            raise PointSecError("this model has no parts: train one on data with part labels")
        batch = _upload(points, self.device)[0]
        objects = sample_batch(batch, self.config.points)
        asked, sampled = Packing.whole(batch), Packing(objects.distinct, self.config.points)
        nearest = kernels.neighbours(
            batch.flatten(0, 1), asked, objects.points.flatten(0, 1), sampled, 1
        )
        parts = self.recognise(objects, purify=False).components.flatten()
        return parts[nearest].view(batch.shape[:2]).cpu().numpy()

    def forward(self, objects: Objects, purify: Purify) -> tuple[Tensor, Encoding]:
        """Normalise, purify and encode: the one path of the product, its training and its attacks.

        Gives the purified points in the frame of the input, and their encoding.
        """
        normalised, placement = self.domain.normalise(objects)
        points = purify(normalised)
        return placement.restore(points), self._encode(normalised.with_points(points))

    def purifying(self, draw: Draw | None = None) -> Purify:
        """The product's purification, with its own noise unless `draw` is given."""
        return lambda objects: self.schedule.purify(self.purifier, objects, draw or self._draw)

    def purified(self, objects: Objects, purify: Purify) -> Tensor:
        """The points of `forward` alone, for another classifier or none."""
        normalised, placement = self.domain.normalise(objects)
        return objects.points + (purify(normalised) - normalised.points) * placement.units

    def recognise(
        self,
        objects: Objects,
        chances: Tensor | None = None,
        *,
        purify: bool = True,
        draw: Draw | None = None,
    ) -> Recognition:
        """`chances` (B, classes) is what the segmenter made of the objects, if it proposed them."""
        rows = worth_encoding(objects, chances)
        how = self.purifying(draw) if purify else unpurified
        points, encoding = self._in_batches(objects[rows], how)
        encoding = encoding.among(rows, len(objects))
        calibrated, logits = self.class_logits(encoding.class_scores, chances, objects.findings)
        classes = logits.argmax(1)
        return Recognition(
            points=objects.points.index_copy(0, rows, points),
            distinct=objects.distinct,
            codes=encoding.codes,
            class_scores=encoding.class_scores,
            logits=logits,
            classes=classes,
            scores=calibrated.softmax(1).gather(1, classes[:, None])[:, 0],
            components=point_components(encoding, classes, self.part_owners, self.config.points),
            tampered=tampered(objects.findings, logits, self.config.classes),
        )

    def class_logits(
        self, class_scores: Tensor, chances: Tensor | None, findings: Findings | None
    ) -> tuple[Tensor, Tensor]:
        """Calibrated; and weighed by the cost of a miss, so that the largest is the class."""
        if not self.segmenter or chances is None:
            return class_scores, class_scores
        calibrated = presumed(self.segmenter.fuse(chances, class_scores), findings)
        return calibrated, calibrated + self.segmenter.leans

    def cut_out(self, xyz: Tensor, ground: Ground) -> Clusters:
        return (self.segmenter or self.domain.clusters)(xyz, ground)

    def purify_points(
        self, xyz: Tensor, starts: Tensor, findings: Findings | None = None
    ) -> Tensor:
        """Purify objects of any size, point for point: object i is xyz[starts[i]:starts[i + 1]].

        Without `findings`, the schedule judges each patch by itself.
        """
        rows, distinct = deal_patches(
            xyz, starts, self.config.points, self.config.spread, local=self.domain.local_patches
        )
        purified = torch.empty_like(xyz)
        for some in self._batching.slices(len(rows), self.device):
            patches = Objects.without_scene(xyz[rows[some]], distinct[some])
            if findings:
                owners = torch.bucketize(rows[some, 0].contiguous(), starts[1:].long(), right=True)
                patches = replace(patches, findings=findings[owners])
            purified[rows[some]] = self.purified(patches, self.purifying())
        return purified

    def on(self, schedule: Schedule) -> "Model":
        """The same networks on another schedule."""
        twin = copy.copy(self)
        twin.schedule = schedule
        return twin

    def drop_segmenter(self) -> None:
        self.segmenter, self.config = None, self.config.model_copy(update={"segmenter": None})

    def save(self, folder: Path) -> None:
        write_bundle(folder, self.config, self)

    @torch.inference_mode()
    def tune(self, tuning: Tuning) -> None:
        self._batching = Batching(self.config.points, tuning.half)
        if tuning.graphs and self.device.type == "cuda":
            self.capture_graphs()

    def capture_graphs(self) -> None:
        """Of the purifier, only a round on road objects: its other work depends on the data."""
        size = self.config.points
        one = sample_batch(torch.randn(1, size, 3, device=self.device), size)
        with self._batching.precision(self.device):
            example = one.points, one.distinct, one.context
            self._encoder_graphs = GraphedByObject(self.encoder.step, example)
            if self.config.metric:
                self.purifier.capture_graphs(one.points, one.distinct)
        example_codes = one.points.new_zeros((1, self.config.code))
        self._flow_graphs = GraphedByObject(
            partial(to_latent, self.point_flow), (one.points, example_codes)
        )

    def to_latent(self, points: Tensor, codes: Tensor) -> LatentPoints:
        return LatentPoints(
            *(self._flow_graphs or partial(to_latent, self.point_flow))(points, codes)
        )

    def _encode(self, objects: Objects) -> Encoding:
        if self._encoder_graphs:
            return Encoding(
                *self._encoder_graphs(objects.points, objects.distinct, objects.context)
            )
        return self.encoder(objects)

    def _in_batches(self, objects: Objects, purify: Purify) -> tuple[Tensor, Encoding]:
        if not objects:
            return objects.points, Encoding.none(self.config, self.device)
        with self._batching.precision(self.device):
            batches = self._batching.slices(len(objects), self.device)
            if len(batches) == 1:
                return self.forward(objects, purify)
            parts = [self(objects[rows], purify) for rows in batches]
        points, encodings = zip(*parts, strict=True)
        return torch.cat(points), Encoding.join(encodings)


def load_model(
    name: str | Path = DEFAULT_BUNDLE,
    device: str = "auto",
    schedule: str = "fast",
    seed: int | None = None,
) -> Model:
    """A shipped bundle by name, or one made by `pointsec train` by path.

    The purifier's noise is unpredictable unless `seed` is given.
    """
    keep_freed_memory()
    model = Model(read_config(name), schedule, seed)
    model.digest = load_weights(find_bundle(name), model)
    fold_norms(model.eval())
    return model.to(choose_device(device)).requires_grad_(False)


def _upload(points: ArrayLike, device: torch.device) -> tuple[Tensor, Floats]:
    """Each object relative to its first point, so that float32 holds it wherever it lies."""
    array = np.asarray(points)
    if array.ndim != 3 or array.shape[2] != 3 or not array.shape[1]:
        raise PointSecError(f"objects must have the shape (B, N, 3), not {array.shape}")
    if not np.isfinite(array).all():
        raise PointSecError("objects must not hold NaN or infinity")
    array = array.astype(np.result_type(array, np.float32), copy=False)
    origins = array[:, :1]
    relative = np.ascontiguousarray(array - origins, np.float32)
    return torch.from_numpy(relative).to(device), origins
