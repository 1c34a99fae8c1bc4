"""Bags are made and compared by the `mcap` library, not by PointSec's own code."""

from types import SimpleNamespace
from typing import NamedTuple

import pytest
from mcap.reader import NonSeekingReader
from mcap.writer import CompressionType, Writer

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import POINT_CLOUD, Header
from pointsec_ros.clouds.sources import open_recording
from pointsec_ros.recordings.protect import Protection, protect_recording

START = 1_700_000_000 * 10**9
TRANSIENT_LOCAL = (
    "- {history: 1, depth: 1, reliability: 1, durability: 1, deadline: {sec: 0, nsec: 0},"
    " lifespan: {sec: 0, nsec: 0}, liveliness: 1, liveliness_lease_duration: {sec: 0, nsec: 0},"
    " avoid_ros_namespace_conventions: false}"
)


class Channel(NamedTuple):
    topic: str
    schema: tuple | None = ("acme/msg/Blob", "ros2msg", b"uint8[] data")
    encoding: str = "cdr"
    metadata: tuple = ()


class Message(NamedTuple):
    channel: Channel
    log_time: int
    data: bytes
    publish_time: int = 0
    sequence: int = 0


def write(path, messages, channels=(), attachments=(), metadata=(), profile="ros2", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        writer, numbers = Writer(file, compression=CompressionType.NONE, **options), {}
        writer.start(profile)
        for channel in dict.fromkeys([*channels, *(message.channel for message in messages)]):
            schema = writer.register_schema(*channel.schema) if channel.schema else 0
            described = channel.topic, channel.encoding, schema, dict(channel.metadata)
            numbers[channel] = writer.register_channel(*described)
        for channel, *rest in messages:
            writer.add_message(numbers[channel], *rest)
        for attachment in attachments:
            writer.add_attachment(*attachment)
        for name, entries in metadata:
            writer.add_metadata(name, entries)
        writer.finish()
    return path


def read(path):
    """In the file's order, and without rosbag2's description of the file itself."""
    from mcap import records
    from mcap.stream_reader import StreamReader

    path = path / f"{path.name}.mcap" if path.is_dir() else path
    found = SimpleNamespace(messages=[], attachments=[], metadata=[])
    schemas, channels = {0: None}, {}
    with path.open("rb") as file:
        found.profile = NonSeekingReader(file).get_header().profile
        file.seek(0)
        for r in StreamReader(file, validate_crcs=True).records:
            if isinstance(r, records.Schema):
                schemas[r.id] = r.name, r.encoding, r.data
            elif isinstance(r, records.Channel):
                pairs = tuple(sorted(r.metadata.items()))
                channels[r.id] = Channel(r.topic, schemas[r.schema_id], r.message_encoding, pairs)
            elif isinstance(r, records.Message):
                rest = r.log_time, r.data, r.publish_time, r.sequence
                found.messages.append(Message(channels[r.channel_id], *rest))
            elif isinstance(r, records.Attachment):
                found.attachments.append((r.create_time, r.log_time, r.name, r.media_type, r.data))
            elif isinstance(r, records.Metadata) and r.name != "rosbag2":
                found.metadata.append((r.name, r.metadata))
    found.channels = set(channels.values())
    return found


@pytest.fixture(scope="session")
def mcap(sweeps):
    def sweep(topic, time_ns, xyz=sweeps[0].xyz[::6]):
        wire = bytes(Cloud.from_xyz(Header(time_ns, "lidar"), xyz).to_wire())
        return Message(
            Channel(topic, (POINT_CLOUD, "ros2msg", b"# a cloud")), time_ns, wire, time_ns
        )

    latched = (("offered_qos_profiles", TRANSIENT_LOCAL),)
    return SimpleNamespace(
        write=write,
        read=read,
        sweep=sweep,
        Channel=Channel,
        Message=Message,
        start=START,
        latched=lambda topic: Channel(topic, metadata=latched),
    )


@pytest.fixture(scope="session")
def protect(vehicle, perceiver):
    """As the command does, but without loading the model each time."""

    def protect(source, output, **options):
        with open_recording(source) as recording:
            protect_recording(recording, output, Protection(vehicle, lambda: perceiver, **options))
        return output

    return protect


@pytest.fixture(scope="session")
def drive(mcap, protect, tmp_path_factory):
    """A second with two LiDARs at 10 Hz, an IMU at 100 Hz, and latched topics."""
    folder, tick = tmp_path_factory.mktemp("drive"), 10**7
    static, route, log = map(mcap.latched, ("/tf_static", "/route", "/rosout"))
    messages = [Message(Channel("/imu"), START + n * tick, b"imu %d" % n) for n in range(100)]
    for n, channel in enumerate((static, static, route, log, route), 1):
        messages.append(Message(channel, START + n * tick + 1, b"latched %d" % n))
    for n in range(10):
        messages.append(mcap.sweep("/front/points", START + (10 * n + 2) * tick + 2))
        messages.append(mcap.sweep("/rear/points", START + (10 * n + 7) * tick + 2))
    messages.sort(key=lambda message: message.log_time)
    clear = write(folder / "clear.mcap", messages, attachments=[(1, 2, "notes", "", b"secret")])
    return SimpleNamespace(
        messages=messages,
        clear=clear,
        protected=protect(clear, folder / "protected.mcap"),
        again=protect(clear, folder / "again.mcap"),
    )


@pytest.fixture
def decrypt(run, keys):
    return lambda *arguments, keys=keys: run("decrypt", *arguments, "--keys", keys / "reader")


@pytest.fixture
def verify(run, keys, capsys):
    def verify(bag):
        capsys.readouterr()
        status = run("verify", bag, "--vehicle", keys / "vehicle/vehicle.pub")
        return status, "".join(capsys.readouterr())

    return verify
