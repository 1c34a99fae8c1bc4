"""One sweep from end to end: ground, clusters, purification, classes and latent points."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.clouds.cloud import Cloud, check_limits
from pointsec_ros.clouds.messages import Header
from pointsec_ros.compute import kernels
from pointsec_ros.compute.devices import download, surviving_full_memory, upload
from pointsec_ros.compute.tuning import DEFAULT_TUNING, Graphed, Step, Tuning
from pointsec_ros.errors import CloudError
from pointsec_ros.latent.objects import LatentObjects, to_latent
from pointsec_ros.model import Recognition, load_model
from pointsec_ros.scene.clusters import Clusters, as_one_object, find_clusters
from pointsec_ros.scene.ground import Ground, find_ground, fit_surface
from pointsec_ros.scene.mount import AUTO, SAMPLE, Frame, Mount
from pointsec_ros.scene.objects import sample_clusters
from pointsec_ros.scene.warm_up import warm_up_sweep

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scene:
    is_ground: Bools  # (N,)
    point_object: Ints  # (N,) index into `labels`, or -1
    labels: list[str]
    objects: list[Floats]  # the purified sample of each object, in the sweep's frame


class Perceiver:
    """Ground, clusters, purification and classes. The first arguments are `load_model`'s.

    `up` and `origin` say how the cloud's frame lies: see docs/vehicle.md.
    """

    def __init__(
        self,
        model: str | Path = "lidar",
        device: str = "auto",
        schedule: str = "fast",
        seed: int | None = None,
        tuning: Tuning = DEFAULT_TUNING,
        *,
        up: str = AUTO,
        origin: str = AUTO,
    ) -> None:
        self._mount = Mount(up, origin)
        self.model = load_model(model, device, schedule, seed)
        self.model.tune(tuning)
        graphs = tuning.graphs and self.model.device.type == "cuda"
        self._fit_surface: Step = Graphed(fit_surface) if graphs else fit_surface
        self.after_stage: Callable[[str], None] = lambda _: None  # the benchmark's stopwatch
        with self.warming_up() as sweep:  # compiles or loads every kernel
            self(sweep)

    @contextmanager
    def warming_up(self) -> Iterator[Cloud]:
        """A sweep to warm up on, which is upright whatever the user's are."""
        mount, self._mount = self._mount, Mount()
        yield warm_up_sweep()
        self._mount = mount

    @torch.inference_mode()
    @surviving_full_memory()
    def __call__(self, xyz: ArrayLike | Cloud) -> Scene:
        """Of points (N, 3); or of a cloud, all of whose points then count, usable or not."""
        points, frame = self.unpack(xyz if isinstance(xyz, Cloud) else _as_cloud(xyz))
        ground, clusters, seen = self.recognise(points)
        found = download({"ground": ground.is_ground, "owner": clusters.point_object, **vars(seen)})
        labels = [self.model.config.classes[index] for index in found["classes"]]
        samples = frame.leave(found["points"]) if frame else found["points"]
        objects = [p[:count] for p, count in zip(samples, found["distinct"], strict=True)]
        return Scene(found["ground"], found["owner"], labels, objects)

    @torch.inference_mode()
    @surviving_full_memory()
    def purify(self, cloud: Cloud) -> Cloud:
        """The same cloud in the same layout, with every point of every object purified."""
        xyz, frame = self.unpack(cloud)
        clusters = self.cut_out(xyz)[1]
        rows = clusters.members[: clusters.starts[-1]]
        moved = download(
            {"rows": rows, "xyz": self.model.purify_points(xyz[rows], clusters.starts)}
        )
        return cloud.with_moved(moved["rows"], frame.leave(moved["xyz"]) if frame else moved["xyz"])

    @torch.inference_mode()
    @surviving_full_memory()
    def encode(self, cloud: Cloud) -> LatentObjects:
        """The cloud's objects in the flow's latent space, ready to be masked and sealed."""
        xyz, frame = self.unpack(cloud)
        seen = self.recognise(xyz)[2]
        points = seen.points @ seen.points.new_tensor(frame.rotation) if frame else seen.points
        latent = to_latent(self.model.point_flow, points, seen.codes)
        kept = {"classes": seen.classes.int(), "distinct": seen.distinct}
        found = download({**latent, **kept, "components": seen.components})
        if frame and frame.origin.any():
            found["centres"] = found["centres"] + frame.origin
        return LatentObjects(**found)

    def unpack(self, cloud: Cloud) -> tuple[Tensor, Frame | None]:
        """Upright points around the origin, and the frame that made them so, if one was needed."""
        if not len(cloud):
            _log.warning("the cloud is empty: it has no points")
        device, frame = self.model.device, None
        if self.model.config.metric:
            frame = self._mount.frame(cloud.some_points(SAMPLE), cloud.header.frame_id)
        if frame:
            xyz = upload(frame.enter(cloud.coordinates(np.float64)), device)
        else:
            data, step, offsets = cloud.float_records()
            xyz = kernels.unpack(upload(data, device), len(cloud), step, offsets)
        self.after_stage("unpack")
        return xyz, frame

    def cut_out(self, xyz: Tensor) -> tuple[Ground, Clusters]:
        if not self.model.config.metric:
            return as_one_object(xyz)
        ground = find_ground(xyz, self._fit_surface)
        self.after_stage("ground")
        clusters = find_clusters(xyz, ground)
        self.after_stage("clusters")
        return ground, clusters

    def recognise(
        self, xyz: Tensor, *, purify: bool = True
    ) -> tuple[Ground, Clusters, Recognition]:
        ground, clusters = self.cut_out(xyz)
        objects = sample_clusters(xyz, ground, clusters, self.model.config.points)
        self.after_stage("sampling")
        seen = self.model.recognise(objects, purify=purify)
        self.after_stage("purify and classify")
        return ground, clusters, seen


def _as_cloud(xyz: ArrayLike) -> Cloud:
    points = np.asarray(xyz)
    if points.ndim != 2 or points.shape[1] != 3:
        raise CloudError(f"points must have the shape (N, 3), not {points.shape}")
    check_limits(len(points), 0)
    return Cloud.from_xyz(
        Header(), points if points.dtype == np.float64 else points.astype(np.float32, copy=False)
    )
