"""Play a recording through protect_node, decrypt_node and classify_node, then end."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from launch import LaunchDescription
from launch.actions import ExecuteProcess, RegisterEventHandler, Shutdown, TimerAction
from launch.event_handlers import OnProcessIO, OnShutdown

from pointsec_ros.nodes.launching import PERCEPTION, Given, describe, node
from pointsec_ros.nodes.python_command import python_command

COMMAND = python_command("python3", "pointsec_ros.cli")  # the nodes' interpreter
PROTECTION = ("disclose", "objects_only", *PERCEPTION)


def start(given: Given) -> list[Any]:
    if not given["bag"]:
        raise ValueError("give the recording as bag:=PATH")
    scratch = TemporaryDirectory(prefix="pointsec-")
    keys = Path(given["keys"] or scratch.name)
    if not given["keys"]:
        subprocess.run([*COMMAND, "keygen", keys], check=True, stdout=subprocess.DEVNULL)
    vehicle = {**given, "keys": str(keys / "vehicle"), "topic": "points"}
    reader = {**given, "keys": str(keys / "reader")}
    nodes = [
        node("protect_node", vehicle, ("keys", "topic", *PROTECTION), on_exit=Shutdown()),
        node("decrypt_node", reader, ("keys", "device"), on_exit=Shutdown()),
        node("classify_node", given, ("model",), on_exit=Shutdown()),
    ]
    namespace = given["namespace"].strip("/")
    play = [*COMMAND, "play", f"--to=/{namespace}{'/' * bool(namespace)}points"]
    play += [f"--{name}={given[name]}" for name in ("topic", "speed") if given[name]]
    play += ["--loop"] * (given["loop"].lower() in ("true", "1"))
    end = TimerAction(period=2.0, actions=[Shutdown(reason="the recording has ended")])
    player = ExecuteProcess(
        cmd=[*play, "--", given["bag"]], name="play", output="screen", on_exit=[end]
    )
    waiting = set(nodes)

    def once_all_are_ready(event: Any) -> Any:
        if b"ready, listening" in event.text and event.action in waiting:
            waiting.remove(event.action)
            return None if waiting else player
        return None

    return [
        RegisterEventHandler(
            OnProcessIO(on_stderr=once_all_are_ready, on_stdout=once_all_are_ready)
        ),
        RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: scratch.cleanup())),
        *nodes,
    ]


def generate_launch_description() -> LaunchDescription:
    return describe(
        start,
        PROTECTION,
        "protect_node",
        bag="a bag, a cloud file or a folder of them",
        topic="the bag's cloud topic, if it has several",
        keys="DIR from 'pointsec keygen DIR' (default: keys for this run only)",
        speed="times the recorded rate",
        loop="start again at the end",
    )
