"""One sweep from end to end: ground, clusters, purification, classes, latent points, envelope."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from pointsec_ros import kernels
from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.clouds.cloud import MAX_POINTS, Cloud
from pointsec_ros.clouds.records import Record
from pointsec_ros.devices import download, surviving_full_memory, upload
from pointsec_ros.errors import CloudError
from pointsec_ros.latent.objects import flow_arrays, hide, to_latent
from pointsec_ros.model import Recognition, load_model
from pointsec_ros.publication import Publisher
from pointsec_ros.scene.clusters import Clusters, as_one_object, find_clusters
from pointsec_ros.scene.ground import Ground, find_ground, fit_surface
from pointsec_ros.scene.objects import sample_clusters
from pointsec_ros.scene.practice import practice_sweep
from pointsec_ros.seal.envelope import MessageKey
from pointsec_ros.seal.keys import VehicleKeys
from pointsec_ros.topics import Publication
from pointsec_ros.tuning import DEFAULT_TUNING, Graphed, Step, Tuning


@dataclass(frozen=True)
class Scene:
    is_ground: Bools  # (N,)
    point_object: Ints  # (N,) index into `labels`, or -1
    labels: list[str]
    objects: list[Floats]  # the purified sample of each object, in the sweep's frame


class Perceiver:
    """Ground, clusters, purification and classes. The arguments are those of `load_model`."""

    def __init__(
        self,
        model: str | Path = "lidar",
        device: str = "auto",
        schedule: str = "fast",
        seed: int | None = None,
        tuning: Tuning = DEFAULT_TUNING,
    ) -> None:
        self.model = load_model(model, device, schedule, seed)
        self.model.tune(tuning)
        graphs = tuning.graphs and self.model.device.type == "cuda"
        self._fit_surface: Step = Graphed(fit_surface) if graphs else fit_surface
        self.after_stage: Callable[[str], None] = lambda _: None  # the benchmark's stopwatch
        self(practice_sweep().xyz)  # these two compile or load every kernel
        self.unpack(practice_sweep())

    @torch.inference_mode()
    @surviving_full_memory()
    def __call__(self, xyz: ArrayLike) -> Scene:
        points = np.asarray(xyz, np.float32)
        if points.ndim != 2 or points.shape[1] != 3 or len(points) > MAX_POINTS:
            raise CloudError(f"points must be (N, 3) with N <= {MAX_POINTS}, not {points.shape}")
        ground, clusters, seen = self.recognise(upload(points, self.model.device))
        found = download({"ground": ground.is_ground, "owner": clusters.point_object, **vars(seen)})
        labels = [self.model.config.classes[index] for index in found["classes"]]
        objects = [p[:count] for p, count in zip(found["points"], found["distinct"], strict=True)]
        return Scene(found["ground"], found["owner"], labels, objects)

    @torch.inference_mode()
    @surviving_full_memory()
    def purify(self, cloud: Cloud) -> Cloud:
        """The same cloud in the same layout, with every point of every object purified."""
        xyz = self.unpack(cloud)
        clusters = self.cut_out(xyz)[1]
        rows = clusters.members[: clusters.starts[-1]]
        moved = download(
            {"rows": rows, "xyz": self.model.purify_points(xyz[rows], clusters.starts)}
        )
        return cloud.with_moved(moved["rows"], moved["xyz"])

    def unpack(self, cloud: Cloud) -> Tensor:
        if not len(cloud):
            logging.getLogger(__name__).warning("the cloud is empty: it has no points")
        data, step, offsets = cloud.float_records()
        xyz = kernels.unpack(upload(data, self.model.device), len(cloud), step, offsets)
        self.after_stage("unpack")
        return xyz

    def cut_out(self, xyz: Tensor) -> tuple[Ground, Clusters]:
        if not self.model.config.metric:
            return as_one_object(xyz)
        ground = find_ground(xyz, self._fit_surface)
        self.after_stage("ground")
        clusters = find_clusters(xyz, ground)
        self.after_stage("clusters")
        return ground, clusters

    def recognise(self, xyz: Tensor) -> tuple[Ground, Clusters, Recognition]:
        ground, clusters = self.cut_out(xyz)
        objects = sample_clusters(xyz, ground, clusters, self.model.config.points)
        self.after_stage("sampling")
        seen = self.model.recognise(objects)
        self.after_stage("purify and classify")
        return ground, clusters, seen


class Protector:
    """A PointCloud2 in, the public messages out."""

    def __init__(self, keys: VehicleKeys, perceiver: Perceiver, disclose: str = "class") -> None:
        self.perceiver, model = perceiver, perceiver.model
        self._flow = flow_arrays(model.point_flow)
        # While a GPU works, the CPU is free to seal the original.
        self._sealing = ThreadPoolExecutor(1) if model.device.type == "cuda" else None
        self.publisher = Publisher(keys, model.config, model.digest, disclose)
        self(Record.of(practice_sweep()))
        self.publisher = Publisher(keys, model.config, model.digest, disclose)  # a clean session

    @torch.inference_mode()
    @surviving_full_memory()
    def __call__(self, record: Record) -> Publication:
        cloud, key, lock = Cloud.from_wire(record.wire), MessageKey(), self.publisher.lock_original
        pending = self._sealing.submit(lock, key, record) if self._sealing else None
        seen = self.perceiver.recognise(self.perceiver.unpack(cloud))[2]
        latent = to_latent(self.perceiver.model.point_flow, seen.points, seen.codes)
        kept = {"classes": seen.classes.int(), "distinct": seen.distinct}
        found = download({**latent, **kept, "components": seen.components})
        arrays = hide(found, key.mask_key) | {name: found[name] for name in kept} | self._flow
        self.perceiver.after_stage("flow and mask")
        original = pending.result() if pending else lock(key, record)
        publication = self.publisher.publish(
            cloud.header, key, original, arrays, found["components"]
        )
        self.perceiver.after_stage("seal")
        return publication
