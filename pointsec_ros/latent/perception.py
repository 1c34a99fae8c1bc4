"""All that was found in one sweep, and the two forms in which it leaves the device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.compute.devices import download, surviving_full_memory
from pointsec_ros.compute.serial import serial_torch
from pointsec_ros.latent.flows import PointFlow
from pointsec_ros.latent.objects import LatentObjects, LatentPoints, to_latent
from pointsec_ros.latent.recognition import Recognition
from pointsec_ros.scene.clusters import Clusters
from pointsec_ros.scene.ground import Ground
from pointsec_ros.scene.mount import Frame

ToLatent = Callable[[Tensor, Tensor], LatentPoints]  # of points and codes


@dataclass(frozen=True)
class Scene:
    is_ground: Bools  # (N,)
    point_object: Ints  # (N,) index into `labels`, or -1
    labels: list[str]
    objects: list[Floats]  # the purified sample of each object, in the sweep's frame
    scores: Floats  # (B,) the chance that each label is right
    tampered: Bools  # (B,) whether each object's points have left the sensor's own pattern
    frame: Frame | None = None  # how the sweep was stood upright, if it had to be


@dataclass(frozen=True)
class Perception:
    """On the device, and upright."""

    frame: Frame | None
    ground: Ground
    clusters: Clusters
    seen: Recognition

    def scene(self, class_names: Sequence[str]) -> Scene:
        seen, frame = self.seen, self.frame
        found = download(
            {
                "is_ground": self.ground.is_ground,
                "point_object": self.clusters.point_object,
                "scores": seen.scores,
                "tampered": seen.tampered,
                "points": seen.points,
                "distinct": seen.distinct,
                "classes": seen.classes,
            }
        )
        points, distinct = found.pop("points"), found.pop("distinct")
        samples = frame.leave(points) if frame else points
        objects = [sample[:count] for sample, count in zip(samples, distinct, strict=True)]
        labels = [class_names[index] for index in found.pop("classes")]
        return Scene(labels=labels, objects=objects, frame=frame, **found)

    @torch.inference_mode()
    @surviving_full_memory()
    @serial_torch()
    def latent(self, flow: PointFlow | ToLatent) -> LatentObjects:
        """By a flow, or by a model's `to_latent`, which may be a graph of its flow."""
        seen, frame = self.seen, self.frame
        points = seen.points @ seen.points.new_tensor(frame.rotation) if frame else seen.points
        through = partial(to_latent, flow) if isinstance(flow, PointFlow) else flow
        latent = through(points, seen.codes)
        found = download(
            {
                **latent._asdict(),
                "codes": seen.codes,
                "classes": seen.classes.int(),
                "distinct": seen.distinct,
                "components": seen.components,
                "scores": seen.scores,
                "tampered": seen.tampered,
            }
        )
        places = found["centres"][:, 0]
        places = places @ frame.rotation.T.astype(places.dtype) if frame else places
        if frame and frame.origin.any():
            found["centres"] = found["centres"] + frame.origin
        return LatentObjects(**found, places=places, frame=frame)
