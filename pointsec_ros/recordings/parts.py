"""What a block's parts hold: every item of a recording but its sweeps. See docs/recordings.md."""

import json
import struct
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import zstandard

from pointsec_ros.clouds.messages import Wire
from pointsec_ros.clouds.records import (
    Attachment,
    BagFacts,
    Extra,
    FilePiece,
    Metadata,
    Record,
    Topic,
    check_numbers,
    check_texts,
)
from pointsec_ros.clouds.storage.common import inflate
from pointsec_ros.errors import RefusedError
from pointsec_ros.seal.contents import MALFORMED, pack, unpack
from pointsec_ros.seal.originals import pack_original, unpack_original

_SHORT, _LONG, _RECORD, _CONTENTS = range(4)  # a part's first byte
_EXTRAS: dict[int, type[Extra]] = {4: Attachment, 5: Metadata, 6: BagFacts, 7: FilePiece}
_TAGS = {kind: tag for tag, kind in _EXTRAS.items()}
_SHORT_HEAD, _LONG_HEAD = struct.Struct("<BHQ"), struct.Struct("<BHQQI")


@dataclass(frozen=True)
class Contents:
    """The table that the recording's messages name their topics by."""

    profile: str = "ros2"
    topics: Sequence[Topic] = ()


Part = Record | Contents | Extra


def encode_record(record: Record, number: int | None) -> bytes:
    """`number` is its topic's place in the table of contents."""
    time_ns, publish_ns = record.time_ns, record.publish_ns
    if number is None or number >> 16 or time_ns < 0 or record.file or record.notes:
        return bytes([_RECORD]) + pack(*pack_original(record))
    if publish_ns is None and not record.sequence:
        return _SHORT_HEAD.pack(_SHORT, number, time_ns) + record.wire
    published = time_ns if publish_ns is None else publish_ns
    return _LONG_HEAD.pack(_LONG, number, time_ns, published, record.sequence) + record.wire


def encode_contents(contents: Contents) -> bytes:
    table = {"profile": contents.profile, "topics": [topic.as_json() for topic in contents.topics]}
    return bytes([_CONTENTS]) + zstandard.compress(json.dumps(table).encode(), 9)


def encode_extra(extra: Extra) -> bytes:
    description = {entry.name: getattr(extra, entry.name) for entry in fields(extra)}
    body = description.pop("data", b"")
    return bytes([_TAGS[type(extra)]]) + pack(description, body)


def decode(part: memoryview, topics: Sequence[Topic] | None) -> Part:
    """`topics` are those of the table of contents, if that has been found."""
    try:
        tag = part[0]
        if tag in (_SHORT, _LONG):
            return _message(part, topics)
        if tag == _CONTENTS:
            table = json.loads(bytes(inflate("zstd", part[1:])))
            check_texts(table["profile"])
            return Contents(table["profile"], [Topic.from_json(entry) for entry in table["topics"]])
        description, body = unpack(part[1:])
        if tag == _RECORD:
            return unpack_original(description, body)
        return _extra(_EXTRAS[tag], description, body)
    except (LookupError, TypeError, ValueError, ArithmeticError, RecursionError, struct.error):
        raise RefusedError(MALFORMED) from None


def is_contents(part: memoryview | None) -> bool:
    return part is not None and part[:1] == bytes([_CONTENTS])


def _message(part: memoryview, topics: Sequence[Topic] | None) -> Record:
    if topics is None:
        raise RefusedError("both copies of the recording's table of topics are missing")
    if part[0] == _SHORT:
        _, number, time_ns = _SHORT_HEAD.unpack_from(part)
        return Record(topics[number], time_ns, part[_SHORT_HEAD.size :])
    _, number, time_ns, publish_ns, sequence = _LONG_HEAD.unpack_from(part)
    return Record(topics[number], time_ns, part[_LONG_HEAD.size :], publish_ns, sequence)


def _extra(kind: type[Extra], description: dict[str, Any], body: Wire) -> Extra:
    for entry in fields(kind):
        if entry.name == "data":
            description["data"] = body
        elif entry.type is int:
            check_numbers(
                description[entry.name], within=range(1 << (63 if kind is FilePiece else 64))
            )
        elif entry.type is str:
            check_texts(description[entry.name])
        else:
            description[entry.name] = dict(description[entry.name])
            check_texts(*description[entry.name], *description[entry.name].values())
    return kind(**description)
