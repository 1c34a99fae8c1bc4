"""Where messages wait for a busy node."""

import threading
from collections import deque
from typing import Generic, TypeVar

Message = TypeVar("Message")
_GRACE = 2  # a node can catch up on this many after a hiccup
_ROOM = 1 << 28  # bytes: some 130 sweeps of 64 beams
_OVERHEAD = 1 << 10  # bytes that even an empty message takes


class Backlog(Generic[Message]):
    """Every message in its turn. One that finds no room is dropped."""

    def __init__(self, room: int = _ROOM) -> None:
        self.dropped, self._room = 0, room
        self._waiting: deque[tuple[Message, int]] = deque()
        self._changed = threading.Condition()

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, message: Message, size: int = 0) -> None:
        with self._changed:
            if self._waiting and size + _OVERHEAD > self._room:
                self.dropped += 1
                return
            self._room -= size + _OVERHEAD
            self._waiting.append((message, size + _OVERHEAD))
            self._changed.notify()

    def take(self, timeout: float) -> Message | None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._waiting, timeout):
                return None
            message, size = self._waiting.popleft()
            self._room += size
            return message


class Mailbox(Backlog[Message]):
    """When more than a few would wait, the node has fallen behind, and only the newest stays."""

    def put(self, message: Message, size: int = 0) -> None:
        with self._changed:
            if len(self) == _GRACE:
                while self.take(0) is not None:
                    self.dropped += 1
            super().put(message, size)
