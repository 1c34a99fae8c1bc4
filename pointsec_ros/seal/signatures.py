"""Who sent a message, on which stream, and when in their session."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from pointsec_ros.clouds.messages import Wire
from pointsec_ros.errors import RefusedError
from pointsec_ros.seal.keys import fingerprint

SIGNATURE_SIZE, SOURCE_SIZE = 64, 8
CUT = "the message's length is wrong: it was cut or altered"
_SENDER = struct.Struct("<32s16sQq")
_STREAM = struct.Struct(f"<{SOURCE_SIZE}sH")  # the source, and the length of the topic


class Origin(NamedTuple):
    signer: bytes
    session: bytes
    sequence: int  # within its stream
    sealed_ns: int  # the vehicle's wall clock
    topic: str = ""  # that the stream was published on; formats 1 and 2 have no streams
    source: bytes = b""  # tells apart the sensors that share a topic

    def pack(self) -> bytes:
        sender, topic = _SENDER.pack(*self[:4]), self.topic.encode()
        return sender + _STREAM.pack(self.source, len(topic)) + topic if topic else sender

    @classmethod
    def unpack(cls, packed: Wire, *, with_stream: bool) -> "Origin":
        """From the start of `packed`."""
        try:
            origin = cls(*_SENDER.unpack_from(packed))
            if not with_stream:
                return origin
            source, size = _STREAM.unpack_from(packed, _SENDER.size)
            (topic,) = struct.unpack_from(f"{size}s", packed, _SENDER.size + _STREAM.size)
            return origin._replace(topic=topic.decode(), source=source)
        except (struct.error, UnicodeDecodeError):
            raise RefusedError(CUT) from None


def verify(
    vehicles: Sequence[Ed25519PublicKey], origin: Origin, signed: bytes, signature: Wire
) -> None:
    vehicle = next((key for key in vehicles if key.public_bytes_raw() == origin.signer), None)
    if vehicle is None:
        name = fingerprint(origin.signer)
        raise RefusedError(f"unknown signer {name}: the wrong keys, or an altered message")
    try:
        vehicle.verify(bytes(signature), signed)
    except InvalidSignature:
        raise RefusedError("the signature does not match: the message was altered") from None
