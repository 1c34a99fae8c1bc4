"""A key of its own for each message, the boxes that it locks, and its wraps for the readers."""

import hashlib
import secrets
import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes, hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

from pointsec_ros.clouds.messages import Wire
from pointsec_ros.errors import RefusedError, interrupted
from pointsec_ros.seal.signatures import Origin

ORIGINAL, OBJECTS = 0, 1  # the two boxes of a sweep
KEY_SIZE, WRAP_SIZE, TAG_SIZE = 32, 80, 16

_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
_NUMBERED_KEY = struct.Struct(f"<I{KEY_SIZE}s")


@dataclass(frozen=True)
class Box:
    ciphertext: Wire
    digest: bytes

    @classmethod
    def of(cls, ciphertext: Wire) -> "Box":
        return cls(ciphertext, hashlib.sha256(ciphertext).digest())

    @property
    def is_empty(self) -> bool:
        return len(self.ciphertext) <= TAG_SIZE


@dataclass(frozen=True)
class MessageKey:
    """Random and used for one message, so no restart, twin or clock can repeat a keystream."""

    secret: bytes = field(default_factory=lambda: secrets.token_bytes(KEY_SIZE), repr=False)

    @property
    def box_key(self) -> bytes:
        return self._derive(b"boxes")

    @property
    def mask_key(self) -> bytes:
        return self._derive(b"mask")

    def part_keys(self, count: int) -> Mapping[int, bytes]:
        """Those of a block's first parts: one keystream, cut into keys."""
        cipher = Cipher(algorithms.AES(self._derive(b"parts")), modes.CTR(bytes(16)))
        stream = cipher.encryptor().update(bytes(count * KEY_SIZE))
        return {n: stream[n * KEY_SIZE : (n + 1) * KEY_SIZE] for n in range(count)}

    def lock(self, box: int, plaintext: Wire | bytearray) -> Box:
        return Box.of(encrypt(self.box_key, box, plaintext))

    def _derive(self, purpose: bytes) -> bytes:
        return HKDFExpand(hashes.SHA256(), KEY_SIZE, b"pointsec/1 " + purpose).derive(self.secret)


@dataclass(frozen=True, repr=False)
class PartKeys:
    """Opens a block's index and some of its parts, and says nothing of the other parts' keys."""

    box_key: bytes
    parts: Mapping[int, bytes]

    @property
    def secret(self) -> bytes:
        numbered = (_NUMBERED_KEY.pack(*entry) for entry in self.parts.items())
        return b"".join([self.box_key, len(self.parts).to_bytes(4, "little"), *numbered])

    @classmethod
    def unpack(cls, secret: bytes) -> "PartKeys":
        count, numbered = secret[KEY_SIZE : KEY_SIZE + 4], secret[KEY_SIZE + 4 :]
        if len(count) < 4 or int.from_bytes(count, "little") * _NUMBERED_KEY.size != len(numbered):
            raise RefusedError("the key that was shared with this reader is malformed")
        return cls(secret[:KEY_SIZE], dict(_NUMBERED_KEY.iter_unpack(numbered)))

    def part_keys(self, count: int) -> Mapping[int, bytes]:
        return {number: key for number, key in self.parts.items() if number < count}


Key = MessageKey | PartKeys


def encrypt(key: bytes, nonce: int, plaintext: Wire | bytearray) -> bytes:
    return AESGCM(key).encrypt(nonce.to_bytes(12, "little"), plaintext, None)


def decrypt(key: bytes, nonce: int, ciphertext: Wire) -> memoryview:
    try:
        return memoryview(AESGCM(key).decrypt(nonce.to_bytes(12, "little"), ciphertext, None))
    except InvalidTag:
        raise RefusedError("the message's contents do not belong to its key") from None


def wrap(key: Key, origin: Origin, readers: Iterable[X25519PublicKey]) -> list[bytes]:
    return [_SUITE.encrypt(key.secret, reader, info=_wrap_info(origin)) for reader in readers]


def unwrap(wraps: Sequence[Wire], origin: Origin, identities: Iterable[X25519PrivateKey]) -> Key:
    for identity in identities:
        for wrapped in wraps:
            try:
                secret = _SUITE.decrypt(bytes(wrapped), identity, info=_wrap_info(origin))
            except InvalidTag:
                if interrupted.is_set():  # HPKE reports whatever is raised inside it as a bad tag
                    raise KeyboardInterrupt from None
            else:
                return MessageKey(secret) if len(secret) == KEY_SIZE else PartKeys.unpack(secret)
    raise RefusedError("wrong key: the message was not sealed for this reader")


def _wrap_info(origin: Origin) -> bytes:
    """Binds the key to its sender, so that another vehicle cannot sign the message as its own."""
    return b"pointsec/1 key" + origin.pack()
