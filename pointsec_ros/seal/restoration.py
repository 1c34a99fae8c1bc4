"""What the key holder gets back from a protected message. The original needs no Torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import PROTECTED, Header, Wire, deserialise
from pointsec_ros.clouds.records import Record, Topic
from pointsec_ros.errors import RefusedError
from pointsec_ros.seal.compression import expand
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
        return not self._opened.boxes[OBJECTS].is_empty

    @property
    def has_original(self) -> bool:
        return not self._opened.boxes[ORIGINAL].is_empty

    def original(self) -> Record:
        if not self.has_original:
            raise RefusedError("it was sealed with objects only: 'decrypt --purified' gives those")
        description, body = unpack(self._opened.contents(ORIGINAL))
        with _malformed():
            wire = expand(body, description["stride"]) if "stride" in description else body
            return Record(Topic(**description["topic"]), description["time_ns"], wire)

    @cached_property
    def _objects_box(self) -> tuple[dict[str, Any], memoryview]:
        return unpack(self._opened.contents(OBJECTS))

    @property
    def classes(self) -> list[str]:
        """Those of the vehicle's bundle."""
        return self._objects_box[0]["classes"]

    def sealed_objects(self) -> tuple[dict[str, np.ndarray], bytes]:
        """The arrays of docs/security.md, and the key of their mask."""
        return safetensors.numpy.load(bytes(self._objects_box[1])), self._opened.key.mask_key

    def objects(self, device: "torch.device") -> Cloud:
        """The purified objects in place. `label` indexes the classes of the vehicle's bundle."""
        from pointsec_ros.latent.objects import reveal

        with _malformed():
            arrays, key = self.sealed_objects()
            points = reveal(arrays, key, device)
            kept = np.arange(points.shape[1]) < arrays["distinct"][:, None]
            owner = np.nonzero(kept)[0].astype(np.uint32)
            label = arrays["classes"][owner].astype(np.uint32)
            return Cloud.from_xyz(self.header, points[kept], object=owner, label=label)


@contextmanager
def _malformed() -> Iterator[None]:
    """Only a trusted vehicle can get such contents this far. The cause could quote them."""
    try:
        yield
    except (
        LookupError,
        TypeError,
        ValueError,
        ArithmeticError,
        RuntimeError,
        safetensors.SafetensorError,
    ):
        raise RefusedError("the message is signed, but its contents are malformed") from None
