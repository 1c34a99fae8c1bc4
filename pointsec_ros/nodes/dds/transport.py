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
# A process sends through its own shared memory, all of which is resident.
_LISTENING_SEGMENT, _SEALED_SEGMENT = 1 << 20, 1 << 24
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
    any_driver = not _was_started_confined()
    for name in WIDENING:
        os.environ.pop(name, None)
    os.environ.update(HOST_ONLY)
    _use_profile(
        "host_only.xml", _LISTENING_SEGMENT if only_listens else None, any_driver=any_driver
    )
    _confined.set()
    require_confinable(middleware())


def face_network(*, only_listens: bool = False) -> None:
    """For a process that publishes nothing in clear. The user's own profile, if any, stands."""
    segment = _LISTENING_SEGMENT if only_listens else _SEALED_SEGMENT
    if _was_started_confined():
        _use_profile("host_only.xml", segment, any_driver=False)
    elif not any(map(os.environ.get, PROFILE_VARIABLES)) and not any(
        map(os.path.exists, _LOCAL_PROFILES)
    ):
        _use_profile("network.xml", segment, any_driver=True)


def _was_started_confined() -> bool:
    return all(os.environ.get(name) == HOST_ONLY[name] for name in PROFILE_VARIABLES)


def _use_profile(name: str, segment: int | None, *, any_driver: bool) -> None:
    """As it is, or as a copy that lasts as long as this process.

    A driver on default settings has too little shared memory for a sweep, and loses most that it
    sends best effort. Over UDP the buffer is ours, so ask for UDP where the kernel grants enough.
    """
    path = PROFILES / name
    text = shipped = path.read_text()
    if any_driver and largest_udp_buffer() >= ENOUGH_UDP_BUFFER:
        text = text.replace("<rtps>", f"<rtps>{_HEAR_BY_UDP}")
    if segment:
        text = re.sub(r"<segment_size>\d+", f"<segment_size>{segment}", text)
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
