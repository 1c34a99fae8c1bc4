"""Sweeps in, from this host only; protected, latent, class and total messages out."""

from contextlib import ExitStack
from typing import TYPE_CHECKING

from pointsec_ros.clouds.records import Record, Topic
from pointsec_ros.nodes.dds.confinement import require_confinable
from pointsec_ros.nodes.dds.ingress import Ingress
from pointsec_ros.nodes.dds.listener import TRANSFORMS, resolve
from pointsec_ros.nodes.dds.relay import Task
from pointsec_ros.nodes.dds.transport import clear_is_allowed, face_network, middleware
from pointsec_ros.nodes.settings import ProtectSettings
from pointsec_ros.nodes.stage import DRIVER_TYPES, Stage, stage
from pointsec_ros.scene import static_transforms
from pointsec_ros.seal import topics
from pointsec_ros.seal.keys import VehicleKeys
from pointsec_ros.seal.streams import Session

if TYPE_CHECKING:
    from pointsec_ros.protection import Protector

_DISCLOSED = (topics.LATENT, topics.CLASSES, topics.TOTALS)
_STOP_STEP = 0.4  # seconds


def main() -> None:
    face_network()
    with stage("protect_node", ProtectSettings) as this:
        settings = this.settings
        keys = VehicleKeys.load(settings.keys)  # before Torch, so that a mistake shows at once
        if host_only := not settings.remote_driver and not clear_is_allowed():
            require_confinable(middleware())

        def receive(kind: str, wire: bytes) -> None:
            if kind == TRANSFORMS:
                return this.add_transforms(protector.perceiver, wire)
            this.received += 1
            lanes.receive(
                Record(Topic(this.input, kind), this.node.get_clock().now().nanoseconds, wire)
            )

        def lose(count: int) -> None:
            this.lose(count)
            lanes.lose(count)

        def counts() -> dict[str, int]:
            return {name: getattr(lanes, name) for name in ("published", "dropped", "classified")}

        task = Task(
            this.name,
            this.input,
            DRIVER_TYPES,
            host_only,
            resolve(this.node, static_transforms.TOPIC),
        )
        outputs = [topics.PROTECTED, *(_DISCLOSED if settings.disclose != "none" else ())]
        with Ingress(task, receive, lose) as ingress:
            protector = _protector(this, keys)
            from pointsec_ros.nodes.lanes import Lanes

            with ExitStack() as stopping:  # in reverse: no more sweeps, the end, its delivery
                stopping.callback(this.flush, topics.PROTECTED, _STOP_STEP)
                lanes = stopping.enter_context(Lanes(protector, this.publish))
                stopping.callback(ingress.stop, _STOP_STEP)
                this.serve(
                    outputs, lambda: this.listen_through(ingress), lanes.perceive_next, counts
                )


def _protector(this: Stage[ProtectSettings], keys: VehicleKeys) -> "Protector":
    settings, perceiver = this.settings, this.settings.perceiver()
    from pointsec_ros.protection import Protector, warm_up

    warm_up(perceiver)
    output = resolve(this.node, topics.PROTECTED.name[1:])
    stream = Session(keys, live=True).stream(output, this.input)
    return Protector(
        keys, perceiver, settings.disclose, originals=not settings.objects_only, stream=stream
    )
