"""Sweeps in; the same sweeps out with their objects purified, on this host only."""

from pointsec_ros.clouds.cloud_types import decode_cloud
from pointsec_ros.nodes.dds.listener import hear_static_transforms
from pointsec_ros.nodes.dds.transport import stay_on_host
from pointsec_ros.nodes.settings import PurifySettings
from pointsec_ros.nodes.stage import DRIVER_TYPES, stage
from pointsec_ros.scene import static_transforms
from pointsec_ros.seal import topics


def main() -> None:
    stay_on_host()
    with stage("purify_node", PurifySettings) as this:
        perceiver = this.settings.perceiver()

        def work(kind: str, wire: bytes) -> topics.Publication:
            return {topics.PURIFIED: perceiver.purify(decode_cloud(kind, wire)).to_wire()}

        hear_static_transforms(
            this.node, static_transforms.TOPIC, lambda _, wire: this.add_transforms(perceiver, wire)
        )
        this.serve([topics.PURIFIED], lambda: this.listen(DRIVER_TYPES, work))
