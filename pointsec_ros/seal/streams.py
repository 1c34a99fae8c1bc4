"""A vehicle's session, and the numbered streams in it."""

import hashlib
import secrets
import time
from collections.abc import Sequence

from pointsec_ros.clouds.messages import Header, Wire
from pointsec_ros.seal.blocks import lock_parts
from pointsec_ros.seal.envelope import Facts, Flag, Kind, end_boxes, make_envelope
from pointsec_ros.seal.keys import VehicleKeys
from pointsec_ros.seal.message_keys import Box, MessageKey, wrap
from pointsec_ros.seal.signatures import SOURCE_SIZE, Origin

LAST_NS = 2**63 - 1  # that can be signed. MCAP's times are unsigned, and go further


def stamped(time_ns: int) -> Header:
    """For a message with no header of its own. A ROS stamp ends in 2038."""
    return Header(time_ns if abs(time_ns) < (2**31 - 1) * 10**9 else 0)


class Session:
    """One run of a node, or one protected recording."""

    def __init__(self, keys: VehicleKeys, *, live: bool = False) -> None:
        self.keys, self.id = keys, secrets.token_bytes(16)
        self.flags = Flag.LIVE if live else Flag.NONE
        self.streams: dict[tuple[str, bytes], Stream] = {}

    def stream(self, topic: str, source: str = "") -> "Stream":
        """The messages for the public `topic` that come from the clear topic `source`."""
        identity = topic, hashlib.sha256(source.encode()).digest()[:SOURCE_SIZE]
        return self.streams.setdefault(identity, Stream(self, *identity))


class Stream:
    """Numbers and signs its messages, so that none can go, move or come twice unnoticed."""

    def __init__(self, session: Session, topic: str, source: bytes) -> None:
        self.session, self.keys = session, session.keys
        self.count = self.lost = 0
        self._signer = self.keys.signer.public_key().public_bytes_raw()
        self._identity = topic, source

    def seal(
        self, header: Header, facts: Facts, key: MessageKey | None, boxes: Sequence[Box]
    ) -> tuple[Origin, Wire]:
        """The next `Protected` message. The stream adds its losses to the facts."""
        origin = Origin(self._signer, self.session.id, self.count, time.time_ns(), *self._identity)
        span = (min(when, LAST_NS) for when in (facts.first_ns, facts.last_ns))
        facts = Facts(facts.kind, facts.flags | self.session.flags, self.lost, *span)
        wraps = wrap(key, origin, self.keys.readers) if key else []
        wire = make_envelope(self.keys.signer, header, origin, facts, boxes, wraps)
        self.count += 1
        return origin, wire

    def seal_block(self, parts: Sequence[Wire], first_ns: int, last_ns: int) -> Wire:
        key, facts = MessageKey(), Facts(Kind.BLOCK, first_ns=first_ns, last_ns=last_ns)
        return self.seal(Header(), facts, key, lock_parts(key, parts))[1]

    def end(self, time_ns: int = 0) -> Wire:
        """The last message of the whole session, which counts those of each of its streams."""
        counts = {identity: stream.count for identity, stream in self.session.streams.items()}
        facts = Facts(Kind.END, first_ns=time_ns, last_ns=time_ns)
        return self.seal(stamped(time_ns), facts, None, end_boxes(counts))[1]
