"""A child process that hears the network for a host-only parent. It never sees a key or a point."""

import multiprocessing
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection

from pointsec_ros.clouds.messages import PROTECTED
from pointsec_ros.nodes.dds.listener import Listener
from pointsec_ros.nodes.dds.segments import clear_dead_segments
from pointsec_ros.nodes.dds.session import ros_node, spinning
from pointsec_ros.nodes.dds.transport import face_network

_DEPTH = 64  # all publishers share it, so a burst of forgeries must not fill it
_LOSS_BYTES = 3  # a count of lost messages is shorter than any message


class Ingress:
    """Keeps the child running, and hands on each protected message that it hears."""

    def __init__(
        self,
        topic: str,
        environment: Mapping[str, str],
        receive: Callable[[bytes], None],
        lose: Callable[[int], None],
    ) -> None:
        self._topic, self._environment = topic, environment
        self._receive, self._lose = receive, lose
        self._child: subprocess.Popen[bytes] | None = None
        self._listening, self._stop = threading.Event(), threading.Event()

    def __enter__(self) -> "Ingress":
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        if self._child:
            self._child.terminate()
            self._child.wait()

    def start(self) -> None:
        threading.Thread(target=self._supervise, daemon=True).start()
        self._listening.wait()

    def _supervise(self) -> None:
        while not self._stop.is_set():
            ours, theirs = multiprocessing.Pipe()
            command = [sys.executable, "-P", "-m", __name__, self._topic, str(theirs.fileno())]
            with ours, suppress(EOFError, OSError):
                with theirs:
                    child = subprocess.Popen(
                        command, env=self._environment, pass_fds=[theirs.fileno()]
                    )
                self._child = child
                ours.recv_bytes()
                self._listening.set()
                while True:
                    if len(heard := ours.recv_bytes()) == _LOSS_BYTES:
                        self._lose(int.from_bytes(heard))
                    else:
                        self._receive(heard)
            if self._child:
                self._child.wait()
            self._stop.wait(1)


def _relay(topic: str, parent: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when this ends
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    face_network()
    clear_dead_segments()

    def forward(wire: bytes) -> None:
        with suppress(OSError):
            parent.send_bytes(wire)

    def lose(count: int) -> None:
        forward((count % 256**_LOSS_BYTES).to_bytes(_LOSS_BYTES))

    with ros_node("pointsec_ingress", start_parameter_services=False) as node:
        Listener(node, topic, PROTECTED, forward, lose, _DEPTH)
        forward(b"listening")
        with spinning(node):
            parent.poll(None)  # readable only once the parent has gone


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        _relay(sys.argv[1], Connection(int(sys.argv[2])))
