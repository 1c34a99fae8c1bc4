"""Tell a perceiver how the recording's sensors are mounted."""

import logging

from pointsec_ros.clouds.records import Recording
from pointsec_ros.clouds.storage.common import ignore
from pointsec_ros.errors import CloudError
from pointsec_ros.scene.static_transforms import TF_MESSAGE, TOPIC, StaticTransforms

_log = logging.getLogger(__name__)


def read_static_transforms(recording: Recording, transforms: StaticTransforms) -> None:
    """All of them before the first sweep, since a recorder may log them late."""
    problem = None
    for record in recording.stored([TOPIC], ignore):
        try:
            if (record := record.in_ros2()).topic.ros2_type == TF_MESSAGE:
                transforms.add(record.wire)
        except CloudError as error:
            problem = error
    if problem:
        _log.warning("some of %s says nothing of the mounts: %s", TOPIC, problem)
