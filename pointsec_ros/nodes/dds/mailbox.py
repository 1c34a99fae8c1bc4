"""Where messages wait for a busy node."""

import threading
from typing import Generic, TypeVar

Message = TypeVar("Message")
_GRACE = 2  # a node can catch up on this many after a hiccup


class Mailbox(Generic[Message]):
    """When more than that would wait, the node has fallen behind, and only the newest stays."""

    def __init__(self) -> None:
        self.dropped = 0
        self._waiting: list[Message] = []
        self._changed = threading.Condition()

    def put(self, message: Message) -> None:
        with self._changed:
            if len(self._waiting) == _GRACE:
                self.dropped += _GRACE
                self._waiting.clear()
            self._waiting.append(message)
            self._changed.notify()

    def take(self, timeout: float) -> Message | None:
        with self._changed:
            arrived = self._changed.wait_for(lambda: self._waiting, timeout)
            return self._waiting.pop(0) if arrived else None
