"""What the fuzzer feeds. A target may refuse its input with a PointSecError only."""

from contextlib import suppress
from functools import cache

import numpy as np
import torch

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import PROTECTED, Header, serialise
from pointsec_ros.clouds.records import Record
from pointsec_ros.compute import kernels
from pointsec_ros.errors import PointSecError
from pointsec_ros.latent.flows import PointFlow
from pointsec_ros.latent.objects import flow_arrays, hide
from pointsec_ros.latent.public import LatentReader
from pointsec_ros.networks.bundle import read_config
from pointsec_ros.scene.mount import Mount
from pointsec_ros.seal import topics
from pointsec_ros.seal.envelope import OBJECTS, ORIGINAL, MessageKey, Sealer
from pointsec_ros.seal.keys import throwaway_pair
from pointsec_ros.seal.publication import Publisher
from pointsec_ros.seal.restoration import Restoration

VEHICLE, READER = throwaway_pair()
CLOUD = Cloud.from_xyz(Header(5, "lidar"), np.arange(36, dtype="f4").reshape(2, 6, 3))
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
    """By the first byte: a message as anyone can send it, or a box as a trusted vehicle could."""
    wire = data[1:]
    if signed := data[:1] in (b"\0", b"\1"):
        key, sealer = MessageKey(), Sealer(VEHICLE)
        boxes = [
            key.lock(box, wire if box == data[0] else _genuine()[1][box])
            for box in (ORIGINAL, OBJECTS)
        ]
        sealed = sealer.seal(Header(), sealer.next_origin(), key, boxes)
        wire = serialise(PROTECTED, Header(), envelope=np.frombuffer(sealed, np.uint8))
    with suppress(PointSecError):
        message = Restoration(READER, wire)
        original = message.original()
        assert signed or (original.wire, message.header) == (CLOUD.to_wire(), CLOUD.header)
        message.objects(torch.device("cpu"))


@cache
def _genuine():
    publisher, key = Publisher(VEHICLE, read_config("lidar"), "", "class"), MessageKey()
    ones = {"residuals": (1, 4, 3), "codes": (1, 2), "centres": (1, 1, 3), "radii": (1, 1, 1)}
    arrays = hide({name: np.ones(shape, "f4") for name, shape in ones.items()}, key.mask_key)
    arrays |= flow_arrays(PointFlow(2)) | {"classes": np.int32([1]), "distinct": np.int32([4])}
    original = publisher.lock_original(key, Record.of(CLOUD), CLOUD.point_step)
    published = publisher.publish(CLOUD.header, key, original, arrays, np.ones((1, 4), int))
    opened = Restoration(READER, published[topics.PROTECTED])._opened
    return published, [bytes(opened.contents(box)) for box in (ORIGINAL, OBJECTS)]


def seeds(target):
    published, (original, objects) = _genuine()
    if target is layout:
        return [bytes(CLOUD.to_wire()), bytes(published[topics.LATENT])]
    return [b"\0" + original, b"\1" + objects, b"\2" + bytes(published[topics.PROTECTED])]
