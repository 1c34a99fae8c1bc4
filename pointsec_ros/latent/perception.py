"""All that was found in one sweep, and the two forms in which it leaves the device."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.compute.devices import download, surviving_full_memory
from pointsec_ros.latent.flows import PointFlow
from pointsec_ros.latent.objects import LatentObjects, to_latent
from pointsec_ros.latent.recognition import Recognition
from pointsec_ros.scene.clusters import Clusters
from pointsec_ros.scene.ground import Ground
from pointsec_ros.scene.mount import Frame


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
    def latent(self, flow: PointFlow) -> LatentObjects:
        seen, frame = self.seen, self.frame
        points = seen.points @ seen.points.new_tensor(frame.rotation) if frame else seen.points
        latent = to_latent(flow, points, seen.codes)
        found = download(
            {
                **latent._asdict(),
                "codes": seen.codes,
                "classes": seen.classes.int(),
                "distinct": seen.distinct,
                "components": seen.components,
                "scores": seen.scores,
                "tampered": seen.tampered,
                "places": seen.points.mean(1),
            }
        )
        if frame and frame.origin.any():
            found["centres"] = found["centres"] + frame.origin
        return LatentObjects(**found, frame=frame)
