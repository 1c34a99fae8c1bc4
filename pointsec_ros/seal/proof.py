"""The vehicle's signature of its classes and totals, which anyone can check with its public key."""

import hashlib
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from pointsec_ros.clouds.cloud import LATENT_FIELDS, LATENT_STEP, Cloud
from pointsec_ros.clouds.messages import Header
from pointsec_ros.errors import RefusedError
from pointsec_ros.seal.keys import load_vehicles
from pointsec_ros.seal.signatures import SIGNATURE_SIZE, Origin, verify

_CLASSES, _OLD_CLASSES, _TOTALS = b"pointsec/3 classes", b"pointsec/1 classes", b"pointsec/3 totals"
_OLD_PROOF_SIZE = 160  # of formats 1 and 2; one that names its stream is longer


def prove_classes(
    signer: Ed25519PrivateKey, origin: Origin, labels: Sequence[str], cells: Any, latent: Cloud
) -> bytes:
    claim = origin.pack() + _digest(latent)
    return claim + signer.sign(_signed(_CLASSES, claim, latent.header, labels, cells))


def prove_totals(
    signer: Ed25519PrivateKey, origin: Origin, header: Header, labels: Sequence[str], counts: Any
) -> bytes:
    return origin.pack() + signer.sign(_signed(_TOTALS, origin.pack(), header, labels, [counts]))


class ClassesChecker:
    """Checks `Classes` and `Totals` messages against a vehicle's .pub file, or a folder of them.

    With `stream`, the name of a protected topic, it refuses those of the vehicle's other LiDARs.
    """

    def __init__(
        self, vehicles: str | Path | Sequence[Ed25519PublicKey], stream: str | None = None
    ) -> None:
        self._vehicles = load_vehicles(vehicles) if isinstance(vehicles, str | Path) else vehicles
        self._stream = stream

    def __call__(self, classes: Any, latent: Any = None) -> Origin:
        """Raises RefusedError unless the vehicle sent these classes and this latent cloud."""
        old = len(classes.proof) == _OLD_PROOF_SIZE
        purpose, cells = _OLD_CLASSES if old else _CLASSES, [classes.cell_x, classes.cell_y]
        origin, digest = self._check(purpose, classes, cells)
        if latent is not None:
            cloud = (
                latent if isinstance(latent, Cloud) else Cloud.of(latent, Header.of_signed(latent))
            )
            if digest != (_old_digest(cloud, classes) if old else _digest(cloud)):
                raise RefusedError(
                    "the latent cloud is not the one that these classes were signed with"
                )
        return origin

    def totals(self, totals: Any) -> Origin:
        """Raises RefusedError unless the vehicle sent these totals."""
        return self._check(_TOTALS, totals, [totals.counts])[0]

    def _check(self, purpose: bytes, message: Any, numbers: Sequence[Any]) -> tuple[Origin, bytes]:
        """The origin, and what else the proof claims."""
        proof = bytes(message.proof)
        if not proof:
            raise RefusedError("the message carries no proof of its vehicle")
        claim, signature = proof[:-SIGNATURE_SIZE], proof[-SIGNATURE_SIZE:]
        origin = Origin.unpack(claim, with_stream=purpose != _OLD_CLASSES)
        signed = _signed(purpose, claim, Header.of_signed(message), message.labels, numbers)
        verify(self._vehicles, origin, signed, signature)
        if self._stream not in (None, origin.topic):
            raise RefusedError(f"the message was not signed for the stream {self._stream}")
        return origin, claim[len(origin.pack()) :]


def _signed(
    purpose: bytes, claim: bytes, header: Header, labels: Sequence[str], numbers: Sequence[Any]
) -> bytes:
    code = "I" if purpose == _TOTALS else "i"
    parts = [purpose, claim, header.signed_form(), struct.pack("<I", len(labels))]
    parts += map({label: _sized(label) for label in set(labels)}.__getitem__, labels)
    parts += [struct.pack(f"<I{len(row)}{code}", len(row), *row) for row in numbers]
    return b"".join(parts)


def _sized(text: str) -> bytes:
    return struct.pack("<I", len(text.encode())) + text.encode()


def _digest(cloud: Cloud) -> bytes:
    shape = cloud.height, cloud.width, cloud.point_step, cloud.row_step
    layout = struct.pack("<4I??I", *shape, cloud.is_bigendian, cloud.is_dense, len(cloud.fields))
    fields = (_sized(name) + struct.pack("<IBI", *place) for name, *place in cloud.fields)
    return hashlib.sha256(
        b"".join([cloud.header.signed_form(), layout, *fields, bytes(cloud.data)])
    ).digest()


def _old_digest(cloud: Cloud, classes: Any) -> bytes | None:
    """Formats 1 and 2 signed the data alone, but always laid it out in one way."""
    found = cloud.header, cloud.height, cloud.fields, cloud.point_step, cloud.is_bigendian
    usual = Header.of(classes), len(classes.labels), LATENT_FIELDS, LATENT_STEP, False
    if found != usual or len(cloud.data) != len(cloud) * LATENT_STEP:
        return None
    return hashlib.sha256(bytes(cloud.data)).digest()
