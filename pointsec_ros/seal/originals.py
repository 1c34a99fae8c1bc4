"""A record as the description and body of a sweep's first box, and back."""

from typing import Any

from pointsec_ros.clouds.messages import Wire
from pointsec_ros.clouds.records import Record, Topic
from pointsec_ros.seal.compression import compress, expand


def pack_original(record: Record, stride: int) -> tuple[dict[str, Any], Wire]:
    """A sweep is compressed, by the `stride` of its points."""
    description = {"topic": vars(record.topic), "time_ns": record.time_ns}
    if 0 < stride <= len(record.wire):
        return description | {"stride": stride}, compress(record.wire, stride)
    return description, record.wire


def unpack_original(description: dict[str, Any], body: Wire) -> Record:
    wire = expand(body, description["stride"]) if "stride" in description else body
    return Record(Topic(**description["topic"]), description["time_ns"], wire)
