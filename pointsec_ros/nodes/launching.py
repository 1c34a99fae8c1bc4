"""What the launch files share. `ros2 launch` may run outside the venv, so this needs only ROS."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from pointsec_ros.nodes.descriptions import DESCRIPTIONS

PERCEPTION = ("model", "device", "up", "origin")
Given = Mapping[str, str]


def describe(
    start: Callable[[Given], list[Any]], names: Iterable[str], **own: str
) -> LaunchDescription:
    """`start` gets each argument as text. One left empty keeps the config's value."""
    described = {
        name: DESCRIPTIONS[name] for name in (*names, "use_sim_time", "namespace", "config")
    } | own

    def begin(context: LaunchContext) -> list[Any]:
        given = context.launch_configurations
        if given["config"] and not Path(given["config"]).is_file():  # launch would go on without it
            raise ValueError(f"config:={given['config']} is not a file")
        return [*_typos(given, described), *start(given)]

    declared = [
        DeclareLaunchArgument(n, default_value="", description=d) for n, d in described.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=begin)])


def _typos(given: Given, names: Collection[str]) -> Iterator[LogInfo]:
    """Launch takes any argument, and a parent's reach here too: stop only if a typo discloses."""
    unset = [name for name in names if not given[name]]
    for name in given.keys() - names:
        for meant in get_close_matches(name.lower(), unset, 1, 0.75):
            text = f"no launch argument '{name}': did you mean '{meant}'?"
            if meant in ("disclose", "objects_only"):
                raise ValueError(text)
            yield LogInfo(msg=text)


def node(executable: str, given: Given, names: Iterable[str], **options: Any) -> Node:
    values = {name: _typed(name, given[name]) for name in (*names, "use_sim_time") if given[name]}
    files = [given["config"]] if given["config"] else []
    return Node(
        package="pointsec_ros",
        executable=executable,
        name=executable,
        namespace=given["namespace"] or "/",
        parameters=[*files, values] if values else files,
        output="screen",
        **options,
    )


def node_launch(executable: str, *names: str) -> LaunchDescription:
    return describe(lambda given: [node(executable, given, names)], names)


def _typed(name: str, text: str) -> Any:
    """The node converts its own parameters from text, but rclpy insists on a true boolean."""
    if name == "use_sim_time":
        return text.lower() in ("true", "1")
    return ParameterValue(text, value_type=str)  # or launch would read `y` and `1,0,0` as YAML
