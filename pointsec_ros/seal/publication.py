"""The messages that a vehicle makes public for one sweep."""

import math
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import safetensors.numpy

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import Header, Wire, classes_message, serialise
from pointsec_ros.clouds.records import Record
from pointsec_ros.errors import PointSecError
from pointsec_ros.latent.public import Legend, latent_cloud, latent_points
from pointsec_ros.networks.bundle import Config
from pointsec_ros.seal import topics
from pointsec_ros.seal.compressor import Compressor
from pointsec_ros.seal.contents import Padder
from pointsec_ros.seal.envelope import Facts, Flag, Kind
from pointsec_ros.seal.message_keys import OBJECTS, ORIGINAL, Box, MessageKey
from pointsec_ros.seal.originals import pack_original
from pointsec_ros.seal.proof import prove_classes, prove_totals
from pointsec_ros.seal.signatures import Origin
from pointsec_ros.seal.streams import Stream
from pointsec_ros.seal.topics import Publication

DISCLOSE = ("none", "class", "position")
CELL = 2.0  # metres
_ROAD_LATENT_POINTS = 8  # for each object: one would tell its class, and more cost bandwidth
_OBJECT_ROOM = 1 << 18  # bytes: some 290 road objects, so that the length hides their number


@dataclass(frozen=True)
class MaskedObjects:
    """A sweep's objects, masked under the key of the message that will hold them."""

    arrays: Mapping[str, np.ndarray]  # sealed
    components: Ints  # (B, N) each point's component of the public mixture
    places: Floats  # (B, 2) level, and relative to the sensor
    totals: Mapping[str, int] | None = None  # the distinct road users so far


class Publisher:
    def __init__(self, stream: Stream, config: Config, bundle_digest: str, disclose: str) -> None:
        if disclose not in DISCLOSE:
            raise PointSecError(f"disclose must be one of {', '.join(DISCLOSE)}, not '{disclose}'")
        self.stream, self._legend, self._disclose = stream, Legend.of(config), disclose
        self._description = {"bundle": bundle_digest, "classes": config.classes}
        self._public_points = _ROAD_LATENT_POINTS if config.metric else config.points
        # Beside public classes, the length of the objects' box tells nothing more.
        hidden = disclose == "none"
        self._object_padder = Padder(_OBJECT_ROOM, coarse=True) if hidden else Padder(headroom=1)
        self._original_padder, self._compress = Padder(), Compressor()

    def lock_original(
        self, key: MessageKey, record: Record, cloud: Cloud | None, room: float
    ) -> Box:
        """Padding ends where it would take the message's two boxes past `room` bytes."""
        compress = None if cloud is None else partial(self._compress, cloud)
        if self._disclose != "none":  # or this box's length would tell the number of objects
            room -= self._object_padder.last_size
        packed = self._original_padder.pack(*pack_original(record, compress), room)
        return key.lock(ORIGINAL, packed)

    def publish(
        self,
        header: Header,
        time_ns: int,
        key: MessageKey,
        original: Box | None,
        objects: MaskedObjects | None,
        kind: Kind = Kind.SWEEP,
        room: float = math.inf,
    ) -> Publication:
        shown = objects if self._disclose != "none" else None
        flags = Flag.CLASSES if shown else Flag.NONE
        flags |= Flag.TOTALS if shown and shown.totals else Flag.NONE
        if original:
            room -= len(original.ciphertext)
        elif shown:
            room = 0  # alone, the objects' box tells only their number, which classes tell too
        contents = self._pack(objects, room) if objects else b""
        boxes = original or key.lock(ORIGINAL, b""), key.lock(OBJECTS, contents)
        facts = Facts(kind, flags, first_ns=time_ns, last_ns=time_ns)
        origin, protected = self.stream.seal(header, facts, key, boxes)
        publication = {topics.PROTECTED: protected}
        if shown:
            publication |= self._disclosed(header, origin, shown)
        if shown and shown.totals:
            publication[topics.TOTALS] = self._totals(header, origin, shown.totals)
        return publication

    def _pack(self, objects: MaskedObjects, room: float) -> bytearray:
        arrays = {name: np.ascontiguousarray(array) for name, array in objects.arrays.items()}
        return self._object_padder.pack(self._description, safetensors.numpy.save(arrays), room)

    def _disclosed(self, header: Header, origin: Origin, objects: MaskedObjects) -> Publication:
        # Clusters come in an order that follows their places.
        order = np.frombuffer(secrets.token_bytes(8 * len(objects.components)), "u8").argsort()
        shown, arrays = np.s_[order, : self._public_points], objects.arrays
        points = latent_points(arrays["symbols"][shown], objects.components[shown], self._legend)
        latent = latent_cloud(header, points, self._legend)
        labels = [*map(self._legend.classes.__getitem__, arrays["classes"][order].tolist())]
        located = order if self._disclose == "position" else order[:0]
        cells = np.floor(objects.places[located].T / CELL).astype(np.int32)
        proof = prove_classes(self.stream.keys.signer, origin, labels, cells, latent)
        classes = classes_message(header, labels, cells, proof)
        return {topics.LATENT: latent.to_wire(), topics.CLASSES: classes}

    def _totals(self, header: Header, origin: Origin, totals: Mapping[str, int]) -> Wire:
        labels, counts = list(totals), np.array(list(totals.values()), np.uint32)
        proof = prove_totals(self.stream.keys.signer, origin, header, labels, counts)
        signature = np.frombuffer(proof, np.uint8)
        return serialise(topics.TOTALS.type, header, labels=labels, counts=counts, proof=signature)
