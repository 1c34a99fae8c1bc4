"""What the launch files share. `ros2 launch` may run outside the venv, so this needs only ROS."""

import os
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped]
from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, LogInfo, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from pointsec_ros.nodes.dds.confinement import host_only
from pointsec_ros.nodes.descriptions import DESCRIPTIONS

PERCEPTION = ("model", "device", "schedule", "up", "origin", "body")
Given = Mapping[str, str]


def describe(
    start: Callable[[Given], list[Any]], names: Iterable[str], executable: str, **own: str
) -> LaunchDescription:
    """`start` gets each argument as text, which is empty unless the user gave it.

    The `executable`'s defaults are declared for --show-args only, so that a config wins over them.
    """
    described = {
        name: DESCRIPTIONS[name] for name in (*names, "use_sim_time", "namespace", "config")
    } | own
    defaults = {name: text for name, text in _defaults(executable).items() if name not in own}
    unset: set[str] = set()

    def note_unset(context: LaunchContext) -> None:
        unset.clear()
        unset.update(described.keys() - context.launch_configurations.keys())

    def begin(context: LaunchContext) -> list[Any]:
        for name in unset:  # or a launch file that is included next would take it as given
            del context.launch_configurations[name]
        given = dict.fromkeys(described, "") | context.launch_configurations
        if given["config"] and not Path(given["config"]).is_file():  # launch would go on without it
            raise ValueError(f"config:={given['config']} is not a file")
        return [*_typos(given, described), *start(given)]

    declared = [
        DeclareLaunchArgument(name, default_value=defaults.get(name, ""), description=text)
        for name, text in described.items()
    ]
    return LaunchDescription(
        [OpaqueFunction(function=note_unset), *declared, OpaqueFunction(function=begin)]
    )


def _defaults(executable: str) -> dict[str, str]:
    config = Path(get_package_share_directory("pointsec_ros"), "config/pointsec.yaml")
    sections = yaml.load(config.read_text(), yaml.BaseLoader)
    own = sections[f"/**/{executable}"]["ros__parameters"]
    return {"use_sim_time": "false", "namespace": "/", **own}


def confined_driver(driver: str) -> ExecuteProcess:
    """`driver` is what would follow `ros2 launch`."""
    command = ["ros2", "launch", *shlex.split(driver)]
    return ExecuteProcess(cmd=command, name="driver", env=host_only(os.environ), output="screen")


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
    return describe(lambda given: [node(executable, given, names)], names, executable)


def _typed(name: str, text: str) -> Any:
    """The node converts its own parameters from text, but rclpy insists on a true boolean."""
    if name == "use_sim_time":
        return text.lower() in ("true", "1")
    return ParameterValue(text, value_type=str)  # or launch would read `y` and `1,0,0` as YAML
