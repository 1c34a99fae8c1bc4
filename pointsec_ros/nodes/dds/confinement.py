"""The environment that keeps a process's topics on its host. Launch files use it: no venv here."""

from collections.abc import Mapping
from pathlib import Path

from pointsec_ros.errors import PointSecError

PROFILES = Path(__file__).parents[1] / "transports"
ALLOW_CLEAR = "POINTSEC_ALLOW_CLEAR_ON_NETWORK"
DISCOVERY_SERVER = "ROS_DISCOVERY_SERVER"
CONFINABLE = ("rmw_fastrtps_cpp", "rmw_fastrtps_dynamic_cpp", "rmw_cyclonedds_cpp")
# Fast DDS 2 reads the first. Fast DDS 3, in Kilted, prefers the second.
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
HOST_ONLY = {
    **dict.fromkeys(PROFILE_VARIABLES, str(PROFILES / "host_only.xml")),
    "CYCLONEDDS_URI": str(PROFILES / "host_only_cyclone.xml"),
    "SKIP_DEFAULT_XML_FILE": "1",  # or a profile in the working directory would win
    # Any other range, LOCALHOST included, makes the middleware add transports of its own.
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
}
WIDENING = (
    ALLOW_CLEAR,
    DISCOVERY_SERVER,
    "FASTDDS_BUILTIN_TRANSPORTS",
    "FASTDDS_ENVIRONMENT_FILE",
    "ROS2_EASY_MODE",
    "ROS_LOCALHOST_ONLY",
    "ROS_STATIC_PEERS",
    "ROS_SUPER_CLIENT",
)


def host_only(environment: Mapping[str, str]) -> dict[str, str]:
    require_confinable(environment.get("RMW_IMPLEMENTATION") or CONFINABLE[0])
    return {name: value for name, value in environment.items() if name not in WIDENING} | HOST_ONLY


def require_confinable(middleware: str) -> None:
    if middleware not in CONFINABLE:
        raise PointSecError(
            f"cannot keep clear geometry on this host under {middleware}: use Fast DDS or Cyclone "
            f"DDS, or start the nodes with {ALLOW_CLEAR}=1 if the network is secured by other means"
        )
