"""On the vehicle: protect the sweeps of one LiDAR."""

from launch import LaunchDescription

from pointsec_ros.nodes.launching import node_launch


def generate_launch_description() -> LaunchDescription:
    return node_launch(
        "protect_node",
        {
            "topic": "The driver's PointCloud2 topic",
            "keys": "DIR/vehicle from 'pointsec keygen DIR'",
            "disclose": "What is public: none, class or position",
            "model": "A bundle's name or folder",
            "device": "auto, cpu, cuda or cuda:N",
        },
    )
