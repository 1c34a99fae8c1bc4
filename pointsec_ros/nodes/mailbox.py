"""Room for one waiting message: the newest wins."""

import threading


class Mailbox:
    def __init__(self) -> None:
        self.received = self.dropped = 0
        self._waiting: bytes | None = None
        self._changed = threading.Condition()

    def put(self, message: bytes) -> None:
        with self._changed:
            self.received += 1
            self.dropped += self._waiting is not None
            self._waiting = message
            self._changed.notify()

    def take(self, timeout: float) -> bytes | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting is not None, timeout)
            message, self._waiting = self._waiting, None
            return message
