"""The vehicle's signature of the public classes, which anyone can check with its public key."""

import hashlib
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from pointsec_ros.clouds.messages import Header, Wire
from pointsec_ros.errors import RefusedError
from pointsec_ros.seal.keys import load_vehicles
from pointsec_ros.seal.signatures import ORIGIN, SIGNATURE_SIZE, Origin, verify

_CLAIM_SIZE = ORIGIN.size + 32


def _signed(claim: bytes, header: Header, labels: Sequence[str], cells: Sequence[Any]) -> bytes:
    parts = [b"pointsec/1 classes", claim, header.signed_form(), struct.pack("<I", len(labels))]
    parts += [struct.pack("<I", len(text)) + text for text in map(str.encode, labels)]
    parts += [struct.pack(f"<I{len(axis)}i", len(axis), *axis) for axis in cells]
    return b"".join(parts)


def prove(
    signer: Ed25519PrivateKey,
    origin: Origin,
    header: Header,
    labels: Sequence[str],
    cells: Sequence[Any],
    latent_data: Wire,
) -> bytes:
    claim = origin.pack() + hashlib.sha256(latent_data).digest()
    return claim + signer.sign(_signed(claim, header, labels, cells))


class ClassesChecker:
    """Checks `Classes` messages against a vehicle's .pub file, or a folder of them."""

    def __init__(self, vehicles: str | Path) -> None:
        self._vehicles = load_vehicles(vehicles)

    def __call__(self, classes: Any, latent: Any = None) -> Origin:
        """Raises RefusedError unless the vehicle sent these classes and this latent data."""
        proof = bytes(classes.proof)
        if len(proof) != _CLAIM_SIZE + SIGNATURE_SIZE:
            raise RefusedError("the classes carry no proof of their vehicle")
        claim, origin = proof[:_CLAIM_SIZE], Origin(*ORIGIN.unpack_from(proof))
        signed = _signed(
            claim, Header.of_signed(classes), classes.labels, [classes.cell_x, classes.cell_y]
        )
        verify(self._vehicles, origin, signed, proof[_CLAIM_SIZE:])
        if latent is not None and hashlib.sha256(latent.data).digest() != claim[ORIGIN.size :]:
            raise RefusedError(
                "the latent cloud is not the one that these classes were signed with"
            )
        return origin
