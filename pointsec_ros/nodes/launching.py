"""What the launch files share: one node, with each of its parameters as a launch argument."""

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node


def node_launch(executable: str, arguments: dict[str, str]) -> LaunchDescription:
    """`arguments` maps a parameter to its description. One left empty keeps the config's value."""
    arguments = arguments | {
        "use_sim_time": "Take the time from /clock",
    }

    def start(context: LaunchContext) -> list[Node]:
        given = context.launch_configurations
        values = {name: _typed(name, given[name]) for name in arguments if given[name]}
        files = [given["config"]] if given["config"] else []
        return [
            Node(
                package="pointsec_ros",
                executable=executable,
                name=executable,
                namespace=given["namespace"] or "/",
                parameters=[*files, values] if values else files,
                output="screen",
            )
        ]

    described = arguments | {
        "namespace": "The node's namespace, one for each LiDAR",
        "config": "A parameter file like config/pointsec.yaml",
    }
    declared = [
        DeclareLaunchArgument(n, default_value="", description=d) for n, d in described.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])


def _typed(name: str, text: str) -> str | bool:
    """The node converts its own parameters from text, but rclpy insists on a true boolean."""
    return text.lower() in ("true", "1") if name == "use_sim_time" else text
