"""What each format stored must open in every later release. Never make these files again.

Their keys are test keys, and protect nothing.
"""

import hashlib
import json
import shutil
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from cryptography.hazmat.primitives import serialization
from mcap.reader import make_reader as make_mcap_reader
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from pointsec_ros import read_clouds
from pointsec_ros.cli.main import main
from pointsec_ros.seal.keyring import make_reader, trust
from pointsec_ros.seal.keys import VehicleKeys
from tests.format import specification as spec

KEYS, THIRD = Path(__file__).parent / "1/keys", Path(__file__).parent / "3"
START = 1_700_000_000 * 10**9  # of the third
TYPES = get_typestore(Stores.ROS2_JAZZY)


@pytest.fixture(params=[1, 2, 3])
def stored(request):
    folder = Path(__file__).parent / str(request.param)
    expected = json.loads((folder / "expected.json").read_text())
    return SimpleNamespace(version=request.param, bag=str(folder / "protected.mcap"), **expected)


@pytest.fixture
def keys(tmp_path):
    folder = shutil.copytree(KEYS, tmp_path / "keys")
    for path in folder.rglob("*.key"):
        path.chmod(0o600)  # git does not keep this
    return folder


def assert_objects(stored, xyz):
    assert len(xyz) == stored.object_points
    np.testing.assert_allclose(xyz[::50], stored.every_50th_object_point, atol=0.002)


def notes_of(bag, stored):
    """Once its last message is known to be the original sweep."""
    with bag.open("rb") as file:
        *notes, sweep = (message.data for *_, message in make_mcap_reader(file).iter_messages())
    assert hashlib.sha256(sweep).hexdigest() == stored.original_sha256
    return b"".join(notes)


def test_the_stored_bag_opens_whole(stored, keys, run, tmp_path):
    assert VehicleKeys.load(keys / "vehicle").readers
    decrypt = partial(run, "decrypt", stored.bag, "--keys", keys / "reader")
    assert decrypt(tmp_path / "out.mcap") == decrypt(tmp_path / "objects", "--purified") == 0
    assert b"sealed too" in notes_of(tmp_path / "out.mcap", stored)
    assert_objects(stored, next(read_clouds(tmp_path / "objects")).xyz)


def test_the_stored_bag_is_verified_and_shared(stored, keys, run, tmp_path):
    vehicle, new = keys / "vehicle/vehicle.pub", tmp_path / "new"
    make_reader(new)
    trust(new, vehicle)
    readers = "--keys", keys / "reader", "--to", new / "reader.pub"
    assert run("share", stored.bag, tmp_path / "all", *readers) == 0
    assert run("share", stored.bag, tmp_path / "late", *readers, "--start", 1e-9) == 0
    proven = 0 if stored.version >= 3 else 3  # the older ones sign no end
    for bag, status in ((stored.bag, proven), (tmp_path / "all", proven), (tmp_path / "late", 3)):
        assert run("verify", bag, "--vehicle", vehicle) == status
    for name, has_note in (("all", True), ("late", False)):
        assert run("decrypt", tmp_path / name, tmp_path / f"{name}.mcap", "--keys", new) == 0
        assert (b"sealed too" in notes_of(tmp_path / f"{name}.mcap", stored)) == has_note


@pytest.mark.parametrize("extra", [[], ["--vehicle", str(KEYS / "vehicle/vehicle.pub")]])
def test_the_stored_classes_read_without_a_key(stored, extra, capsys):
    assert main(["classify", stored.bag, "--json", *extra]) == 0
    assert sorted(json.loads(capsys.readouterr().out)["labels"]) == stored.labels


def envelopes(bag):
    """Each protected message as the specification reads it, with its secret if it has one."""
    vehicle = serialization.load_pem_public_key((KEYS / "vehicle/vehicle.pub").read_bytes())
    identity = serialization.load_pem_private_key((KEYS / "reader/reader.key").read_bytes(), None)
    with AnyReader([Path(bag)]) as reader:
        for connection, _, data in reader.messages():
            if connection.msgtype.endswith("Protected"):
                e = spec.check(reader.deserialize(data, connection.msgtype), vehicle)
                yield connection.topic, e, spec.unwrap(e, identity) if e.wraps else None


def original_of(e, secret):
    return spec.original(spec.unlock(spec.derive(secret, b"boxes"), 0, e.boxes[0]))


def items_of(bag):
    blocks = (entry[1:] for entry in envelopes(bag) if entry[1].kind == spec.BLOCK and entry[2])
    return [spec.item(part) for block in blocks for part in spec.parts(*block)]


def test_the_specification_alone_opens_it(stored):
    ((e, secret),) = (rest for topic, *rest in envelopes(stored.bag) if topic.endswith("protected"))
    assert e.version == stored.version
    assert hashlib.sha256(original_of(e, secret)[1]).hexdigest() == stored.original_sha256
    assert_objects(stored, spec.objects(e, secret))


def test_the_specification_alone_shows_format_3_whole_and_opens_its_blocks():
    *messages, (_, end, _) = envelopes(THIRD / "protected.mcap")
    for topic, source, count in json.loads(end.boxes[0]):
        numbers = [e.sequence for _, e, _ in messages if e.stream == (topic, source)]
        assert numbers == list(range(count)) != []
    table, note, later, *extras, last = items_of(THIRD / "protected.mcap")
    assert table == last
    assert table[1]["topics"][0]["definition"] == "\udcff\0"
    assert table[1]["topics"][note[1][0]]["name"] == "/notes"
    assert (note[:2], later[:2]) == ((0, (1, START)), (1, (1, START + 1, START - 5, 9)))
    assert sorted(extras, key=lambda extra: extra[0]) == [
        (
            4,
            {"name": "calibration", "media_type": "text/plain", "log_ns": 1, "create_ns": 2},
            b"attached",
        ),
        (5, {"name": "run", "entries": {"driver": "A"}}, b""),
        (6, {"custom_data": {"route": "7"}, "ros_distro": "jazzy"}, b""),
        (7, {"name": "maps/a.txt", "size": 6, "modified_ns": START, "offset": 0}, b"beside"),
    ]
    assert items_of(THIRD / "window.mcap") == [table, later]


def test_all_else_of_format_3_comes_back(keys, run, tmp_path):
    reader = "--keys", keys / "reader"
    assert run("decrypt", THIRD / "protected.mcap", tmp_path / "out", *reader) == 0
    assert (tmp_path / "out/maps/a.txt").read_bytes() == b"beside"
    assert "route: '7'" in (tmp_path / "out/metadata.yaml").read_text()
    with (tmp_path / "out/out.mcap").open("rb") as file:
        bag = make_mcap_reader(file)
        assert [(m.publish_time - START, m.sequence) for *_, m in bag.iter_messages()] == [
            (0, 0),
            (-5, 9),
            (2, 4),
        ]
        assert [attachment.data for attachment in bag.iter_attachments()] == [b"attached"]
        assert next(bag.iter_metadata()).metadata == {"driver": "A"}
        assert b"\xff\0" in [schema.data for schema in bag.get_summary().schemas.values()]
    assert run("verify", THIRD / "window.mcap", "--vehicle", keys / "vehicle/vehicle.pub") == 3
    assert run("decrypt", THIRD / "window.mcap", tmp_path / "window.mcap", *reader) == 0
    assert b"later" in (tmp_path / "window.mcap").read_bytes()


def test_the_cloud_files_of_format_3_come_back(keys, run, tmp_path):
    """One holds its cloud's very bytes, one stands in for its cloud, and one lies beside it."""
    expected, found = json.loads((THIRD / "expected.json").read_text())["files"], {}
    for _, e, secret in envelopes(THIRD / "files.mcap"):
        if e.kind == spec.SWEEP:
            description, message, content = original_of(e, secret)
            if (at := description["file"]["points_at"]) is not None:
                points = TYPES.deserialize_cdr(message, description["topic"]["type"]).data
                content = content[:at] + points.tobytes() + content[at:]
            found[description["file"]["name"]] = hashlib.sha256(content).hexdigest()
    assert found == expected
    decrypt = partial(run, "decrypt", THIRD / "files.mcap", "--keys", keys / "reader")
    assert decrypt(tmp_path / "files", "--as-recorded") == decrypt(tmp_path / "bag") == 0
    files = (tmp_path / "files").iterdir()
    assert {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files} == expected
    assert list(map(len, read_clouds(tmp_path / "bag"))) == [5, 1, 200]


def test_a_sweep_that_was_stored_as_rays_comes_back(keys, run, tmp_path):
    expected = "d29df5a9a4e244581a15b35b21bd67c36c6f8ebf625f2c58e294ca0d08dd273a"
    (sweep,) = (rest for _, *rest in envelopes(THIRD / "rays.mcap") if rest[0].kind == spec.SWEEP)
    description, message, _ = original_of(*sweep)
    assert description["rays"] == [0, 1, 2]
    assert hashlib.sha256(message).hexdigest() == expected
    assert run("decrypt", THIRD / "rays.mcap", tmp_path / "a.mcap", "--keys", keys / "reader") == 0
    notes_of(tmp_path / "a.mcap", SimpleNamespace(original_sha256=expected))
