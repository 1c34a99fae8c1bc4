"""Latent clouds in; classes and parts out. It holds no key and needs no Torch."""

import numpy as np

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import POINT_CLOUD, classes_message
from pointsec_ros.latent.public import LatentReader
from pointsec_ros.nodes.dds.transport import face_network
from pointsec_ros.nodes.settings import ClassifySettings
from pointsec_ros.nodes.stage import stage
from pointsec_ros.seal import topics
from pointsec_ros.seal.topics import Publication


def main() -> None:
    face_network()
    with stage("classify_node", ClassifySettings) as this:
        read = LatentReader(this.settings.model)

        def classify(_: str, wire: bytes) -> Publication:
            cloud = Cloud.from_wire(wire)
            reading = read(cloud)
            results = {topics.LATENT_CLASSES: classes_message(cloud.header, reading.labels)}
            if reading.parts is not None:
                points = cloud.coordinates().reshape(cloud.height, cloud.width, 3)
                parts = Cloud.from_xyz(cloud.header, points, part=reading.parts.astype(np.uint32))
                results[topics.LATENT_PARTS] = parts.to_wire()
            return results

        outputs = [topics.LATENT_CLASSES, topics.LATENT_PARTS]
        this.serve(outputs, lambda: this.listen([POINT_CLOUD], classify))
