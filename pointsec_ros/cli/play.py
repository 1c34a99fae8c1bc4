"""`play`."""

import itertools
from argparse import Namespace

from pointsec_ros.cli.common import each
from pointsec_ros.clouds.messages import CLASSES, POINT_CLOUD, PROTECTED
from pointsec_ros.clouds.sources import open_recording
from pointsec_ros.errors import CloudError
from pointsec_ros.nodes.dds.session import ros_node
from pointsec_ros.nodes.dds.transport import stay_on_host
from pointsec_ros.nodes.tools.player import Player
from pointsec_ros.seal import topics


def play(options: Namespace) -> None:
    stay_on_host()
    with open_recording(options.input) as recording, ros_node("pointsec_play") as node:
        if recording.names(PROTECTED) and not options.topic:
            public = [t for t in recording.counts if t.type in (PROTECTED, POINT_CLOUD, CLASSES)]
            names = {topic: topic.name for topic in public if topic.name != topics.SEALED.name}
        else:
            name = recording.cloud_topic(options.topic)
            names = {topic: options.to or name for topic in recording.counts if topic.name == name}
        played = [topic.name for topic in names]
        if not recording.count(played):
            raise CloudError(f"{recording.name} is empty: it holds no messages to play")
        player = Player(node, names)
        player.wait_for_listener(60)
        passes = itertools.count() if options.loop else range(1)
        records = (r for _ in passes for r in each(recording, played, lambda record: record))
        for _ in player.play(records, options.speed):
            pass
