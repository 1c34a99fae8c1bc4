"""Protected messages in; the original sweep and its purified objects out, on this host only."""

from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import quote

from pointsec_ros.clouds.messages import PROTECTED
from pointsec_ros.errors import RefusedError
from pointsec_ros.nodes import annotations
from pointsec_ros.nodes.dds.confinement import DISCOVERY_SERVER
from pointsec_ros.nodes.dds.ingress import Ingress
from pointsec_ros.nodes.dds.mailbox import Backlog
from pointsec_ros.nodes.dds.relay import Task
from pointsec_ros.nodes.dds.session import ros_home
from pointsec_ros.nodes.dds.transport import STARTING_ENVIRONMENT, is_confined, stay_on_host
from pointsec_ros.nodes.settings import DecryptSettings
from pointsec_ros.nodes.stage import Job, Stage, stage
from pointsec_ros.seal import topics
from pointsec_ros.seal.envelope import Kind
from pointsec_ros.seal.following import Follower
from pointsec_ros.seal.keys import ReaderKeys, choose_vehicles
from pointsec_ros.seal.replay import ReplayGuard
from pointsec_ros.seal.restoration import Restoration
from pointsec_ros.seal.topics import Publication

if TYPE_CHECKING:
    import torch

_OUTPUTS = (topics.RESTORED, topics.SIGNER, topics.OBJECTS, *annotations.TOPICS)
_BEHIND = 3  # messages in the backlog, from which on only originals are restored


def main() -> None:
    stay_on_host()
    with stage("decrypt_node", DecryptSettings) as this:
        settings, this.jobs = this.settings, Backlog()
        keys = ReaderKeys.load(settings.keys)  # before Torch, so that a mistake shows at once
        signers = choose_vehicles(keys.vehicles, settings.vehicle)
        state = ros_home() / "pointsec" / (quote(f"{this.name} {this.input}", safe="") + ".json")
        guard = None if settings.allow_replay else ReplayGuard(state, settings.max_age)
        follower = Follower(settings.stream or this.input, signers, settings.max_age, guard)
        if is_confined() and STARTING_ENVIRONMENT.get(DISCOVERY_SERVER):
            this.log.warning(
                "%s is set, and a program that uses the server cannot hear the restored sweeps: "
                "start it with 'pointsec confine COMMAND'",
                DISCOVERY_SERVER,
            )

        def check(wire: bytes) -> Job | None:
            message = Restoration(keys, wire)
            if message.kind in (Kind.RECORD, Kind.BLOCK):
                raise RefusedError("the message holds no sweep")
            follower.admit(message.envelope)
            return None if message.kind == Kind.END else partial(_restore, this, device, message)

        def receive(_: str, wire: bytes) -> None:
            this.admit(partial(check, wire), len(wire))

        with Ingress(
            Task(this.name, this.input, [PROTECTED], host_only=False), receive, this.lose
        ) as ingress:
            from pointsec_ros.compute.devices import choose_device
            from pointsec_ros.latent.objects import warm_up

            device = choose_device(settings.device)
            warm_up(device)
            this.serve(_OUTPUTS, lambda: this.listen_through(ingress))


def _restore(
    this: Stage[DecryptSettings], device: "torch.device", message: Restoration
) -> Publication:
    """The original goes out first, whatever becomes of the objects."""
    if this.is_heard(topics.SIGNER):
        this.publish({topics.SIGNER: annotations.signer(message.envelope)})
    if message.has_original:
        this.publish({topics.RESTORED: message.original().as_point_cloud()})
    if not message.has_objects or (message.has_original and len(this.jobs) >= _BEHIND):
        return {}
    objects = message.objects(device)
    watched = [topic for topic in annotations.TOPICS if this.is_heard(topic)]
    drawn = {topics.OBJECTS: annotations.drawable(objects).to_wire()}
    return drawn | annotations.annotate(watched, message, objects)
