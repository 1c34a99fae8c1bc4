"""The defence alone: purified sweeps for a detector on the same host."""

from launch import LaunchDescription

from pointsec_ros.nodes.launching import node_launch


def generate_launch_description() -> LaunchDescription:
    return node_launch(
        "purify_node",
        {
            "topic": "The driver's PointCloud2 topic",
            "model": "A bundle's name or folder",
            "device": "auto, cpu, cuda or cuda:N",
        },
    )
