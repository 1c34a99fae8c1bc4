"""Whether a publisher can be heard from the network, told from its process's own sockets."""

from collections.abc import Iterable
from functools import lru_cache
from ipaddress import ip_address
from typing import Any

import psutil

FAST_DDS = bytes([1, 15])  # its vendor id begins each of its GUIDs
_FIRST_PORT, _PORTS_A_DOMAIN, _FIRST_UNICAST = 7400, 250, 10  # from the RTPS specification


@lru_cache(256)
def is_exposed(guid: bytes, domain: int) -> bool | None:
    """None if the publisher is not a Fast DDS process of this host that we may look at."""
    if not guid.startswith(FAST_DDS):
        return None
    process_bits = int.from_bytes(guid[4:6], "little")  # Fast DDS puts the low bits of its pid here
    sockets = psutil.net_connections("udp")
    return _listens_on_network(
        (s for s in sockets if s.pid and s.pid & 0xFFFF == process_bits), domain
    )


def this_process_is_exposed(middleware: str, domain: int) -> bool | None:
    if "cyclone" in middleware:
        return sends_to_network(psutil.Process())
    return _listens_on_network(psutil.Process().net_connections("udp"), domain)


def sends_to_network(process: psutil.Process) -> bool:
    """Cyclone DDS listens on every address, and sends from one socket on each of its interfaces."""
    addresses = [ip_address(s.laddr.ip) for s in process.net_connections("udp") if s.laddr]
    return any(not (a.is_loopback or a.is_unspecified or a.is_multicast) for a in addresses)


def _listens_on_network(sockets: Iterable[Any], domain: int) -> bool | None:
    base = _FIRST_PORT + _PORTS_A_DOMAIN * domain
    ports = range(base + _FIRST_UNICAST, base + _PORTS_A_DOMAIN)
    addresses = [ip_address(s.laddr.ip) for s in sockets if s.laddr and s.laddr.port in ports]
    return not all(address.is_loopback for address in addresses) if addresses else None
