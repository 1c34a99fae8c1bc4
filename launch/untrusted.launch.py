"""On any host: read classes from the latent topic, with no key."""

from launch import LaunchDescription

from pointsec_ros.nodes.launching import node_launch


def generate_launch_description() -> LaunchDescription:
    return node_launch("classify_node", "topic", "model")
