"""Sweeps in; the same sweeps out with their objects purified, on this host only."""

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import POINT_CLOUD
from pointsec_ros.nodes.dds.transport import stay_on_host
from pointsec_ros.nodes.settings import PurifySettings
from pointsec_ros.nodes.stage import stage
from pointsec_ros.seal import topics


def main() -> None:
    stay_on_host()
    with stage("purify_node", PurifySettings) as this:
        purify = this.settings.perceiver().purify

        def work(wire: bytes) -> topics.Publication:
            return {topics.PURIFIED: purify(Cloud.from_wire(wire)).to_wire()}

        this.serve([topics.PURIFIED], lambda: this.listen(POINT_CLOUD, work))
