"""What each format stored must open in every later release. Never make these files again.

Their keys are test keys, and protect nothing.
"""

import hashlib
import json
import shutil
import struct
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
import zstandard
from cryptography.hazmat.primitives import hashes, hpke, serialization
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand
from rosbags.highlevel import AnyReader

from pointsec_ros import read_clouds
from pointsec_ros.cli.main import main
from pointsec_ros.seal.keyring import make_reader, trust
from pointsec_ros.seal.keys import VehicleKeys

KEYS = Path(__file__).parent / "1/keys"


@pytest.fixture(params=[1, 2])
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


def test_the_stored_bag_opens_whole(stored, keys, tmp_path):
    assert VehicleKeys.load(keys / "vehicle").readers
    assert main(["decrypt", stored.bag, str(tmp_path / "out"), "--keys", str(keys / "reader")]) == 0
    with AnyReader([tmp_path / "out"]) as bag:
        note, sweep = (data for *_, data in bag.messages())
    assert b"sealed too" in note
    assert hashlib.sha256(sweep).hexdigest() == stored.original_sha256
    assert (
        main(
            [
                "decrypt",
                stored.bag,
                str(tmp_path / "objects"),
                "--keys",
                str(keys / "reader"),
                "--purified",
            ]
        )
        == 0
    )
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
        with AnyReader([tmp_path / f"{name}.mcap"]) as bag:
            *notes, sweep = (data for *_, data in bag.messages())
        assert hashlib.sha256(sweep).hexdigest() == stored.original_sha256
        assert any(b"sealed too" in note for note in notes) == has_note


@pytest.mark.parametrize("extra", [[], ["--vehicle", str(KEYS / "vehicle/vehicle.pub")]])
def test_the_stored_classes_read_without_a_key(stored, extra, capsys):
    assert main(["classify", stored.bag, "--json", *extra]) == 0
    assert sorted(json.loads(capsys.readouterr().out)["labels"]) == stored.labels


def test_the_specification_alone_opens_it(stored):
    """docs/security.md step by step, with none of PointSec's code."""
    with AnyReader([Path(stored.bag)]) as bag:
        connection, _, data = next(bag.messages(bag.topics["/pointsec/protected"].connections))
        message = bag.deserialize(data, connection.msgtype)
    envelope = message.envelope.tobytes()
    stamp = message.header.stamp
    frame = message.header.frame_id
    magic, version, readers, first, second = struct.unpack_from("<4sHHII", envelope)
    assert (magic, version, readers, len(envelope)) == (
        b"PSEC",
        stored.version,
        1,
        160 + first + second + 64,
    )
    boxes = envelope[160 : 160 + first], envelope[160 + first : -64]

    header = struct.pack("<qI", stamp.sec * 10**9 + stamp.nanosec, len(frame)) + frame.encode()
    digests = b"".join(hashlib.sha256(box).digest() for box in boxes)
    vehicle = serialization.load_pem_public_key((KEYS / "vehicle/vehicle.pub").read_bytes())
    vehicle.verify(envelope[-64:], b"pointsec/1 envelope" + header + envelope[:160] + digests)

    identity = serialization.load_pem_private_key((KEYS / "reader/reader.key").read_bytes(), None)
    suite = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
    secret = suite.decrypt(envelope[80:160], identity, info=b"pointsec/1 key" + envelope[16:80])
    box_key, mask_key = (
        HKDFExpand(hashes.SHA256(), 32, info).derive(secret)
        for info in (b"pointsec/1 boxes", b"pointsec/1 mask")
    )
    bodies = []
    for number, box in enumerate(boxes):
        plain = AESGCM(box_key).decrypt(number.to_bytes(12, "little"), box, None)
        text, body = struct.unpack_from("<II", plain)
        bodies.append(plain[8 + text : 8 + text + body])
        if stride := json.loads(plain[8 : 8 + text]).get("stride"):
            planes = np.frombuffer(zstandard.decompress(bodies[-1]), np.uint8)
            count, size = len(planes) // stride, 1 if stride % 4 else 4
            by_byte = planes[: count * stride].reshape(-1, size, count).astype(np.int64)
            folded = (by_byte << 8 * np.arange(size)[:, None]).sum(1)
            words = np.where(folded % 2, -(folded + 1) // 2, folded // 2).cumsum(1)
            bodies[-1] = words.T.astype(f"<u{size}").tobytes() + planes[count * stride :].tobytes()
    assert hashlib.sha256(bodies[0]).hexdigest() == stored.original_sha256

    a = safetensors.numpy.load(bodies[1])
    stream = (
        Cipher(algorithms.AES(mask_key), modes.CTR(bytes(16)))
        .encryptor()
        .update(bytes(a["symbols"].nbytes))
    )
    steps = (a["symbols"] - np.frombuffer(stream, "<u2").reshape(a["symbols"].shape)).view("<i2")
    r = steps * a["ranges"] / 32767

    def linear(name, x):
        return x @ a[f"flow.{name}.weight"].T + a[f"flow.{name}.bias"]

    c = linear("from_code.2", linear("from_code.0", a["codes"]).clip(0))[:, None]
    d = np.tanh(linear("coupling", (c[..., 6:] + r[..., :1] * a["flow.from_x"]).clip(0)))
    u = np.concatenate([r[..., :1], (r[..., 1:] - 2 * d[..., 2:]) / np.exp(d[..., :2] / 2)], 2)
    points = (u - np.tanh(c[..., 3:6])) / np.exp(3 / (1 + np.exp(-c[..., :3]))) * a["radii"] + a[
        "centres"
    ]
    assert_objects(
        stored, np.vstack([p[:count] for p, count in zip(points, a["distinct"], strict=True)])
    )
