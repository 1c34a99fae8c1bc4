"""The messages that a vehicle makes public for one sweep."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import safetensors.numpy

from pointsec_ros.arrays import Ints
from pointsec_ros.clouds.messages import PROTECTED, Header, Wire, classes_message, serialise
from pointsec_ros.clouds.records import Record
from pointsec_ros.errors import PointSecError
from pointsec_ros.latent.public import Legend, latent_cloud, latent_points
from pointsec_ros.networks.bundle import Config
from pointsec_ros.seal import topics
from pointsec_ros.seal.compression import compress
from pointsec_ros.seal.contents import Padder, pack
from pointsec_ros.seal.envelope import OBJECTS, ORIGINAL, Box, MessageKey, Sealer
from pointsec_ros.seal.keys import VehicleKeys
from pointsec_ros.seal.proof import prove
from pointsec_ros.seal.signatures import Origin
from pointsec_ros.seal.topics import Publication

DISCLOSE = ("none", "class", "position")
_ROAD_LATENT_POINTS = 8  # for each object: one would tell its class, and more cost bandwidth
CELL = 2.0  # metres
_OBJECT_ROOM = 1 << 18  # bytes: some 290 road objects, so that the length hides their number


class Publisher:
    def __init__(
        self, keys: VehicleKeys, config: Config, bundle_digest: str, disclose: str
    ) -> None:
        if disclose not in DISCLOSE:
            raise PointSecError(f"disclose must be one of {', '.join(DISCLOSE)}, not '{disclose}'")
        self._keys, self._legend, self._disclose = keys, Legend.of(config), disclose
        self._description = {"bundle": bundle_digest, "classes": config.classes}
        self._public_points = _ROAD_LATENT_POINTS if config.metric else config.points
        self.restart()

    def restart(self) -> None:
        """A new session, which has forgotten the lengths of the last."""
        self._sealer = Sealer(self._keys)
        self._object_padder = Padder(_OBJECT_ROOM if self._disclose == "none" else 0)
        self._original_padders: dict[str, Padder] = defaultdict(Padder)

    def lock_original(self, key: MessageKey, record: Record, stride: int = 0) -> Box:
        """A sweep is compressed, by the `stride` of its points."""
        description: dict[str, object] = {"topic": vars(record.topic), "time_ns": record.time_ns}
        body = record.wire
        if 0 < stride <= len(body):
            description["stride"], body = stride, compress(body, stride)
        return key.lock(ORIGINAL, self._original_padders[record.topic.name].pack(description, body))

    def publish(
        self,
        header: Header,
        key: MessageKey,
        original: Box,
        arrays: Mapping[str, np.ndarray],
        components: Ints | None,
    ) -> Publication:
        """Without `components`, nothing is disclosed."""
        origin = self._sealer.next_origin()
        body = safetensors.numpy.save({name: np.ascontiguousarray(a) for name, a in arrays.items()})
        # Alone, the box's length tells only the number of objects, which classes tell too.
        bare = original.is_empty and self._disclose != "none"
        packer = pack if bare else self._object_padder.pack
        objects = key.lock(OBJECTS, packer(self._description, body))
        publication = {topics.PROTECTED: self._protected(header, origin, key, original, objects)}
        if self._disclose != "none" and components is not None:
            publication |= self._disclosed(header, origin, arrays, components)
        return publication

    def seal_other(self, record: Record) -> Publication:
        """A message of any other topic of a bag. Not even its topic's name or header shows."""
        key, origin = MessageKey(), self._sealer.next_origin()
        boxes = self.lock_original(key, record), key.lock(OBJECTS, b"")
        return {topics.SEALED: self._protected(Header(), origin, key, *boxes)}

    def _protected(self, header: Header, origin: Origin, key: MessageKey, *boxes: Box) -> Wire:
        envelope = np.frombuffer(self._sealer.seal(header, origin, key, boxes), np.uint8)
        return serialise(PROTECTED, header, envelope=envelope)

    def _disclosed(
        self, header: Header, origin: Origin, arrays: Mapping[str, np.ndarray], components: Ints
    ) -> Publication:
        # Clusters come in an order that follows their places. Each shuffle has a new secret seed.
        order = np.random.default_rng().permutation(len(components))
        shown = np.s_[order, : self._public_points]
        points = latent_points(arrays["symbols"][shown], components[shown], self._legend)
        latent = latent_cloud(header, points, self._legend)
        labels = [self._legend.classes[index] for index in arrays["classes"][order]]
        located = order if self._disclose == "position" else order[:0]
        cells = np.floor(arrays["centres"][located, 0, :2].T / CELL).astype(np.int32)
        proof = prove(self._sealer.keys.signer, origin, header, labels, [*cells], latent.data.data)
        classes = classes_message(header, labels, cells, proof)
        return {topics.LATENT: latent.to_wire(), topics.CLASSES: classes}
