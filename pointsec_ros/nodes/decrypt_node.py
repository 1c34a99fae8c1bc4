"""Protected messages in; the original sweep and its purified objects out, on this host only."""

import os
from functools import partial
from pathlib import Path
from urllib.parse import quote

import numpy as np

from pointsec_ros.arrays import Floats
from pointsec_ros.clouds.boxes import boxes_of
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.errors import RefusedError
from pointsec_ros.nodes import annotations
from pointsec_ros.nodes.dds.ingress import Ingress
from pointsec_ros.nodes.dds.transport import stay_on_host
from pointsec_ros.nodes.settings import DecryptSettings
from pointsec_ros.nodes.stage import Job, stage
from pointsec_ros.seal import topics
from pointsec_ros.seal.keys import ReaderKeys
from pointsec_ros.seal.replay import ReplayGuard
from pointsec_ros.seal.restoration import Restoration
from pointsec_ros.seal.topics import Publication


def main() -> None:
    unconfined = dict(os.environ)
    stay_on_host()
    with stage("decrypt_node", DecryptSettings) as this:
        settings = this.settings
        keys = ReaderKeys.load(settings.keys)  # before Torch, so that a mistake shows at once
        from pointsec_ros.compute.devices import choose_device
        from pointsec_ros.latent.objects import warm_up

        device = choose_device(settings.device)
        warm_up(device)
        state = _state_file(f"{this.node.get_fully_qualified_name()} {this.input}")
        guard = None if settings.allow_replay else ReplayGuard(state, settings.max_age)

        def check(wire: bytes) -> Job:
            message = Restoration(keys, wire)
            if not message.has_objects:
                raise RefusedError("the message holds no sweep")
            if guard:
                guard.admit(message.origin)
            return partial(restore, message)

        def restore(message: Restoration) -> Publication:
            objects, results = message.objects(device), Publication()
            if message.has_original:
                results[topics.RESTORED] = message.original().wire
            results[topics.OBJECTS] = objects.to_wire()
            if watched := [topic for topic in annotations.TOPICS if this.is_heard(topic)]:
                boxes = list(boxes_of(*_parted(objects, message.classes)))
                results |= {
                    topic: annotations.annotate(topic, message.header, boxes, message.classes)
                    for topic in watched
                }
            return results

        with Ingress(
            this.input, unconfined, lambda wire: this.admit(partial(check, wire)), this.lose
        ) as ingress:
            this.serve([topics.RESTORED, topics.OBJECTS, *annotations.TOPICS], ingress.start)


def _parted(objects: Cloud, classes: list[str]) -> tuple[list[str], list[Floats]]:
    firsts = np.unique(objects.column("object"), return_index=True)[1]
    labels = [classes[label] for label in objects.column("label").ravel()[firsts]]
    return labels, np.split(objects.coordinates(np.float64), firsts)[1:]


def _state_file(owner: str) -> Path:
    home = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser()
    return home / "pointsec" / f"{quote(owner, safe='')}.json"
