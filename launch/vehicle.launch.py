"""On the vehicle: protect the sweeps of one LiDAR."""

from launch import LaunchDescription

from pointsec_ros.nodes.launching import PERCEPTION, node_launch


def generate_launch_description() -> LaunchDescription:
    return node_launch("protect_node", "topic", "keys", "disclose", "objects_only", *PERCEPTION)
