"""The defence alone: purified sweeps for a detector on the same host."""

from launch import LaunchDescription

from pointsec_ros.nodes.launching import PERCEPTION, node_launch


def generate_launch_description() -> LaunchDescription:
    return node_launch("purify_node", "topic", *PERCEPTION)
