"""Who can hear a process. A transport covers all of it, and must be chosen before ROS starts."""

import atexit
import os
import re
import socket
import threading
from pathlib import Path
from tempfile import NamedTemporaryFile

from pointsec_ros.errors import PointSecError
from pointsec_ros.nodes.dds.confinement import (
    ALLOW_CLEAR,
    HOST_ONLY,
    PROFILE_VARIABLES,
    PROFILES,
    WIDENING,
    require_confinable,
)
from pointsec_ros.nodes.dds.exposure import this_process_is_exposed
from pointsec_ros.nodes.dds.socket_filter import ignore_other_hosts

ENOUGH_UDP_BUFFER = 4 << 20
STARTING_ENVIRONMENT = dict(os.environ)  # for a child that is to choose its own transport

_HEAR_BY_UDP = "<defaultUnicastLocatorList><locator><udpv4/></locator></defaultUnicastLocatorList>"
_SMALL_SEGMENT = "<segment_size>1048576"  # a process sends through its own shared memory
_LOCAL_PROFILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
_confined = threading.Event()


def clear_is_allowed() -> bool:
    return os.environ.get(ALLOW_CLEAR) == "1"


def is_confined() -> bool:
    return _confined.is_set()


def stay_on_host(*, only_listens: bool = False) -> None:
    """For a process that publishes clear geometry, or believes what it hears."""
    if clear_is_allowed():
        return face_network(only_listens=only_listens)
    chosen = os.environ.get(PROFILE_VARIABLES[0]) == HOST_ONLY[PROFILE_VARIABLES[0]]
    for name in WIDENING:
        os.environ.pop(name, None)
    os.environ.update(HOST_ONLY)
    _use_profile("host_only.xml", any_driver=not chosen, only_listens=only_listens)
    _confined.set()
    require_confinable(middleware())


def face_network(*, only_listens: bool = False) -> None:
    """For a process that publishes nothing in clear. The user's own profile, if any, stands."""
    if not any(map(os.environ.get, PROFILE_VARIABLES)) and not any(
        map(os.path.exists, _LOCAL_PROFILES)
    ):
        _use_profile("network.xml", any_driver=True, only_listens=only_listens)


def _use_profile(name: str, *, any_driver: bool, only_listens: bool) -> None:
    """As it is, or as a copy that lasts as long as this process.

    A driver on default settings has too little shared memory for a sweep, and loses most that it
    sends best effort. Over UDP the buffer is ours, so ask for UDP where the kernel grants enough.
    """
    path = PROFILES / name
    text = shipped = path.read_text()
    if any_driver and largest_udp_buffer() >= ENOUGH_UDP_BUFFER:
        text = text.replace("<rtps>", f"<rtps>{_HEAR_BY_UDP}")
    if only_listens:
        text = re.sub(r"<segment_size>\d+", _SMALL_SEGMENT, text)
    if text != shipped:
        with NamedTemporaryFile("w", prefix="pointsec-", suffix=".xml", delete=False) as copy:
            copy.write(text)
        path = Path(copy.name)
        atexit.register(path.unlink, missing_ok=True)
    os.environ.update(dict.fromkeys(PROFILE_VARIABLES, str(path)))


def enforce_confinement(domain: int) -> None:
    """Once ROS runs: Fast DDS carries on, on every interface, if it cannot read its profile."""
    if not is_confined():
        return
    if this_process_is_exposed(middleware(), domain):
        raise PointSecError("the host-only profile did not take effect, so nothing is published")
    ignore_other_hosts()


def largest_udp_buffer() -> int:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 28)
        return probe.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // 2  # Linux doubles it


def middleware() -> str:
    from rclpy.utilities import get_rmw_implementation_identifier

    return str(get_rmw_implementation_identifier())
