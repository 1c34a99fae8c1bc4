"""On a trusted host: restore the sweeps, for programs on that host only."""

from launch import LaunchDescription

from pointsec_ros.nodes.launching import node_launch


def generate_launch_description() -> LaunchDescription:
    return node_launch(
        "decrypt_node",
        {
            "keys": "DIR/reader from 'pointsec keygen DIR'",
            "topic": "The protected topic",
            "allow_replay": "Accept old messages, as from a bag",
            "device": "auto, cpu, cuda or cuda:N",
        },
    )
