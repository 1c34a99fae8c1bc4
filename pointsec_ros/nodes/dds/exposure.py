"""Whether a publisher can be heard from the network, told from its process's own sockets."""

from collections.abc import Iterable, Sequence
from ipaddress import ip_address
from typing import Any

import psutil

_FAST_DDS = (1, 15)  # its vendor id begins each of its GUIDs
_FIRST_PORT, _PORTS_A_DOMAIN, _FIRST_UNICAST = 7400, 250, 10  # from the RTPS specification


def is_exposed(guid: Sequence[int], domain: int) -> bool | None:
    """None if the publisher is not a Fast DDS process of this host that we may look at."""
    if tuple(guid[:2]) != _FAST_DDS:
        return None
    process_bits = guid[4] | guid[5] << 8  # Fast DDS puts the low 16 bits of its pid here
    sockets = psutil.net_connections("udp")
    return _faces_network((s for s in sockets if s.pid and s.pid & 0xFFFF == process_bits), domain)


def this_process_is_exposed(domain: int) -> bool | None:
    return _faces_network(psutil.Process().net_connections("udp"), domain)


def _faces_network(sockets: Iterable[Any], domain: int) -> bool | None:
    base = _FIRST_PORT + _PORTS_A_DOMAIN * domain
    ports = range(base + _FIRST_UNICAST, base + _PORTS_A_DOMAIN)
    addresses = [ip_address(s.laddr.ip) for s in sockets if s.laddr and s.laddr.port in ports]
    return not all(address.is_loopback for address in addresses) if addresses else None
