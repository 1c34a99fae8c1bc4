"""The envelope's bytes: make them, and check them with no more than the vehicle's public key."""

import enum
import hashlib
import json
import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from pointsec_ros.clouds.messages import PROTECTED, Header, Wire, deserialise, serialise
from pointsec_ros.errors import RefusedError
from pointsec_ros.seal.contents import MALFORMED
from pointsec_ros.seal.keys import MAX_READERS
from pointsec_ros.seal.message_keys import OBJECTS, WRAP_SIZE, Box
from pointsec_ros.seal.signatures import CUT, SIGNATURE_SIZE, Origin, verify

MAGIC, SHARED_MAGIC, VERSION = b"PSEC", b"PSHR", 3

_LEAD = struct.Struct("<4sHHII")  # magic, version, readers, size of each box
_FACTS = struct.Struct("<BBQqq32s")  # Facts, then the digest of the vehicle's wraps
_SHARED_LEAD = struct.Struct("<4sHI")  # magic, readers, size of a wrap
_DIGEST_SIZE = 32
_ALTERED_WRAPS = "the wrapped keys do not match their digest: the message was altered"

StreamCounts = Mapping[tuple[str, bytes], int]  # by topic and source


class Kind(enum.IntEnum):
    SWEEP = 0
    OBJECTS = 1  # of a sweep that was sealed before they were found
    RECORD = 2  # one message of a bag's other topics, in formats 1 and 2
    BLOCK = 3
    END = 4


class Flag(enum.IntFlag):
    NONE = 0
    LIVE = 1  # a node sealed it, so a recorder gave it its time in the bag
    CLASSES = 2  # classes and a latent cloud were published with it
    TOTALS = 4


class Facts(NamedTuple):
    """What the vehicle signs about a message, for anyone to read."""

    kind: Kind
    flags: Flag = Flag.NONE
    lost: int = 0  # sweeps that never entered the stream, since its start
    first_ns: int = 0  # the times of the records that it holds
    last_ns: int = 0


@dataclass(frozen=True)
class Envelope:
    """A protected message whose signature holds."""

    version: int
    header: Header
    origin: Origin
    facts: Facts
    boxes: Sequence[Box]
    wraps: Sequence[Wire]
    signed_part: Wire  # all that sharing must keep
    shared: bool = False  # a reader, not the vehicle, made the wraps

    @property
    def readers(self) -> int:
        return len(self.wraps)

    def stream_counts(self) -> StreamCounts:
        """Of an end: how many messages came before it on each stream of its session."""
        try:
            rows = json.loads(bytes(self.boxes[0].ciphertext))
            return {(str(topic), bytes.fromhex(source)): int(n) for topic, source, n in rows}
        except (TypeError, ValueError, OverflowError, RecursionError):
            raise RefusedError(MALFORMED) from None


def end_boxes(counts: StreamCounts) -> list[Box]:
    rows = [[topic, source.hex(), count] for (topic, source), count in counts.items()]
    return [Box.of(json.dumps(rows).encode()), Box.of(b"")]


def make_envelope(
    signer: Ed25519PrivateKey,
    header: Header,
    origin: Origin,
    facts: Facts,
    boxes: Sequence[Box],
    wraps: Sequence[bytes],
) -> Wire:
    lead = _LEAD.pack(MAGIC, VERSION, len(wraps), *(len(box.ciphertext) for box in boxes))
    head = lead + origin.pack() + _FACTS.pack(*facts, _digest(wraps))
    signature = signer.sign(_signed(VERSION, header, head, boxes))
    return _protected(header, [head, *(box.ciphertext for box in boxes), signature, *wraps])


def with_wraps(envelope: Envelope, wraps: Sequence[bytes]) -> Wire:
    """The same signed message for other readers."""
    lead = _SHARED_LEAD.pack(SHARED_MAGIC, len(wraps), len(wraps[0]) if wraps else 0)
    checksum = _digest([lead, *wraps, envelope.origin.pack()])
    return _protected(envelope.header, [lead, *wraps, checksum, envelope.signed_part])


def check_envelope(vehicles: Sequence[Ed25519PublicKey], wire: Wire) -> Envelope:
    """Of a `Protected` message. Raises RefusedError if any byte is not as it was made."""
    message = deserialise(PROTECTED, wire)
    header, data = Header.of_signed(message), _Cursor(message.envelope.data)
    if data.rest[:4] != SHARED_MAGIC:
        return _check_signed(vehicles, header, data, shared=False)
    lead = data.take(_SHARED_LEAD.size)
    wraps, checksum = data.wraps(*_SHARED_LEAD.unpack(lead)[1:]), data.take(_DIGEST_SIZE)
    envelope = _check_signed(vehicles, header, data, shared=True)
    if checksum != _digest([lead, *wraps, envelope.origin.pack()]):
        raise RefusedError(_ALTERED_WRAPS)
    return replace(envelope, wraps=wraps, shared=True)


def _check_signed(
    vehicles: Sequence[Ed25519PublicKey], header: Header, data: "_Cursor", *, shared: bool
) -> Envelope:
    whole = data.rest
    if len(whole) < _LEAD.size or whole[:4] != MAGIC:
        raise RefusedError("the message is not a PointSec envelope")
    _, version, readers, *sizes = _LEAD.unpack(data.take(_LEAD.size))
    if not 1 <= version <= VERSION:
        raise RefusedError(f"the message has format {version}: altered, or from a newer PointSec")
    old = version < 3  # its wraps lie inside the signature
    origin = Origin.unpack(data.rest, with_stream=not old)
    data.take(len(origin.pack()))
    wraps = data.wraps(readers if old else 0, WRAP_SIZE)
    stated = data.take(0 if old else _FACTS.size)
    head = whole[: len(whole) - len(data.rest)]
    ciphertexts, signature = [data.take(size) for size in sizes], data.take(SIGNATURE_SIZE)
    signed_part = whole[: len(whole) - len(data.rest)]
    if not old and not shared:
        wraps = data.wraps(readers, WRAP_SIZE)
    if data.rest:
        raise RefusedError(CUT)
    boxes = [Box.of(ciphertext) for ciphertext in ciphertexts]
    verify(vehicles, origin, _signed(version, header, head, boxes), signature)
    if old:
        facts = Facts(Kind.RECORD if boxes[OBJECTS].is_empty else Kind.SWEEP)
    else:
        kind, flags, lost, first_ns, last_ns, digest = _FACTS.unpack(stated)
        if not shared and digest != _digest(wraps):
            raise RefusedError(_ALTERED_WRAPS)
        if kind > max(Kind):
            raise RefusedError(MALFORMED)
        facts = Facts(Kind(kind), Flag(flags), lost, first_ns, last_ns)
    return Envelope(version, header, origin, facts, boxes, wraps, signed_part)


class _Cursor:
    def __init__(self, data: Wire) -> None:
        self.rest = memoryview(data)

    def take(self, size: int) -> memoryview:
        if size > len(self.rest):
            raise RefusedError(CUT)
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def wraps(self, readers: int, size: int) -> list[memoryview]:
        if readers > MAX_READERS:
            raise RefusedError(CUT)
        return [self.take(size) for _ in range(readers)]


def _signed(version: int, header: Header, head: Wire, boxes: Sequence[Box]) -> bytes:
    purpose = b"pointsec/3 envelope" if version >= 3 else b"pointsec/1 envelope"
    return b"".join([purpose, header.signed_form(), head, *(box.digest for box in boxes)])


def _digest(pieces: Iterable[Wire]) -> bytes:
    return hashlib.sha256(b"".join(pieces)).digest()


def _protected(header: Header, pieces: Sequence[Wire]) -> Wire:
    """The envelope is the message's last field, so its megabytes need only one copy."""
    start = serialise(PROTECTED, header, envelope=np.empty(0, np.uint8))[:-4]
    return b"".join([start, struct.pack("=I", sum(map(len, pieces))), *pieces])
