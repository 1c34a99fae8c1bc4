"""The totals of a whole recording, in which the vehicle's own may have started afresh."""

from collections import Counter
from collections.abc import Mapping


class RecordedTotals:
    def __init__(self) -> None:
        self.starts = 0
        self.before = 0  # road users that had been counted when the recording joined a session
        self._ended, self._running = Counter[str](), dict[str, int]()
        self._session, self._stamp_ns = b"", 0

    def add(self, totals: Mapping[str, int], stamp_ns: int, session: bytes = b"") -> None:
        fell = any(totals.get(name, 0) < count for name, count in self._running.items())
        if not self.starts or fell or session != self._session or stamp_ns < self._stamp_ns:
            self._ended.update(self._running)
            self.starts, self.before = self.starts + 1, self.before + sum(totals.values())
        self._running, self._session, self._stamp_ns = dict(totals), session, stamp_ns

    @property
    def counts(self) -> dict[str, int]:
        counts = self._ended.copy()
        counts.update(self._running)
        return dict(counts)
