"""The child process behind an `Ingress`. It loads no key and no Torch, and ends with its parent."""

import json
import signal
import socket
import struct
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from pointsec_ros.errors import PointSecError
from pointsec_ros.nodes.dds.listener import Listener, hear_static_transforms
from pointsec_ros.nodes.dds.segments import clear_dead_segments
from pointsec_ros.nodes.dds.session import every, ros_node, spinning
from pointsec_ros.nodes.dds.survey import Survey
from pointsec_ros.nodes.dds.transport import face_network, stay_on_host

LISTENING, LOST, SURVEY, FAILED = "listening", "lost", "survey", "failed"  # else a message's type
_SIZES = struct.Struct("<BI")  # of a frame's name and of its payload
_DEPTH = 100  # all publishers share it, so a burst, of sweeps or of forgeries, must not fill it


class Task(NamedTuple):
    topic: str
    kinds: Sequence[str]
    host_only: bool
    transforms: str = ""  # the topic of the static transforms, if they are wanted


def frames(channel: socket.socket) -> Iterator[tuple[str, bytes]]:
    """Until the child ends. Each payload is one system call, so a busy parent is no slower."""
    while len(sizes := channel.recv(_SIZES.size, socket.MSG_WAITALL)) == _SIZES.size:
        name, payload = (_read(channel, size) for size in _SIZES.unpack(sizes))
        yield name.decode(), payload


def _read(channel: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:  # only a signal cuts a read short
        if not (more := channel.recv(size - len(data), socket.MSG_WAITALL)):
            raise ConnectionResetError
        data += more
    return data


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    task, parent = Task(*json.loads(sys.argv[1])), socket.socket(fileno=int(sys.argv[2]))

    def send(name: str, payload: bytes = b"") -> None:
        with suppress(OSError):
            parent.sendall(_SIZES.pack(len(name), len(payload)) + name.encode())
            parent.sendall(payload)

    try:
        (stay_on_host if task.host_only else face_network)(only_listens=True)
        clear_dead_segments()
        with ros_node("pointsec_ingress", start_parameter_services=False) as node:
            if task.transforms:
                hear_static_transforms(node, task.transforms, send)
            if not parent.recv(1):  # a subscriber tells drivers and players that the node is ready
                return
            Listener(node, task.topic, task.kinds, send, lambda n: send(LOST, b"%d" % n), _DEPTH)
            every(node, 0.5, lambda: send(SURVEY, Survey.of(node, task.topic, task.kinds).pack()))
            send(LISTENING)
            with spinning(node):
                parent.recv(1)
    except PointSecError as error:
        send(FAILED, str(error).encode())
    except (KeyboardInterrupt, ConnectionError):
        pass


if __name__ == "__main__":
    main()
