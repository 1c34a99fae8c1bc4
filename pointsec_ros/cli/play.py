"""`play`."""

import itertools
from argparse import Namespace
from dataclasses import replace

from pointsec_ros.cli.common import each
from pointsec_ros.clouds.messages import CLASSES, POINT_CLOUD, PROTECTED, TOTALS
from pointsec_ros.clouds.records import Record, Topic
from pointsec_ros.clouds.sources import open_recording
from pointsec_ros.errors import CloudError
from pointsec_ros.nodes.dds.listener import installed
from pointsec_ros.nodes.dds.session import ros_node
from pointsec_ros.nodes.dds.transport import stay_on_host
from pointsec_ros.nodes.tools.player import Player
from pointsec_ros.scene.static_transforms import TF_MESSAGE, TOPIC
from pointsec_ros.seal import topics

_PUBLIC = (PROTECTED, POINT_CLOUD, CLASSES, TOTALS)
_BULK = (topics.SEALED.name, topics.CONTEXT.name)  # they hold no sweeps for a live reader


def play(options: Namespace) -> None:
    stay_on_host()
    with open_recording(options.input) as recording, ros_node("pointsec_play") as node:
        if recording.names(PROTECTED) and not options.topic:
            names = {
                t: t.name for t in recording.counts if t.type in _PUBLIC and t.name not in _BULK
            }
        else:
            name = recording.cloud_topic(options.topic)
            names = {Topic(name, POINT_CLOUD): options.to or name}
        if not recording.count([topic.name for topic in names]):
            raise CloudError(f"{recording.name} is empty: it holds no messages to play")
        if TOPIC in recording.names(TF_MESSAGE) and installed([TF_MESSAGE]):
            names[Topic(TOPIC, TF_MESSAGE)] = TOPIC
        player, played = Player(node, names), [topic.name for topic in names]
        player.wait_for_listener(60)
        passes = itertools.count() if options.loop else range(1)
        records = (record for _ in passes for record in each(recording, played, _as_played))
        for _ in player.play(records, options.speed):
            pass


def _as_played(record: Record) -> Record:
    """Clouds of every type go out as PointCloud2, which needs no further package."""
    return replace(record, wire=record.as_point_cloud()) if record.topic.holds_clouds else record
