"""Whether a publisher can be heard from the network, told from its process's own sockets."""

from collections.abc import Sequence
from ipaddress import ip_address

import psutil

_FAST_DDS = (1, 15)  # its vendor id begins each of its GUIDs
_FIRST_PORT, _PORTS_A_DOMAIN, _FIRST_UNICAST = 7400, 250, 10  # from the RTPS specification


def is_exposed(guid: Sequence[int], domain: int) -> bool | None:
    """None if the publisher is not a Fast DDS process of this host that we may look at."""
    if tuple(guid[:2]) != _FAST_DDS:
        return None
    process_bits = guid[4] | guid[5] << 8  # Fast DDS puts the low 16 bits of its pid here
    base = _FIRST_PORT + _PORTS_A_DOMAIN * domain
    addresses = [
        socket.laddr.ip
        for socket in psutil.net_connections("udp")
        if socket.pid
        and socket.pid & 0xFFFF == process_bits
        and socket.laddr
        and base + _FIRST_UNICAST <= socket.laddr.port < base + _PORTS_A_DOMAIN
    ]
    return not all(ip_address(address).is_loopback for address in addresses) if addresses else None
