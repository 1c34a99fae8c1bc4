"""The child process behind an `Ingress`. It loads no key and no Torch, and ends with its parent."""

import json
import select
import signal
import socket
import struct
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from rclpy.node import Node

from pointsec_ros.compute.allocator import (
    keep_freed_memory,
    release_start_up_memory,
    share_one_heap,
)
from pointsec_ros.errors import PointSecError
from pointsec_ros.nodes.dds.listener import Listener, hear_static_transforms
from pointsec_ros.nodes.dds.mailbox import Backlog
from pointsec_ros.nodes.dds.segments import clear_dead_segments
from pointsec_ros.nodes.dds.session import every, ros_node, spinning
from pointsec_ros.nodes.dds.survey import Survey
from pointsec_ros.nodes.dds.transport import face_network, stay_on_host

LISTENING, LOST, SURVEY, FAILED = "listening", "lost", "survey", "failed"  # else a message's type
_SIZES = struct.Struct("<BI")  # of a frame's name and of its payload
_DEPTH = 100  # all publishers share it, so a burst, of sweeps or of forgeries, must not fill it


class Task(NamedTuple):
    parent: str  # the node's full name, under which the child's own stands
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
    keep_freed_memory()
    share_one_heap()
    task, parent = Task(*json.loads(sys.argv[1])), socket.socket(fileno=int(sys.argv[2]))
    with suppress(KeyboardInterrupt, ConnectionError):
        try:
            (stay_on_host if task.host_only else face_network)(only_listens=True)
            clear_dead_segments()
            with ros_node(
                "pointsec_ingress", namespace=task.parent, start_parameter_services=False
            ) as node:
                if parent.recv(1):  # a subscriber tells drivers and players that the node is ready
                    _forward(node, task, parent)
        except PointSecError as error:
            _send(parent, FAILED, str(error).encode())


def _forward(node: Node, task: Task, parent: socket.socket) -> None:
    """Messages wait here for a stalled parent, since DDS would overwrite them and not say so."""
    waiting, lost, told = Backlog[tuple[str, bytes]](), 0, 0

    def receive(kind: str, wire: bytes) -> None:
        waiting.put((kind, wire), len(wire))

    def lose(count: int) -> None:
        nonlocal lost
        lost += count

    def survey() -> None:
        if not waiting:
            receive(SURVEY, Survey.of(node, task.topic, task.kinds).pack())

    if task.transforms:
        hear_static_transforms(node, task.transforms, receive)
    Listener(node, task.topic, task.kinds, receive, lose, _DEPTH)
    every(node, 0.5, survey)
    release_start_up_memory()
    _send(parent, LISTENING, b"")
    with spinning(node) as thread:
        while thread.is_alive() and not select.select([parent], [], [], 0)[0]:  # or hung up
            frame = waiting.take(0.1)
            if untold := lost + waiting.dropped - told:
                _send(parent, LOST, b"%d" % untold)
                told += untold
            if frame:
                _send(parent, *frame)
    left = sum(kind in task.kinds for kind, _ in iter(lambda: waiting.take(0), None))
    _send(parent, LOST, b"%d" % (lost + waiting.dropped - told + left))
    parent.close()  # the parent waits for this, and ROS takes longer to end


def _send(parent: socket.socket, name: str, payload: bytes) -> None:
    parent.sendall(_SIZES.pack(len(name), len(payload)) + name.encode())
    parent.sendall(payload)


if __name__ == "__main__":
    main()
