"""What the key holder gets back from a protected message. The original needs no Torch."""

from typing import TYPE_CHECKING

import numpy as np
import safetensors.numpy

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import PROTECTED, Header, Wire, deserialise
from pointsec_ros.clouds.records import Record, Topic
from pointsec_ros.seal.contents import unpack
from pointsec_ros.seal.envelope import OBJECTS, ORIGINAL, open_envelope
from pointsec_ros.seal.keys import ReaderKeys

if TYPE_CHECKING:
    import torch


class Restoration:
    """A protected message whose signature holds and whose key this reader has."""

    def __init__(self, keys: ReaderKeys, wire: Wire) -> None:
        message = deserialise(PROTECTED, wire)
        self.header = Header.of_signed(message)
        self._opened = open_envelope(keys, self.header, message.envelope.data)
        self.origin = self._opened.origin

    @property
    def has_objects(self) -> bool:
        """False for a message of a bag's other topics."""
        return not self._opened.is_empty(OBJECTS)

    def original(self) -> Record:
        description, wire = unpack(self._opened.contents(ORIGINAL))
        return Record(Topic(**description["topic"]), description["time_ns"], wire)

    def sealed_objects(self) -> tuple[dict[str, np.ndarray], bytes]:
        """The arrays of docs/security.md, and the key of their mask."""
        body = unpack(self._opened.contents(OBJECTS))[1]
        return safetensors.numpy.load(bytes(body)), self._opened.key.mask_key

    def objects(self, device: "torch.device") -> Cloud:
        """The purified objects in place. `label` indexes the classes of the vehicle's bundle."""
        from pointsec_ros.latent.objects import reveal

        arrays, key = self.sealed_objects()
        points = reveal(arrays, key, device)
        kept = np.arange(points.shape[1]) < arrays["distinct"][:, None]
        owner = np.nonzero(kept)[0].astype(np.uint32)
        label = arrays["classes"][owner].astype(np.uint32)
        return Cloud.from_xyz(self.header, points[kept], object=owner, label=label)
