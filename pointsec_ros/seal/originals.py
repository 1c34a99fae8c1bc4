"""A record as the description and body of a sweep's first box, and back."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import zstandard

from pointsec_ros.clouds.cloud import MAX_BYTES, Cloud
from pointsec_ros.clouds.files import READABLE, read_file
from pointsec_ros.clouds.messages import Wire
from pointsec_ros.clouds.records import Record, SourceFile, Topic
from pointsec_ros.clouds.staging import scratch_folder
from pointsec_ros.errors import CloudError
from pointsec_ros.seal.compression import expand

Packed = tuple[dict[str, Any], Wire]  # a description and a body
_OPTIONAL = ("publish_ns", "sequence", "notes")


def pack_original(record: Record, compress: Callable[[Wire], Packed] | None = None) -> Packed:
    description: dict[str, Any] = {"topic": record.topic.as_json(), "time_ns": record.time_ns}
    for name in _OPTIONAL:
        if (value := getattr(record, name)) != getattr(Record, name):
            description[name] = value
    layout, body = compress(record.wire) if compress else ({}, record.wire)
    if record.file:
        content = record.file.content()
        points_at, rest = _without_points(content, record.wire)
        packed = zstandard.compress(rest, 1)
        if points_at is None and len(body) + len(packed) > len(content):
            layout, body = {}, b""  # both would outgrow the file, which gives the cloud again
        description["file"] = {"name": record.file.name, "start": len(body), "points_at": points_at}
        body = b"".join([body, packed])
    return description | layout, body


def unpack_original(description: dict[str, Any], body: Wire) -> Record:
    file, source = description.get("file"), None
    packed = body[: file["start"]] if file else body
    wire = expand(packed, description) if "stride" in description else packed
    if file:
        content = _with_points(_inflated(body[file["start"] :]), file["points_at"], wire)
        source = SourceFile(file["name"], lambda: content)
        wire = wire or _read_again(source, description["time_ns"])
    optional = {name: description[name] for name in _OPTIONAL if name in description}
    topic = Topic.from_json(description["topic"])
    return Record(topic, description["time_ns"], wire, file=source, **optional).checked()


def _inflated(packed: Wire) -> bytes:
    with suppress(zstandard.ZstdError):
        if 0 <= zstandard.frame_content_size(packed) <= 4 * MAX_BYTES:
            return zstandard.decompress(packed)
    raise ValueError("it is no frame of a cloud file")


def _without_points(content: bytes, wire: Wire) -> tuple[int | None, bytes]:
    """Most binary files hold the very bytes of their cloud's data, which need not be kept twice."""
    points = Cloud.from_wire(wire).data.data
    at = content.find(points[:256])
    if at < 0 or not content.startswith(points, at):
        return None, content
    return at, content[:at] + content[at + len(points) :]


def _with_points(rest: bytes, at: int | None, wire: Wire) -> bytes:
    return rest if at is None else b"".join([rest[:at], Cloud.from_wire(wire).data.data, rest[at:]])


def _read_again(file: SourceFile, stamp_ns: int) -> Wire:
    """Nothing if this host cannot read it, as without laspy. The file itself still comes back."""
    if (suffix := PurePath(file.name).suffix.lower()) not in READABLE:
        return b""
    with scratch_folder() as folder, suppress(CloudError):
        (path := folder / f"cloud{suffix}").write_bytes(file.content())
        cloud = read_file(path)
        return replace(cloud, header=replace(cloud.header, stamp_ns=stamp_ns)).to_wire()
    return b""
