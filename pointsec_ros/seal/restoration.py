"""What the key holder gets back from a protected message. The original needs no Torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import Wire
from pointsec_ros.clouds.records import Record
from pointsec_ros.errors import RefusedError
from pointsec_ros.seal.blocks import open_parts
from pointsec_ros.seal.contents import MALFORMED, unpack
from pointsec_ros.seal.envelope import Kind, check_envelope
from pointsec_ros.seal.keys import ReaderKeys
from pointsec_ros.seal.message_keys import (
    OBJECTS,
    ORIGINAL,
    Key,
    MessageKey,
    PartKeys,
    decrypt,
    unwrap,
)
from pointsec_ros.seal.originals import unpack_original

if TYPE_CHECKING:
    import torch


class Restoration:
    """A protected message whose signature holds and whose key this reader has."""

    def __init__(self, keys: ReaderKeys, wire: Wire) -> None:
        self.envelope = envelope = check_envelope(keys.vehicles, wire)
        self.header, self.origin, self.kind = envelope.header, envelope.origin, envelope.facts.kind
        self.key: Key = PartKeys(b"", {})  # an end holds nothing secret
        if self.kind != Kind.END:
            self.key = unwrap(envelope.wraps, self.origin, keys.identities)
            if envelope.shared:  # anyone can wrap a wrong key, and only a box shows it
                self._contents(OBJECTS)

    @property
    def has_objects(self) -> bool:
        return self._holds(OBJECTS)

    @property
    def has_original(self) -> bool:
        return self._holds(ORIGINAL)

    def original(self) -> Record:
        if not self.has_original:
            raise RefusedError("it was sealed with objects only: 'decrypt --purified' gives those")
        description, body = unpack(self._contents(ORIGINAL))
        with _malformed():
            return unpack_original(description, body)

    def parts(self) -> list[memoryview | None]:
        """Of a block. None stands for each part that was not shared with this reader."""
        return open_parts(self.key, self.envelope.boxes) if self.kind == Kind.BLOCK else []

    @property
    def classes(self) -> list[str]:
        """Those of the vehicle's bundle."""
        return self._objects_box[0]["classes"] if self.has_objects else []

    def sealed_objects(self) -> tuple[dict[str, np.ndarray], bytes]:
        """The arrays of docs/format.md, some of which are optional, and the key of their mask."""
        if not self.has_objects or not isinstance(self.key, MessageKey):
            raise RefusedError("the message holds no objects for this reader")
        with _malformed():
            return safetensors.numpy.load(bytes(self._objects_box[1])), self.key.mask_key

    def objects(self, device: "torch.device") -> Cloud:
        """The purified objects in place. `label` indexes the classes of the vehicle's bundle."""
        from pointsec_ros.latent.objects import reveal

        if not self.has_objects:
            none = np.empty(0, np.uint32)
            return Cloud.from_xyz(self.header, np.empty((0, 3), "f4"), object=none, label=none)
        with _malformed():
            arrays, key = self.sealed_objects()
            points = reveal(arrays, key, device)
            kept = np.arange(points.shape[1]) < arrays["distinct"][:, None]
            owner = np.nonzero(kept)[0].astype(np.uint32)
            label = arrays["classes"][owner].astype(np.uint32)
            return Cloud.from_xyz(self.header, points[kept], object=owner, label=label)

    def _holds(self, box: int) -> bool:
        return self.kind not in (Kind.BLOCK, Kind.END) and not self.envelope.boxes[box].is_empty

    def _contents(self, box: int) -> memoryview:
        return decrypt(self.key.box_key, box, self.envelope.boxes[box].ciphertext)

    @cached_property
    def _objects_box(self) -> tuple[dict[str, Any], memoryview]:
        return unpack(self._contents(OBJECTS))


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
        raise RefusedError(MALFORMED) from None
