"""On a trusted host: restore the sweeps, for programs on that host only."""

from launch import LaunchDescription

from pointsec_ros.nodes.launching import node_launch


def generate_launch_description() -> LaunchDescription:
    return node_launch(
        "decrypt_node", "keys", "topic", "vehicle", "stream", "allow_replay", "max_age", "device"
    )
