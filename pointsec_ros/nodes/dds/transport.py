"""Who can hear a process. A transport covers all of it, and must be chosen before ROS starts."""

import atexit
import os
import socket
import threading
from collections.abc import Mapping
from pathlib import Path
from tempfile import NamedTemporaryFile

from pointsec_ros.errors import PointSecError
from pointsec_ros.nodes.dds.exposure import this_process_is_exposed

PROFILES = Path(__file__).parents[1] / "transports"
ALLOW_CLEAR = "POINTSEC_ALLOW_CLEAR_ON_NETWORK"
ENOUGH_UDP_BUFFER = 4 << 20
LOSS_REMEDY = (
    "run 'sysctl -w net.core.rmem_max=16777216' and restart, or start the driver with the "
    "profile that 'pointsec doctor' names"
)

_HEAR_BY_UDP = "<defaultUnicastLocatorList><locator><udpv4/></locator></defaultUnicastLocatorList>"
_PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
CONFINABLE = ("rmw_fastrtps_cpp", "rmw_fastrtps_dynamic_cpp", "rmw_cyclonedds_cpp")
HOST_ONLY = {
    _PROFILE_VARIABLE: str(PROFILES / "host_only.xml"),
    "CYCLONEDDS_URI": str(PROFILES / "host_only_cyclone.xml"),
    "SKIP_DEFAULT_XML_FILE": "1",  # or a profile in the working directory would win
    # Any other range, LOCALHOST included, makes the middleware add transports of its own.
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
}
_WIDENING = (
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTDDS_BUILTIN_TRANSPORTS",
    "FASTDDS_ENVIRONMENT_FILE",
    "ROS_DISCOVERY_SERVER",
    "ROS_LOCALHOST_ONLY",
    "ROS_STATIC_PEERS",
)
_confined = threading.Event()


def host_only(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name not in _WIDENING} | HOST_ONLY


def stay_on_host() -> None:
    """For a process that publishes clear geometry."""
    if os.environ.get(ALLOW_CLEAR) == "1":
        return face_network()
    chosen = os.environ.get(_PROFILE_VARIABLE) == HOST_ONLY[_PROFILE_VARIABLE]
    profile = _profile("host_only.xml", any_driver=not chosen)
    for name in _WIDENING:
        os.environ.pop(name, None)
    os.environ.update(HOST_ONLY | {_PROFILE_VARIABLE: profile})
    _confined.set()
    if (name := middleware()) not in CONFINABLE:
        raise PointSecError(
            f"cannot keep clear geometry on this host under {name}: use Fast DDS or Cyclone DDS, "
            f"or set {ALLOW_CLEAR}=1 if the network is secured by other means"
        )


def face_network() -> None:
    """For a process that publishes nothing in clear. The user's own profile, if any, stands."""
    if _PROFILE_VARIABLE not in os.environ and not Path("DEFAULT_FASTRTPS_PROFILES.xml").exists():
        os.environ[_PROFILE_VARIABLE] = _profile("network.xml", any_driver=True)


def _profile(name: str, *, any_driver: bool) -> str:
    """The path of the profile, or of a copy that lasts as long as this process.

    A driver on default settings has too little shared memory for a sweep, and loses most that it
    sends best effort. Over UDP the buffer is ours, so ask for UDP where the kernel grants enough.
    """
    if not any_driver or largest_udp_buffer() < ENOUGH_UDP_BUFFER:
        return str(PROFILES / name)
    with NamedTemporaryFile("w", prefix="pointsec-", suffix=".xml", delete=False) as copy:
        copy.write((PROFILES / name).read_text().replace("<rtps>", f"<rtps>{_HEAR_BY_UDP}"))
    atexit.register(Path(copy.name).unlink, missing_ok=True)
    return copy.name


def check_confinement(domain: int) -> None:
    """Once ROS runs: Fast DDS carries on, on every interface, if it cannot read its profile."""
    if _confined.is_set() and "fastrtps" in middleware() and this_process_is_exposed(domain):
        raise PointSecError("the host-only profile did not take effect, so nothing is published")


def largest_udp_buffer() -> int:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 28)
        return probe.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // 2  # Linux doubles it


def middleware() -> str:
    from rclpy.utilities import get_rmw_implementation_identifier

    return str(get_rmw_implementation_identifier())
