"""The time of each stage of perception, and of each schedule."""

import torch

from pointsec_ros.arrays import Floats
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.latent.objects import LatentObjects
from pointsec_ros.latent.perception import Perception
from pointsec_ros.model import Model
from pointsec_ros.offline.evaluation.stopwatch import Stopwatch
from pointsec_ros.offline.evaluation.tables import Cell
from pointsec_ros.pipeline import Perceiver
from pointsec_ros.purify.plane_fits import PAPER


@torch.inference_mode()
def perceive_by_stage(
    perceiver: Perceiver, watch: Stopwatch, cloud: Cloud
) -> tuple[Perception, LatentObjects]:
    """What `Perceiver.perceive` and `encode` give, with a lap for each stage."""
    xyz, frame = perceiver.unpack(cloud)
    watch.lap("unpack")
    ground = perceiver.find_ground(xyz)
    watch.lap("ground")
    clusters = perceiver.propose(xyz, ground)
    watch.lap("objects")
    objects = perceiver.sample(xyz, ground, clusters)
    watch.lap("sampling")
    objects = perceiver.inspect(xyz, ground, objects)
    watch.lap("scan lines")
    perception = Perception(frame, ground, clusters, perceiver.classify(objects, clusters))
    watch.lap("purify and classify")
    latent = perception.latent(perceiver.model.to_latent)
    watch.lap("flow")
    return perception, latent


def schedule_times(watch: Stopwatch, model: Model, points: Floats, repeats: int) -> dict[str, Cell]:
    """Milliseconds to purify objects (B, N, 3) on the model's own schedule, and on the paper's."""
    quick = watch.median(model.purify, [points], repeats)
    slow = watch.median(model.on(PAPER).purify, [points], 1)
    return {"fast": quick, "paper": slow, "x": slow / quick}
