"""Sweeps in; protected, latent and class messages out."""

from pointsec_ros.clouds.messages import POINT_CLOUD
from pointsec_ros.clouds.records import Record, Topic
from pointsec_ros.nodes.dds.transport import face_network
from pointsec_ros.nodes.settings import ProtectSettings
from pointsec_ros.nodes.stage import stage
from pointsec_ros.seal import topics
from pointsec_ros.seal.keys import VehicleKeys


def main() -> None:
    face_network()
    with stage("protect_node", ProtectSettings) as this:
        settings, source = this.settings, Topic(this.input, POINT_CLOUD)
        keys = VehicleKeys.load(settings.keys)  # before Torch, so that a mistake shows at once
        from pointsec_ros.protection import Protector

        protect = Protector(
            keys, settings.perceiver(), settings.disclose, originals=not settings.objects_only
        )

        def work(wire: bytes) -> topics.Publication:
            return protect(Record(source, this.node.get_clock().now().nanoseconds, wire))

        disclosed = [] if settings.disclose == "none" else [topics.LATENT, topics.CLASSES]
        this.serve([topics.PROTECTED, *disclosed], lambda: this.listen(POINT_CLOUD, work))
