"""On the vehicle: protect the sweeps of one LiDAR, and keep its driver on this host."""

from typing import Any

from launch import LaunchDescription

from pointsec_ros.nodes.launching import PERCEPTION, Given, confined_driver, describe, node

PARAMETERS = ("topic", "keys", "disclose", "objects_only", "remote_driver", *PERCEPTION)


def start(given: Given) -> list[Any]:
    driver = [confined_driver(given["driver"])] if given["driver"] else []
    return [node("protect_node", given, PARAMETERS), *driver]


def generate_launch_description() -> LaunchDescription:
    return describe(
        start,
        PARAMETERS,
        "protect_node",
        driver="'PACKAGE FILE ARGS': the driver's launch file, to run on the host-only transport",
    )
