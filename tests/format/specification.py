"""A reader written from docs/format.md and docs/recordings.md, with none of PointSec's code."""

import hashlib
import json
import struct
from itertools import accumulate, pairwise
from types import SimpleNamespace

import numpy as np
import safetensors.numpy
import zstandard
from cryptography.hazmat.primitives import hashes, hpke
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

SWEEP, BLOCK, END = 0, 3, 4
SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)


def sha256(data):
    return hashlib.sha256(data).digest()


def cut(data, *sizes):
    """Pieces of these sizes, and the rest."""
    return [data[a:b] for a, b in pairwise([*accumulate(sizes, initial=0), len(data)])]


def check(message, vehicle):
    """The public side of a `Protected` message."""
    data, shared = message.envelope.tobytes(), None
    if data[:4] == b"PSHR":
        readers, size = struct.unpack_from("<HI", data, 4)
        lead, *shared, checksum, data = cut(data, 10, *[size] * readers, 32)
    magic, version, readers, *sizes = struct.unpack_from("<4sHHII", data)
    assert magic == b"PSEC"
    e = SimpleNamespace(version=version, sequence=struct.unpack_from("<Q", data, 64)[0], kind=SWEEP)
    if version < 3:
        head, *e.boxes, signature, _ = cut(data, 80 + 80 * readers, *sizes, 64)
        _, e.origin, *e.wraps, _ = cut(head, 16, 64, *[80] * readers)
    else:
        (length,) = struct.unpack_from("<H", data, 88)
        head, *e.boxes, signature, wraps = cut(data, 90 + length + 58, *sizes, 64)
        _, e.origin, facts = cut(head, 16, 74 + length)
        e.kind, _, _, e.first_ns, _, digest = struct.unpack("<BBQqq32s", facts)
        e.stream = e.origin[74:].decode(), e.origin[64:72].hex()
        e.wraps = cut(wraps, *[80] * readers)[:-1]
        assert shared is not None or sha256(wraps) == digest
    if shared is not None:
        assert sha256(b"".join([lead, *shared, e.origin])) == checksum
        e.wraps = shared
    stamp, frame = message.header.stamp, message.header.frame_id.encode()
    header = struct.pack("<qI", stamp.sec * 10**9 + stamp.nanosec, len(frame)) + frame
    purpose = b"pointsec/3 envelope" if version == 3 else b"pointsec/1 envelope"
    vehicle.verify(signature, b"".join([purpose, header, head, *map(sha256, e.boxes)]))
    return e


def unwrap(e, identity):
    return SUITE.decrypt(e.wraps[0], identity, info=b"pointsec/1 key" + e.origin)


def derive(secret, purpose):
    return HKDFExpand(hashes.SHA256(), 32, b"pointsec/1 " + purpose).derive(secret)


def keystream(key, size):
    return Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor().update(bytes(size))


def unlock(key, number, box):
    return AESGCM(key).decrypt(number.to_bytes(12, "little"), box, None)


def unpack(packed):
    _, text, body, _ = cut(packed, 8, *struct.unpack_from("<II", packed))
    return json.loads(text), body


def original(packed):
    """Its description, the message, and the file that it was read from, if any."""
    description, body = unpack(packed)
    file, content = description.get("file"), None
    if file:
        body, frame = cut(body, file["start"])
        content = zstandard.decompress(frame)
    if "stride" in description:
        body = expand(body, description)
    return description, body, content


def expand(body, description):
    steps, stride, rays = [], description["stride"], description.get("rays")
    if body[:4] == bytes.fromhex("502A4D18"):
        _, values, body = cut(body, 8, int.from_bytes(body[4:8], "little"))
        steps = np.frombuffer(values, "<i4").tolist()
    planes = np.frombuffer(zstandard.decompress(body), np.uint8)
    start, count = description.get("points", (0, len(planes) // stride))
    size = 1 if stride % 4 and "points" not in description else 4
    words = (stride + size - 1) // size
    by_byte, beams, rest = cut(planes, (words + 2 * bool(rays)) * size * count, count * bool(rays))
    folded = (by_byte.reshape(-1, size, count).astype(int) << 8 * np.arange(size)[:, None]).sum(1)
    signed = np.where(folded % 2, -(folded + 1) // 2, folded // 2)
    columns = signed[:words].cumsum(1).astype(f"<i{size}")
    while steps:
        (column, scale, _), records, odd, steps = cut(steps, 3, steps[2], steps[2])
        columns[column] = (columns[column].astype("<f4") / np.float32(scale)).view("<i4")
        columns[column, records] = odd
    if rays:
        columns[list(rays)] = points_of(*columns[list(rays)], *signed[words:].astype("i4"))
        columns = columns[:, (beams.cumsum() % 256).argsort(kind="stable").argsort()]
    points = columns.T.copy().view("u1")[:, :stride]
    return rest[:start].tobytes() + points.tobytes() + rest[start:].tobytes()


def points_of(ahead, bearing, slope, beside_error, height_error):
    a = ahead.view("f4")
    a = np.where((ahead >= 0x35800000) & (ahead < 0x49800000), a, np.float32(0))
    t = (bearing % 2**24 - 2**23).astype("f4") * np.float32(2**-24)
    s = a / (1 - t * t)
    beside = ((t + t) * s).view("i4") + beside_error
    z = (slope.astype("f4") * np.float32(2**-23) * ((1 + t * t) * s)).view("i4") + height_error
    back, right = (word ^ np.int32(-(2**31)) for word in (ahead, beside))
    turned = [(ahead, beside), (right, ahead), (back, right), (beside, back)]
    return *np.choose(bearing // 2**24, turned), z


def objects(e, secret):
    a = safetensors.numpy.load(unpack(unlock(derive(secret, b"boxes"), 1, e.boxes[1]))[1])
    stream = keystream(derive(secret, b"mask"), a["symbols"].nbytes)
    steps = (a["symbols"] - np.frombuffer(stream, "<u2").reshape(a["symbols"].shape)).view("<i2")
    r = steps * a["ranges"] / 32767

    def linear(name, x):
        return x @ a[f"flow.{name}.weight"].T + a[f"flow.{name}.bias"]

    c = linear("from_code.2", linear("from_code.0", a["codes"]).clip(0))[:, None]
    d = np.tanh(linear("coupling", (c[..., 6:] + r[..., :1] * a["flow.from_x"]).clip(0)))
    u = np.concatenate([r[..., :1], (r[..., 1:] - 2 * d[..., 2:]) / np.exp(d[..., :2] / 2)], 2)
    unit = (u - np.tanh(c[..., 3:6])) / np.exp(3 / (1 + np.exp(-c[..., :3])))
    points = unit * a["radii"] + a["centres"]
    return np.vstack([p[:count] for p, count in zip(points, a["distinct"], strict=True)])


def parts(e, secret):
    """Those of a block that the secret opens."""
    is_whole = len(secret) == 32
    box_key = derive(secret, b"boxes") if is_whole else secret[:32]
    count = int.from_bytes(unlock(box_key, 1, e.boxes[1]), "little")
    index, rest = cut(e.boxes[0], 4 * count + 16)
    locked = cut(rest, *struct.unpack(f"<{count}I", unlock(box_key, 0, index)))
    if is_whole:
        keys = enumerate(cut(keystream(derive(secret, b"parts"), 32 * count), *[32] * count)[:-1])
    else:
        keys = struct.iter_unpack("<I32s", secret[36:])
    return [unlock(key, 0, locked[number]) for number, key in keys]


def item(part):
    """Its first byte, its fields and its body."""
    if part[0] in (0, 1):
        head = struct.Struct(("<HQ", "<HQQI")[part[0]])
        return part[0], head.unpack_from(part, 1), part[1 + head.size :]
    if part[0] == 3:
        return 3, json.loads(zstandard.decompress(part[1:])), b""
    return part[0], *unpack(part[1:])
