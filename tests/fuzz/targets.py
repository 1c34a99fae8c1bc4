"""What the fuzzer feeds. A target may refuse its input with a PointSecError only."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import zstandard

from pointsec_ros.clouds import qos
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import CLASSES, POINT_CLOUD, TOTALS, TYPES, Header, deserialise
from pointsec_ros.clouds.records import (
    ROS1,
    Attachment,
    BagFacts,
    FilePiece,
    Metadata,
    Record,
    Recording,
    SourceFile,
    Topic,
)
from pointsec_ros.clouds.sinks import open_output
from pointsec_ros.clouds.sources import open_recording
from pointsec_ros.clouds.storage.common import ignore
from pointsec_ros.clouds.storage.metadata import read_description
from pointsec_ros.compute import kernels
from pointsec_ros.errors import PointSecError
from pointsec_ros.latent.flows import PointFlow
from pointsec_ros.latent.mask import mask
from pointsec_ros.latent.objects import flow_arrays
from pointsec_ros.latent.public import LatentReader
from pointsec_ros.networks.bundle import DEFAULT_BUNDLE, read_config
from pointsec_ros.recordings import parts
from pointsec_ros.recordings.sealing import Sealer
from pointsec_ros.recordings.verdict import Status
from pointsec_ros.recordings.verify import verify_recording
from pointsec_ros.scene.mount import Mount
from pointsec_ros.seal import topics
from pointsec_ros.seal.envelope import Facts, Kind
from pointsec_ros.seal.keys import throwaway_pair
from pointsec_ros.seal.message_keys import OBJECTS, ORIGINAL, Box, MessageKey, decrypt
from pointsec_ros.seal.proof import ClassesChecker
from pointsec_ros.seal.publication import MaskedObjects, Publisher
from pointsec_ros.seal.restoration import Restoration
from pointsec_ros.seal.sharing import rewrap
from pointsec_ros.seal.streams import Session

VEHICLE, READER = throwaway_pair()
CLOUD = Cloud.from_xyz(Header(5, "lidar"), np.arange(36, dtype="f4").reshape(2, 6, 3))
SWEEP = replace(Record.of(CLOUD), file=SourceFile("a.bin", CLOUD.data.tobytes))
NOTES = Topic("/notes", "std_msgs/msg/String", qos=qos.LATCHED, metadata=(("a", "b"),))
NOTE = Record(NOTES, 7, b"\0\1\0\0\2\0\0\0a\0", 6, 1)
EXTRAS = [
    Attachment("a", "text/plain", 1, 2, b"data"),
    Metadata("run", {"driver": "A"}),
    BagFacts({"route": "7"}, "jazzy"),
    FilePiece("a/b", 4, 1, 0, b"data"),
]
ENDINGS = (".mcap", ".db3", ".bag")
SCRATCH = TemporaryDirectory()
read_latent = LatentReader()


def layout(wire):
    with suppress(PointSecError):
        cloud = Cloud.from_wire(wire).checked()
        data, step, offsets = cloud.float_records()
        assert not len(cloud) or (len(cloud) - 1) * step + max(offsets) + 4 <= len(data)
        unpacked = kernels.unpack(torch.tensor(data), len(cloud), step, offsets).numpy()
        np.testing.assert_array_equal(unpacked, cloud.coordinates())
        rows = np.arange(min(len(cloud), 3))
        again = Cloud.from_wire(cloud.with_moved(rows, unpacked[rows]).to_wire())
        assert (again.header, again.fields) == (cloud.header, cloud.fields)
        Mount().frame(cloud.some_points(64))
        read_latent(cloud)


def envelope(data):
    """By the first byte: a box or an end as a trusted vehicle could sign it, or any message."""
    mode, wire = data[:1], data[1:]
    stream, key = Session(VEHICLE).stream("/t"), MessageKey()
    if mode in (b"\0", b"\1"):
        boxes = [key.lock(box, wire if box == data[0] else _boxes()[box]) for box in (0, 1)]
        wire = stream.seal(CLOUD.header, Facts(Kind.SWEEP), key, boxes)[1]
    elif mode == b"\2":
        wire = stream.seal(Header(), Facts(Kind.END), None, [Box.of(wire), Box.of(b"")])[1]
    with suppress(PointSecError):
        message = Restoration(READER, wire)
        if message.kind == Kind.END:
            message.envelope.stream_counts()
        assert set(map(bytes, filter(None, message.parts()))) <= {b"one", b"two"}
        original = message.original()
        assert mode < b"\2" or (original.wire, message.header) == (SWEEP.wire, CLOUD.header)
        message.objects(torch.device("cpu"))


def proof(data):
    check = ClassesChecker(READER.vehicles)
    with suppress(PointSecError):
        check(classes := deserialise(CLASSES, data), Cloud.from_wire(_published()[topics.LATENT]))
        assert classes.labels == deserialise(CLASSES, _published()[topics.CLASSES]).labels
    with suppress(PointSecError):
        check.totals(totals := deserialise(TOTALS, data))
        assert (totals.labels, list(totals.counts)) == (["vehicle"], [3])


def part(data):
    """As a trusted vehicle could seal it. A table's text is compressed for the fuzzer."""
    if data[:1] == b"{":
        data = b"\3" + zstandard.compress(data)
    with suppress(PointSecError):
        item = parts.decode(memoryview(data), [NOTES])
        if data[0] > 1:
            with (
                TemporaryDirectory(dir=SCRATCH.name) as folder,
                open_output(Path(folder, "out" + ("", *ENDINGS)[len(data) % 4])) as write,
            ):
                for entry in item.topics if isinstance(item, parts.Contents) else [item]:
                    write(entry)


def order(data):
    """Each three bytes edit a recording, which is whole only if every topic is as it was."""
    genuine, other = _recordings()
    records = list(genuine)
    for edit, first, second in zip(*[iter(data[:24])] * 3, strict=False):
        at, to, edit = first % len(records), second % len(records), edit % 7
        chosen = records[at]
        if edit == 0:
            records.insert(to, records.pop(at))
        elif edit == 1:
            records.insert(to, chosen)
        elif edit == 2:
            del records[at]
        else:
            records[at] = (
                other[to % len(other)],
                replace(chosen, topic=records[to].topic),
                replace(chosen, topic=topics.CONTEXT),
                replace(chosen, time_ns=second),
            )[edit - 3]
    counts = Counter(record.topic for record in records)
    recording = Recording("fuzzed", counts, lambda *_: iter(records), lambda _: iter(()))
    with suppress(PointSecError):
        is_whole = verify_recording(recording, READER.vehicles).status == Status.WHOLE
        before, after = (sorted(r, key=lambda x: x.topic.name) for r in (genuine, records))
        assert is_whole == (after == before)


def bag(data):
    """The first byte chooses the format."""
    path = Path(SCRATCH.name, "fuzzed" + ENDINGS[sum(data[:1]) % 3])
    path.write_bytes(data[1:])
    with suppress(PointSecError), open_recording(path) as recording:
        list(recording.extras(ignore))
        assert all(topic.is_latched in (True, False) for topic in recording.counts)
        list(recording.read(recording.names()))


def metadata(data):
    (path := Path(SCRATCH.name, "metadata.yaml")).write_bytes(data)
    read_description(path)
    if offered := qos.portable(data.decode(errors="replace")):
        assert qos.portable(offered) == offered


def _publish(stream, record):
    publisher, key = Publisher(stream, read_config(DEFAULT_BUNDLE), "", "class"), MessageKey()
    ones = {"codes": (1, 2), "centres": (1, 1, 3), "radii": (1, 1, 1)}
    arrays = {name: np.ones(shape, "f4") for name, shape in ones.items()}
    arrays["symbols"], arrays["ranges"] = mask(np.ones((1, 4, 3), "f4"), key.mask_key)
    arrays |= flow_arrays(PointFlow(2)) | {"classes": np.int32([1]), "distinct": np.int32([4])}
    objects = MaskedObjects(arrays, np.ones((1, 4), int), np.ones((1, 2)), {"vehicle": 3})
    original = publisher.lock_original(key, record, CLOUD, 0)
    return publisher.publish(CLOUD.header, record.time_ns, key, original, objects, room=0)


@cache
def _published():
    return _publish(Session(VEHICLE).stream(topics.PROTECTED.name), SWEEP)


@cache
def _boxes():
    message = Restoration(READER, _published()[topics.PROTECTED])
    boxes = message.envelope.boxes
    return [
        bytes(decrypt(message.key.box_key, n, boxes[n].ciphertext)) for n in (ORIGINAL, OBJECTS)
    ]


@cache
def _recordings():
    found = [], []
    for records in found:
        session = Session(VEHICLE)
        sealer = Sealer(session, parts.Contents("ros2", [NOTES]), records.append)
        for time_ns in (10, 20, 30):
            sealer.add(replace(NOTE, time_ns=time_ns - 1))
            sealer.room_for(sweep := replace(SWEEP, time_ns=time_ns))
            sealer.add_sweep("", time_ns, _publish(session.stream(topics.PROTECTED.name), sweep))
        sealer.end(0)
    return found


def _envelopes():
    stream = Session(VEHICLE).stream("/t")
    block, sweep = stream.seal_block([b"one", b"two"], 0, 0), _published()[topics.PROTECTED]
    shared = [
        rewrap(Restoration(READER, w), VEHICLE.readers, p) for w, p in ((sweep, None), (block, [1]))
    ]
    signed = [b"\0" + _boxes()[0], b"\1" + _boxes()[1], b'\2[["/t", "00", 1]]']
    return signed + [b"\3" + bytes(wire) for wire in (sweep, block, stream.end(), *shared)]


def _parts():
    table = zstandard.decompress(parts.encode_contents(parts.Contents("ros2", [NOTES]))[1:])
    records = [parts.encode_record(NOTE, 0), parts.encode_record(SWEEP, None)]
    return [table, *records, *map(parts.encode_extra, EXTRAS)]


def _written(name, items):
    with TemporaryDirectory() as folder:
        with open_output(path := Path(folder, name)) as write:
            for item in items:
                write(item)
        return (path / "metadata.yaml" if path.is_dir() else path).read_bytes()


def _bags():
    definition = TYPES.generate_msgdef(POINT_CLOUD)[0]
    in_ros1 = Topic("/points", POINT_CLOUD, definition, encoding=ROS1)
    items = (
        [NOTE, SWEEP, *EXTRAS],
        [NOTE, SWEEP],
        [Record(in_ros1, 1, TYPES.cdr_to_ros1(SWEEP.wire, POINT_CLOUD))],
    )
    whole = [bytes([n]) + _written(f"a{ending}", items[n]) for n, ending in enumerate(ENDINGS)]
    return whole + [content[:-99] for content in whole]


SEEDS = {
    layout: lambda: [bytes(CLOUD.to_wire()), bytes(_published()[topics.LATENT])],
    envelope: _envelopes,
    proof: lambda: [bytes(_published()[topic]) for topic in (topics.CLASSES, topics.TOTALS)],
    part: _parts,
    order: lambda: [b"", *(bytes([edit, 2, 9]) for edit in range(7))],
    bag: _bags,
    metadata: lambda: [_written("a", [NOTE, EXTRAS[2]]), qos.LATCHED.encode()],
}
