"""The commands that need a ROS graph."""

from argparse import REMAINDER
from pathlib import Path

from pointsec_ros.cli.arguments.common import Command, add_device, add_input, count, positive


def declare(command: Command) -> None:
    sub = command("play", "play", "publish a recording, clear or protected, on this host only")
    add_input(sub)
    sub.add_argument(
        "--to", metavar="TOPIC", help="publish the clouds here, not on their own topic"
    )
    sub.add_argument("--speed", type=positive, default=1.0, help="times the recorded rate")
    sub.add_argument("--loop", action="store_true", help="start again at the end")

    sub = command("confine", "confine", "run a command whose ROS topics stay on this host")
    sub.add_argument("command", nargs=REMAINDER, metavar="COMMAND ...", help="such as a driver's")

    sub = command("demo", "demo", "play sweeps through the real nodes, and draw the result")
    add_input(sub, default="a simulated street")
    sub.add_argument("--sweeps", type=count, default=50, help="how many to play, at 10 Hz")
    sub.add_argument("--picture", type=Path, default=Path("out/demo.png"), help="is replaced")
    add_device(sub)

    sub = command("doctor", "doctor", "check keys, device, middleware and the driver's topic")
    sub.add_argument("--keys", type=Path, metavar="FOLDER", help="a vehicle's or a reader's")
    sub.add_argument("--topic", help="the driver's topic (default: every cloud topic)")
    add_device(sub)
