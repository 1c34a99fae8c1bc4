"""The envelope: a key of its own for each message, wrapped for each reader, and a signature."""

import hashlib
import itertools
import secrets
import struct
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes, hpke
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

from pointsec_ros.clouds.messages import Header, Wire
from pointsec_ros.errors import RefusedError
from pointsec_ros.seal.keys import MAX_READERS, ReaderKeys, VehicleKeys
from pointsec_ros.seal.signatures import ORIGIN, SIGNATURE_SIZE, Origin, verify

MAGIC, VERSION = b"PSEC", 2
ORIGINAL, OBJECTS = 0, 1  # the two boxes of an envelope

_LEAD = struct.Struct("<4sHHII")  # magic, version, readers, size of each box
_WRAP_SIZE, _TAG_SIZE = 80, 16
_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)


@dataclass(frozen=True)
class Box:
    ciphertext: Wire
    digest: bytes

    @classmethod
    def of(cls, ciphertext: Wire) -> "Box":
        return cls(ciphertext, hashlib.sha256(ciphertext).digest())

    @property
    def is_empty(self) -> bool:
        return len(self.ciphertext) == _TAG_SIZE


@dataclass(frozen=True)
class MessageKey:
    """Random and used for one message, so no restart, twin or clock can repeat a keystream."""

    secret: bytes = field(default_factory=lambda: secrets.token_bytes(32), repr=False)

    @property
    def mask_key(self) -> bytes:
        return self._derive(b"mask")

    def lock(self, box: int, plaintext: Wire | bytearray) -> Box:
        return Box.of(AESGCM(self._derive(b"boxes")).encrypt(_nonce(box), plaintext, None))

    def unlock(self, box: int, ciphertext: Wire) -> memoryview:
        try:
            return memoryview(AESGCM(self._derive(b"boxes")).decrypt(_nonce(box), ciphertext, None))
        except InvalidTag:
            raise RefusedError("the message's contents do not belong to its key") from None

    def _derive(self, purpose: bytes) -> bytes:
        return HKDFExpand(hashes.SHA256(), 32, b"pointsec/1 " + purpose).derive(self.secret)


def _nonce(box: int) -> bytes:
    return box.to_bytes(12, "little")


def _wrap_info(origin: Origin) -> bytes:
    """Binds the key to its sender, so that another vehicle cannot sign the message as its own."""
    return b"pointsec/1 key" + origin.pack()


def _signed(header: Header, head: Wire, boxes: Sequence[Box]) -> bytes:
    digests = (box.digest for box in boxes)
    return b"".join([b"pointsec/1 envelope", header.signed_form(), head, *digests])


class Sealer:
    """One session of a vehicle."""

    def __init__(self, keys: VehicleKeys) -> None:
        self.keys = keys
        self._signer = keys.signer.public_key().public_bytes_raw()
        self._session, self._sequence = secrets.token_bytes(16), itertools.count()

    def next_origin(self) -> Origin:
        return Origin(self._signer, self._session, next(self._sequence), time.time_ns())

    def seal(self, header: Header, origin: Origin, key: MessageKey, boxes: Sequence[Box]) -> bytes:
        wraps = [_SUITE.encrypt(key.secret, r, info=_wrap_info(origin)) for r in self.keys.readers]
        lead = _LEAD.pack(MAGIC, VERSION, len(wraps), *(len(box.ciphertext) for box in boxes))
        head = b"".join([lead, origin.pack(), *wraps])
        signature = self.keys.signer.sign(_signed(header, head, boxes))
        return b"".join([head, *(box.ciphertext for box in boxes), signature])


@dataclass(frozen=True)
class Opened:
    origin: Origin
    key: MessageKey
    boxes: Sequence[Box]

    def contents(self, box: int) -> memoryview:
        return self.key.unlock(box, self.boxes[box].ciphertext)


def open_envelope(keys: ReaderKeys, header: Header, envelope: Wire) -> Opened:
    """Check the signature before anything else is trusted, then find this reader's key."""
    view = memoryview(envelope)
    if len(view) < _LEAD.size or view[:4] != MAGIC:
        raise RefusedError("the message is not a PointSec envelope")
    _, version, readers, *sizes = _LEAD.unpack_from(view)
    if not 1 <= version <= VERSION:
        raise RefusedError(f"the message has format {version}: altered, or from a newer PointSec")
    wraps_start = _LEAD.size + ORIGIN.size
    ends = list(itertools.accumulate([wraps_start + readers * _WRAP_SIZE, *sizes]))
    if ends[-1] + SIGNATURE_SIZE != len(view) or readers > MAX_READERS or min(sizes) < _TAG_SIZE:
        raise RefusedError("the message's length is wrong: it was cut or altered")
    origin = Origin(*ORIGIN.unpack_from(view, _LEAD.size))
    boxes = [Box.of(view[start:end]) for start, end in itertools.pairwise(ends)]
    verify(keys.vehicles, origin, _signed(header, view[: ends[0]], boxes), bytes(view[ends[-1] :]))
    for identity in keys.identities:
        for start in range(wraps_start, ends[0], _WRAP_SIZE):
            try:
                wrap = bytes(view[start : start + _WRAP_SIZE])
                secret = _SUITE.decrypt(wrap, identity, info=_wrap_info(origin))
            except InvalidTag:
                continue
            return Opened(origin, MessageKey(secret), boxes)
    raise RefusedError("wrong key: the message was not sealed for this reader")
