"""Refuse a message that a live reader has had before, or that is no longer live."""

import json
import logging
import secrets
import time
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from pointsec_ros.errors import RefusedError
from pointsec_ros.seal.signatures import Origin

_SESSIONS_KEPT = 64  # for each stream
# For each stream and session, the last sequence number and the latest sealing time.
_Record = dict[str, dict[str, tuple[int, int]]]
_log = logging.getLogger(__name__)


class ReplayGuard:
    """Keeps its record on disk too, so that a restart forgets nothing.

    If the disk fails it, it goes on from memory, and takes nothing that was sealed before it began.
    """

    def __init__(self, state: Path, max_age: float) -> None:
        self._path, self._max_age_ns = state, int(max_age * 1e9)
        self._seen: _Record = {}
        self._is_saving, is_whole = True, True
        try:
            with suppress(FileNotFoundError, NotADirectoryError):
                self._seen = TypeAdapter(_Record).validate_json(state.read_bytes())
        except (OSError, ValueError):
            _log.warning("the replay record %s is damaged: beginning a new one", state)
            is_whole = False
        self._save()
        self._began = None if is_whole and self._is_saving else time.monotonic_ns()

    def admit(self, origin: Origin) -> None:
        """Call only with the origin of a message whose signature holds."""
        age = time.time_ns() - origin.sealed_ns
        if abs(age) > self._max_age_ns:
            raise RefusedError(
                f"replay refused: not sealed within {self._max_age_ns / 1e9:g} s of this host's "
                "clock. Synchronise the clocks, or set allow_replay:=true to play a recording"
            )
        if self._began is not None and age > time.monotonic_ns() - self._began:
            raise RefusedError("replay refused: sealed before this node began its replay record")
        stream = f"{origin.signer.hex()} {origin.topic} {origin.source.hex()}".strip()
        sessions, session = self._seen.setdefault(stream, {}), origin.session.hex()
        for name, (sequence, latest) in sessions.items():
            if latest > time.time_ns() + self._max_age_ns:  # the clocks have since been put right
                sessions[name] = sequence, 0
        sequence, latest = sessions.get(session, (-1, 0))
        if origin.sequence <= sequence:
            raise RefusedError("replay refused: this message, or a later one, came before")
        current = next(reversed(sessions), session)
        if session != current and origin.sealed_ns <= max(when for _, when in sessions.values()):
            raise RefusedError("replay refused: the message is from an earlier session")
        sessions.pop(session, None)
        sessions[session] = origin.sequence, max(latest, origin.sealed_ns)
        if len(sessions) > _SESSIONS_KEPT:
            del sessions[next(iter(sessions))]
        self._save()

    def _save(self) -> None:
        draft = self._path.with_name(f".{secrets.token_hex(8)}")  # another reader may be saving too
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            draft.write_text(json.dumps(self._seen))
            draft.replace(self._path)
            self._is_saving = True
        except OSError as error:
            if self._is_saving:
                _log.warning("keeping the replay record in memory only: %s", error)
            self._is_saving = False
            with suppress(OSError):
                draft.unlink()
