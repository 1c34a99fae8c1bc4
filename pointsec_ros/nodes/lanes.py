"""A live sweep's two paths, side by side, so that sealing never waits behind perception."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from pointsec_ros.clouds.records import Record
from pointsec_ros.errors import PointSecError
from pointsec_ros.latent.objects import LatentObjects
from pointsec_ros.nodes.dds.mailbox import Backlog, Mailbox
from pointsec_ros.protection import Protector, Sweep
from pointsec_ros.seal import topics
from pointsec_ros.seal.envelope import Kind
from pointsec_ros.seal.message_keys import MessageKey
from pointsec_ros.seal.topics import Publication

_PATIENCE = 0.25  # seconds for which a sealed original waits for its objects, if no sweep follows
_LAST_SWEEPS = 0.7  # seconds that a stopping node gives to the sweeps that still wait
_log = logging.getLogger(__name__)


class Lanes:
    """Originals are sealed by a thread of their own, and the caller's finds the objects.

    Objects that are found in time share their sweep's message. Late ones follow in their own.
    """

    def __init__(self, protector: Protector, publish: Callable[[Publication], None]) -> None:
        self._protector, self._publish = protector, publish
        self._arrived, self._unseen = Backlog[Record](), Mailbox[Sweep]()
        self._seen: deque[tuple[Sweep, LatentObjects | None]] = deque()
        self._changed, self._deadline = threading.Condition(), float("inf")
        self._offered = self._answered = self._missed = 0
        self.published = self.classified = 0
        self._sealer = threading.Thread(target=self._seal_all, daemon=True)

    def __enter__(self) -> "Lanes":
        self._sealer.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._deadline = time.monotonic() + _LAST_SWEEPS
            self._changed.notify()
        self._sealer.join()

    @property
    def dropped(self) -> int:
        """Sweeps that arrived here and were never sealed."""
        unseen = 0 if self._protector.originals else self._unseen.dropped
        return self._arrived.dropped + unseen

    def receive(self, record: Record) -> None:
        with self._changed:
            self._arrived.put(record, len(record.wire))
            self._changed.notify()

    def lose(self, count: int) -> None:
        """Sweeps that never arrived. The stream signs their number."""
        with self._changed:
            self._missed += count

    def perceive_next(self, timeout: float) -> None:
        if not self._sealer.is_alive():
            raise PointSecError("the thread that seals has stopped")
        if sweep := self._unseen.take(timeout):
            found = self._protector.perceive(sweep, _complain)
            with self._changed:
                self._seen.append((sweep, found))
                self._changed.notify()

    def _seal_all(self) -> None:
        signed = 0
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._seen or self._is_wanted_elsewhere())
            unsigned = self._missed + self.dropped - signed  # each message signs the total
            self._protector.publisher.stream.lost += unsigned
            signed += unsigned
            if self._is_stopping() and (not self._arrived or time.monotonic() > self._deadline):
                break
            try:
                self._seal_next()
            except Exception as error:  # the next sweep may be fine; the text could hold geometry
                _log.error("a sweep was lost after an unexpected %s", type(error).__name__)
                self.lose(1)
        self._end()

    def _seal_next(self) -> None:
        if self._seen:
            return self._publish_late()
        record = self._arrived.take(0)
        assert record
        sweep = Sweep.read(record, _complain)
        is_idle = self._offered == self._answered + self._unseen.dropped
        # While sweeps queue to be sealed, the processor is better spent on them.
        if is_offered := not self._arrived or not self._protector.originals:
            self._offered += 1
            self._unseen.put(sweep)
        if original := self._protector.lock(sweep):
            found = self._await_objects() if is_idle and is_offered else None
            self._send(self._protector.publish(sweep, original, found), found)
            self.published += 1

    def _await_objects(self) -> LatentObjects | None:
        with self._changed:
            self._changed.wait_for(lambda: self._seen or self._is_wanted_elsewhere(), _PATIENCE)
        return self._take_seen()[1] if self._seen else None

    def _publish_late(self) -> None:
        sweep, found = self._take_seen()
        if not self._protector.originals:
            self._send(self._protector.publish(sweep, None, found), found)
            self.published += bool(found)
        elif found:
            late = replace(sweep, key=MessageKey())  # a key locks one message only
            self._send(self._protector.publish(late, None, found, Kind.OBJECTS), found)

    def _take_seen(self) -> tuple[Sweep, LatentObjects | None]:
        self._answered += 1
        return self._seen.popleft()

    def _send(self, publication: Publication, found: LatentObjects | None) -> None:
        self._publish(publication)
        self.classified += bool(found)

    def _end(self) -> None:
        left = len(self._arrived)
        if not self._protector.originals:
            left += self._offered - self._answered - self._unseen.dropped
        stream = self._protector.publisher.stream
        stream.lost += left
        if stream.lost:
            _log.error("%d sweeps were lost in this session, as its end says", stream.lost)
        self._publish({topics.PROTECTED: stream.end(time.time_ns())})

    def _is_stopping(self) -> bool:
        return self._deadline < float("inf")

    def _is_wanted_elsewhere(self) -> bool:
        return bool(self._arrived) or self._is_stopping()


def _complain(error: PointSecError) -> None:
    _log.error("%s", error)
