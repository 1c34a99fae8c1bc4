"""Input through a child process, since a transport covers a whole process.

protect_node faces the network and hears its host only; decrypt_node is the other way round.
"""

import json
import logging
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from pointsec_ros.errors import PointSecError
from pointsec_ros.nodes.dds import relay
from pointsec_ros.nodes.dds.listener import Receive
from pointsec_ros.nodes.dds.survey import Survey
from pointsec_ros.nodes.dds.transport import STARTING_ENVIRONMENT
from pointsec_ros.nodes.python_command import python_command

_CHILD = python_command(sys.executable, relay.__name__)
_BUFFER = 4 << 20  # bytes: a whole sweep, where the kernel grants it
_log = logging.getLogger(__name__)


class Ingress:
    """Keeps the child running, and hands on each message that it hears."""

    def __init__(self, task: relay.Task, receive: Receive, lose: Callable[[int], None]) -> None:
        self.task, self.survey = task, Survey()
        self._receive, self._lose = receive, lose
        self._listening, self._stop = Future[None](), threading.Event()
        self._spawning = threading.Lock()
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)

    def __enter__(self) -> "Ingress":
        """The child loads while its parent does, and subscribes at `start`."""
        self._spawn()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(0)
        try:
            self._child.wait(5)
        except subprocess.TimeoutExpired:
            self._child.kill()

    def start(self) -> None:
        self._supervisor.start()
        self._listening.result()

    def stop(self, seconds: float) -> None:
        """Waits at most so long until all that the child heard is handed on or counted as lost."""
        with self._spawning, suppress(OSError):
            self._stop.set()
            self._channel.shutdown(socket.SHUT_WR)
        if self._supervisor.is_alive():
            self._supervisor.join(seconds)

    def _spawn(self) -> None:
        self._channel, theirs = socket.socketpair()
        with theirs:
            theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER)
            self._child = subprocess.Popen(
                [*_CHILD, json.dumps(self.task), str(theirs.fileno())],
                env=STARTING_ENVIRONMENT,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the parent, which then ends the child
            )

    def _supervise(self) -> None:
        while True:
            cause = self._relay()
            if self._stop.is_set():
                return None
            self._child.wait()
            if not self._listening.done():
                return self._listening.set_exception(PointSecError(cause))
            if self._stop.wait(1):
                return None
            _log.error("%s: starting it again", cause)
            self._lose(1)  # at least: what was sent meanwhile cannot be counted
            with self._spawning:
                if self._stop.is_set():
                    return None
                self._spawn()

    def _relay(self) -> str:
        """Until the child ends, and why it did."""
        with self._channel as channel, suppress(OSError):
            with suppress(BrokenPipeError):  # it may have left its reason
                channel.send(b"\1")
            for name, payload in relay.frames(channel):
                if name == relay.FAILED:
                    return payload.decode()
                if name == relay.SURVEY:
                    self.survey = Survey.unpack(payload)
                elif name == relay.LOST:
                    self._lose(int(payload))
                elif name != relay.LISTENING:
                    self._receive(name, payload)
                elif not self._listening.done():
                    self._listening.set_result(None)
        return f"the process that listens to {self.task.topic} has ended"
