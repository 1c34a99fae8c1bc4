"""One sweep from end to end: ground, objects, purification, classes and latent points."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from pointsec_ros.clouds.cloud import Cloud, check_limits
from pointsec_ros.clouds.messages import Header
from pointsec_ros.compute import kernels
from pointsec_ros.compute.devices import download, lend, surviving_full_memory, upload
from pointsec_ros.compute.serial import serial_torch
from pointsec_ros.compute.start_up import Readings, Workload, start_up
from pointsec_ros.compute.tuning import Tuning
from pointsec_ros.errors import CloudError
from pointsec_ros.latent.objects import LatentObjects
from pointsec_ros.latent.perception import Perception, Scene
from pointsec_ros.latent.readings import (
    network_readings,
    sweep_readings,
)
from pointsec_ros.latent.recognition import Recognition, worth_purifying
from pointsec_ros.latent.survey import Survey, Surveyor, graphed
from pointsec_ros.model import Model, load_model
from pointsec_ros.networks.bundle import DEFAULT_BUNDLE
from pointsec_ros.purify.scan_lines import Sighting, inspect
from pointsec_ros.purify.snapping import back_on_lines
from pointsec_ros.scene.body import own_body
from pointsec_ros.scene.clusters import Clusters
from pointsec_ros.scene.ground import Ground
from pointsec_ros.scene.mount import AUTO, Frame, Mount
from pointsec_ros.scene.objects import Objects, members_of, sample_clusters
from pointsec_ros.scene.warm_up import warm_up_sweep

__all__ = ["Perceiver", "Perception", "Scene"]


class Perceiver:
    """Ground, objects, purification and classes. The first arguments are `load_model`'s.

    `up` and `origin` say how the cloud's frame lies: see docs/mounts.md. `body` is a box
    whose points belong to the vehicle itself, for the rare one that the segmenter does not see so.
    """

    model: Model
    _graphs: dict[object, Surveyor]  # by the segmenter that they hold, which a caller may change

    def __init__(
        self,
        model: str | Path = DEFAULT_BUNDLE,
        device: str = "auto",
        schedule: str = "fast",
        seed: int | None = None,
        tuning: Tuning | None = None,
        *,
        up: str = AUTO,
        origin: str = AUTO,
        body: str = AUTO,
    ) -> None:
        self.mount, self._body = Mount(up, origin), own_body(body)

        def load(where: str, how: Tuning) -> None:
            self.model = load_model(model, where, schedule, seed)
            self.model.tune(how)
            self._graphs = {}
            if how.graphs and self.model.device.type == "cuda" and self.model.config.metric:
                self.capture_graphs()

        with self.warming_up() as sweep:  # compiles or loads every kernel
            workload = Workload(load, lambda: self.readings(sweep), lambda: self.encode(sweep))
            self.start_up = start_up(device, tuning, workload)

    @torch.inference_mode()
    def capture_graphs(self) -> None:
        self._graphs = {self.model.segmenter: graphed(self._survey, self.model.device)}

    @contextmanager
    def warming_up(self) -> Iterator[Cloud]:
        """A sweep to warm up on, which is upright whatever the user's are."""
        mount, self.mount = self.mount, Mount(origin="0,0,0.001")  # which takes every kernel
        yield warm_up_sweep()
        self.mount = mount

    def __call__(self, xyz: ArrayLike | Cloud) -> Scene:
        """Of points (N, 3); or of a cloud, all of whose points then count, usable or not."""
        cloud = xyz if isinstance(xyz, Cloud) else _as_cloud(xyz)
        return self.perceive(cloud).scene(self.model.config.classes)

    def encode(self, cloud: Cloud) -> LatentObjects:
        """The cloud's objects in the flow's latent space, ready to be masked and sealed."""
        return self.perceive(cloud).latent(self.model.to_latent)

    @torch.inference_mode()
    @surviving_full_memory()
    @serial_torch()
    def perceive(self, cloud: Cloud) -> Perception:
        xyz, frame = self.unpack(cloud)
        return Perception(frame, *self.recognise(xyz))

    @torch.inference_mode()
    @surviving_full_memory()
    def purify(self, cloud: Cloud) -> Cloud:
        """The same cloud in the same layout, in which only distorted objects have moved."""
        xyz, frame = self.unpack(cloud)
        ground, clusters = self.cut_out(xyz)
        objects = self.inspect(xyz, ground, self.sample(xyz, ground, clusters))
        chosen = worth_purifying(objects, self.classify(objects, clusters), self.model.classes)
        rows, starts = members_of(clusters, chosen)
        if objects.findings and len(rows):
            findings = objects.findings[chosen]
            everyone = replace(findings, off_lines=chosen[chosen])  # the merely rough ones too
            purified = self.model.purify_points(xyz[rows], starts, everyone)
            purified = back_on_lines(xyz, rows, starts, purified, findings)
        else:
            purified = self.model.purify_points(xyz[rows], starts)
        moved = download({"rows": rows, "xyz": purified})
        return cloud.with_moved(moved["rows"], frame.leave(moved["xyz"]) if frame else moved["xyz"])

    @torch.inference_mode()
    def readings(self, cloud: Cloud) -> Readings:
        """Results that every sound device gives alike."""
        xyz, model = self.unpack(cloud)[0], self.model
        networks = network_readings(
            model.recognise, model.to_latent, model.config.points, model.device
        )
        return download(sweep_readings(self.survey, xyz) | networks)

    def cut_out(self, xyz: Tensor) -> tuple[Ground, Clusters]:
        ground = self.find_ground(xyz)
        return ground, self.propose(xyz, ground)

    def recognise(
        self, xyz: Tensor, *, purify: bool = True
    ) -> tuple[Ground, Clusters, Recognition]:
        found = self.survey(xyz)
        ground, clusters, objects = found.ground, found.clusters, found.objects
        objects = inspect(xyz, ground, objects, found.sighting) if purify else objects
        return ground, clusters, self.classify(objects, clusters, purify=purify)

    def survey(self, xyz: Tensor) -> Survey:
        """All that can be done without the host's say, which on a GPU may be one graph."""
        return self._graphs.get(self.model.segmenter, self._survey)(xyz)

    def _survey(self, xyz: Tensor) -> Survey:
        ground, clusters = self.cut_out(xyz)
        objects = self.sample(xyz, ground, clusters)
        return Survey(ground, clusters, objects, Sighting.of(xyz, ground, objects))

    # The stages, in their order. Each can be called by itself.

    def unpack(self, cloud: Cloud) -> tuple[Tensor, Frame | None]:
        """Upright points around the origin, and the frame that made them so, if one was needed."""
        if not len(cloud):
            logging.getLogger(__name__).warning("the cloud is empty: it has no points")
        device = self.model.device
        frame = self.model.domain.frame(self.mount, cloud)
        if frame and any(cloud.column(axis).itemsize > 4 for axis in "xyz"):
            xyz = upload(cloud.coordinates(np.float64), device)
        else:
            data, step, offsets = cloud.float_records()
            xyz = kernels.unpack(
                lend(np.ascontiguousarray(data), device), len(cloud), step, offsets
            )
        xyz = frame.entered(xyz) if frame else xyz
        return self._body.blank(xyz, frame) if self._body else xyz, frame

    def find_ground(self, xyz: Tensor) -> Ground:
        return self.model.domain.ground(xyz)

    def propose(self, xyz: Tensor, ground: Ground) -> Clusters:
        """Which points make up each object."""
        return self.model.cut_out(xyz, ground)

    def sample(self, xyz: Tensor, ground: Ground, clusters: Clusters) -> Objects:
        return sample_clusters(xyz, ground, clusters, self.model.config.points)

    def inspect(self, xyz: Tensor, ground: Ground, objects: Objects) -> Objects:
        """Which objects have left the sweep's scan lines."""
        return inspect(xyz, ground, objects)

    def classify(self, objects: Objects, clusters: Clusters, *, purify: bool = True) -> Recognition:
        return self.model.recognise(objects, clusters.chances, purify=purify)


def _as_cloud(xyz: ArrayLike) -> Cloud:
    points = np.asarray(xyz)
    if points.ndim != 2 or points.shape[1] != 3:
        raise CloudError(f"points must have the shape (N, 3), not {points.shape}")
    check_limits(len(points), 0)
    return Cloud.from_xyz(
        Header(), points if points.dtype == np.float64 else points.astype(np.float32, copy=False)
    )
