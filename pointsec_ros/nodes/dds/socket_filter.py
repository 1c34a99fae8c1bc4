"""Have the kernel drop every datagram that another host sends to this process.

No profile does that: Cyclone DDS always binds 0.0.0.0, and the multicast socket of Fast DDS hears
each interface on which any other process has joined the group.
"""

import ctypes
import socket
import struct

import psutil

_SO_ATTACH_FILTER = 26
_LOAD, _JUMP_IF_EQUAL, _KEEP_BYTES = 0x20, 0x15, 0x06  # classic BPF, from linux/filter.h
_PACKET_TYPE, _DEVICE_TYPE = 0xFFFFF004, 0xFFFFF01C
_LOOPBACK_DEVICE, _OWN_MULTICAST = 772, 5  # ARPHRD_LOOPBACK and PACKET_LOOPBACK
_PROGRAM = (  # the operation, how far to jump if true and if false, and the operand
    (_LOAD, 0, 0, _DEVICE_TYPE),
    (_JUMP_IF_EQUAL, 3, 0, _LOOPBACK_DEVICE),
    (_LOAD, 0, 0, _PACKET_TYPE),
    (_JUMP_IF_EQUAL, 1, 0, _OWN_MULTICAST),
    (_KEEP_BYTES, 0, 0, 0),
    (_KEEP_BYTES, 0, 0, 0xFFFFFFFF),
)


def ignore_other_hosts() -> None:
    """For the UDP sockets that are open now. It needs no privilege."""
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *row) for row in _PROGRAM))
    program = struct.pack("HP", len(_PROGRAM), ctypes.addressof(code))
    for found in psutil.Process().net_connections("udp"):
        with socket.fromfd(found.fd, found.family, socket.SOCK_DGRAM) as same_socket:
            same_socket.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, program)
