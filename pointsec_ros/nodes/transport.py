"""Who can hear a process. A transport covers all of it, and must be chosen before ROS starts."""

import os
from collections.abc import Mapping
from pathlib import Path

from pointsec_ros.errors import PointSecError

PROFILES = Path(__file__).parent / "transports"
ALLOW_CLEAR = "POINTSEC_ALLOW_CLEAR_ON_NETWORK"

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


def host_only(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name not in _WIDENING} | HOST_ONLY


def stay_on_host() -> None:
    """For a process that publishes clear geometry."""
    if os.environ.get(ALLOW_CLEAR) == "1":
        return face_network()
    for name in _WIDENING:
        os.environ.pop(name, None)
    os.environ.update(HOST_ONLY)
    if missing := [name for name in HOST_ONLY.values() if "/" in name and not Path(name).is_file()]:
        raise PointSecError(
            f"the transport profile {missing[0]} is missing: install PointSec again"
        )
    if (name := middleware()) not in CONFINABLE:
        raise PointSecError(
            f"cannot keep clear geometry on this host under {name}: use Fast DDS or Cyclone DDS, "
            f"or set {ALLOW_CLEAR}=1 if the network is secured by other means"
        )


def face_network() -> None:
    """For a process that publishes nothing in clear. The user's own profile, if any, stands."""
    if not Path("DEFAULT_FASTRTPS_PROFILES.xml").exists():
        os.environ.setdefault(_PROFILE_VARIABLE, str(PROFILES / "network.xml"))


def middleware() -> str:
    from rclpy.utilities import get_rmw_implementation_identifier

    return str(get_rmw_implementation_identifier())
