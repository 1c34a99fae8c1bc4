"""Which of a recording's topics are LiDAR sweeps, and the namespace that each is published in."""

import logging
from collections.abc import Sequence

from pointsec_ros.clouds.records import Recording
from pointsec_ros.clouds.storage.common import ignore
from pointsec_ros.errors import CloudError
from pointsec_ros.seal import topics

# Classes cost some kilobytes a cloud, which is many times a radar's handful of points.
SWEEP_POINTS, FEW_CLOUDS = 1000, 32
_PUBLIC = topics.LATENT, topics.CLASSES, topics.TOTALS, topics.LATENT_CLASSES, topics.LATENT_PARTS
PUBLIC_NAMES = tuple(topic.name for topic in _PUBLIC)  # in any namespace
_log = logging.getLogger(__name__)


def choose_sensors(recording: Recording, wanted: Sequence[str]) -> dict[str, str]:
    """The namespace for each topic that gets classes: those `wanted`, or else every LiDAR's."""
    if wanted:
        names = sorted({recording.cloud_topic(name) for name in wanted})
    else:
        derived = (*PUBLIC_NAMES, topics.OBJECTS.name)
        names = [name for name in recording.sensor_names() if not name.endswith(derived)]
        maps = {topic.name for topic in recording.stored_counts if topic.is_latched}
        names = [name for name in names if name not in maps] or names
        names = [name for name in names if _holds_sweeps(recording, name)]
    if len(names) == 1:
        return {names[0]: ""}
    full = [f"/{name.strip('/')}" for name in names]
    parents = [name.rpartition("/")[0] for name in full]
    return dict(zip(names, parents if len(set(parents)) == len(names) else full, strict=True))


def _holds_sweeps(recording: Recording, name: str) -> bool:
    least = SWEEP_POINTS if recording.count([name]) > FEW_CLOUDS else 1
    cause = f"its clouds have fewer than {least} points" if least > 1 else "it holds no points"
    for record in recording.stored([name], ignore):
        try:
            if len(record.cloud().checked()) >= least:
                return True
        except CloudError as error:
            cause = str(error)
    if recording.count([name]):
        _log.warning("%s gets no classes: %s", name, cause)
    return False
