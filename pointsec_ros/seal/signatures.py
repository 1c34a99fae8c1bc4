"""Who sent a message, and when in their session."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from pointsec_ros.errors import RefusedError
from pointsec_ros.seal.keys import fingerprint

SIGNATURE_SIZE = 64
ORIGIN = struct.Struct("<32s16sQq")


class Origin(NamedTuple):
    signer: bytes
    session: bytes
    sequence: int
    sealed_ns: int  # the vehicle's wall clock

    def pack(self) -> bytes:
        return ORIGIN.pack(*self)


def verify(
    vehicles: Sequence[Ed25519PublicKey], origin: Origin, signed: bytes, signature: bytes
) -> None:
    vehicle = next((key for key in vehicles if key.public_bytes_raw() == origin.signer), None)
    if vehicle is None:
        name = fingerprint(origin.signer)
        raise RefusedError(f"unknown signer {name}: the wrong keys, or an altered message")
    try:
        vehicle.verify(signature, signed)
    except InvalidSignature:
        raise RefusedError("the signature does not match: the message was altered") from None
