"""Refuse a message that a live reader has had before, or that is no longer live."""

import json
import time
from pathlib import Path

from pointsec_ros.errors import PointSecError, RefusedError
from pointsec_ros.seal.signatures import Origin

_SESSIONS_KEPT = 64  # for each vehicle


class ReplayGuard:
    """Remembers, on disk, each session's last sequence number and latest time."""

    def __init__(self, state: Path, max_age: float) -> None:
        self._path, self._max_age = state, max_age
        try:
            state.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            text = state.read_text() if state.exists() else "{}"
            self._seen: dict[str, dict[str, list[int]]] = dict(json.loads(text))
        except (OSError, ValueError, TypeError) as error:
            raise PointSecError(f"cannot use the replay record {state}: {error}") from error

    def admit(self, origin: Origin) -> None:
        """Call only with the origin of a message whose signature holds."""
        if abs(time.time_ns() - origin.sealed_ns) > self._max_age * 1e9:
            raise RefusedError(
                f"replay refused: not sealed within {self._max_age:g} s of this host's clock. "
                "Synchronise the clocks, or set allow_replay:=true to play a recording"
            )
        sessions, session = self._seen.setdefault(origin.signer.hex(), {}), origin.session.hex()
        sequence, latest = sessions.get(session, (-1, 0))
        if origin.sequence <= sequence:
            raise RefusedError("replay refused: this message, or a later one, came before")
        current = next(reversed(sessions), session)
        if session != current and origin.sealed_ns <= max(when for _, when in sessions.values()):
            raise RefusedError("replay refused: the message is from an earlier session")
        sessions.pop(session, None)
        sessions[session] = [origin.sequence, max(latest, origin.sealed_ns)]
        if len(sessions) > _SESSIONS_KEPT:
            del sessions[next(iter(sessions))]
        draft = self._path.with_suffix(".new")
        draft.write_text(json.dumps(self._seen))
        draft.replace(self._path)
