"""A live reader's view of one topic: whose stream it carries, and what is missing from it."""

import logging
import time
from collections.abc import Collection

from pointsec_ros.errors import RefusedError
from pointsec_ros.seal.envelope import Envelope, Flag, Kind
from pointsec_ros.seal.keys import fingerprint
from pointsec_ros.seal.replay import ReplayGuard

_log = logging.getLogger(__name__)


class Follower:
    """Without a `guard`, it lets a recording be played, under any namespace if it was made offline.

    Vehicles that use the same topic name cannot be told apart by it, so the first one heard keeps
    the topic until it ends its session or is silent for `hold` seconds.
    """

    def __init__(
        self, topic: str, signers: Collection[bytes], hold: float, guard: ReplayGuard | None
    ) -> None:
        self._topic, self._signers, self._hold, self._guard = topic, signers, hold, guard
        self._holder, self._held_until = b"", 0.0
        self._latest: dict[bytes, tuple[bytes, int, int]] = {}  # session, sequence, lost by source

    def admit(self, envelope: Envelope) -> None:
        origin, name = envelope.origin, fingerprint(envelope.origin.signer)
        is_replayed = not self._guard and Flag.LIVE not in envelope.facts.flags
        if origin.topic not in ("", self._topic) and not (
            is_replayed and self._topic.endswith(origin.topic)
        ):
            raise RefusedError(
                f"wrong stream: vehicle {name} signed the message for {origin.topic}, not for "
                f"{self._topic}. If you renamed the topic on purpose, set stream:={origin.topic}"
            )
        if origin.signer not in self._signers:
            raise RefusedError(f"wrong stream: vehicle {name} is not the one set by vehicle:=")
        if origin.signer != self._holder and time.monotonic() < self._held_until:
            raise RefusedError(
                f"wrong stream: {self._topic} carries vehicle {fingerprint(self._holder)}, not "
                f"{name}. Choose one with vehicle:=FINGERPRINT"
            )
        if self._guard:
            self._guard.admit(origin)
        has_ended = envelope.facts.kind == Kind.END
        self._holder = origin.signer
        self._held_until = 0.0 if has_ended else time.monotonic() + self._hold
        self._tell(envelope, f"vehicle {name}")

    def _tell(self, envelope: Envelope, sender: str) -> None:
        origin, lost = envelope.origin, envelope.facts.lost
        session, sequence, lost_before = self._latest.get(origin.source, (b"", 0, 0))
        self._latest[origin.source] = origin.session, origin.sequence, lost
        if session != origin.session:
            _log.info("%s signs %s, in session %s", sender, self._topic, origin.session.hex()[:8])
        elif origin.topic and origin.sequence > sequence + 1:
            _log.warning("%d messages of %s did not arrive", origin.sequence - sequence - 1, sender)
        if session == origin.session and lost > lost_before:
            _log.warning("%s says that it lost %d sweeps", sender, lost - lost_before)
        if envelope.facts.kind == Kind.END:
            _log.info("%s has ended its session", sender)
