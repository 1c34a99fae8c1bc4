"""Copy a recording, with the clouds of one topic changed, as `purify` does."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from pointsec_ros.clouds.cloud import UNREAD, Cloud
from pointsec_ros.clouds.messages import POINT_CLOUD, TYPES
from pointsec_ros.clouds.records import ROS1, Record, Recording, Topic
from pointsec_ros.clouds.sinks import open_output
from pointsec_ros.clouds.sources import Setbacks
from pointsec_ros.recordings.losses import Losses, stored_with_progress

_SEQ_SIZE = 4  # ROS 1's header begins with it
_log = logging.getLogger(__name__)


def rewrite_recording(
    recording: Recording, output: Path, name: str, change: Callable[[Cloud], Cloud]
) -> None:
    """A cloud that cannot be changed is left out."""
    losses, setbacks = Losses(), Setbacks(recording.name)
    with open_output(output, profile=recording.profile) as sink:
        write = losses.guarding(sink)
        for topic in (topic for topic in recording.stored_counts if topic.name != name):
            write(topic)

        def sweeps() -> Iterator[Record]:
            for record in stored_with_progress(recording, losses):
                if record.topic.name == name:
                    yield record
                else:
                    write(record)

        for record in setbacks.past(sweeps(), lambda r: _with_cloud(r, change(r.cloud()))):
            write(record)
        for extra in recording.extras(losses):
            write(extra)
    if setbacks.count:
        losses(f"{setbacks.count} cloud(s) are left out")
    losses.report(output)


def _with_cloud(record: Record, cloud: Cloud) -> Record:
    """A cloud of any other type becomes a PointCloud2."""
    topic, wire = record.topic, cloud.to_wire()
    if topic.ros2_type != POINT_CLOUD:
        topic = Topic(topic.name, POINT_CLOUD, qos=topic.in_ros2.qos)
    elif topic.encoding == ROS1:
        in_ros1 = TYPES.cdr_to_ros1(wire, POINT_CLOUD)
        wire = memoryview(b"".join([record.wire[:_SEQ_SIZE], in_ros1[_SEQ_SIZE:]]))
    if record.file and UNREAD in cloud.file_notes:
        _log.warning("%s: not copied: %s", record.file.name, cloud.file_notes[UNREAD])
    return replace(record, topic=topic, wire=wire, notes=cloud.file_notes or None, file=None)
