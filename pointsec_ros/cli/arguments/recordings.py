"""The commands that turn one recording into another, and the one that verifies a recording."""

import argparse
from pathlib import Path

from pointsec_ros.cli.arguments.common import (
    INPUT,
    OUTPUT,
    RAY,
    Command,
    add_device,
    add_input,
    add_model,
)
from pointsec_ros.nodes.descriptions import DESCRIPTIONS

_PROTECTED = "a protected bag, or a folder of them"
_CLEAR_OUTPUT = f"{OUTPUT}; for ROS 1, also a .bag; for one cloud, also a cloud file"


def _seconds(text: str) -> float:
    if not 0 <= float(text) < 1e11:
        raise argparse.ArgumentTypeError("must be a number of seconds, from zero")
    return float(text)


def declare(command: Command) -> None:
    sub = command("protect", "convert", "seal a recording, as protect_node would")
    sub.add_argument("input", type=Path, help=INPUT)
    sub.add_argument("output", type=Path, help=f"{OUTPUT}; for a folder of bags, a folder")
    sub.add_argument(
        "--topic",
        action="append",
        default=[],
        help="a cloud topic to publish the classes of; can be repeated (default: every LiDAR's)",
    )
    sub.add_argument("--ray", metavar="ADDRESS", help=RAY)
    sub.add_argument("--objects-only", action="store_true", help=DESCRIPTIONS["objects_only"])
    sub.add_argument("--keys", required=True, metavar="DIR/vehicle")
    levels = ["none", "class", "position"]
    sub.add_argument("--disclose", choices=levels, default="class", help=DESCRIPTIONS["disclose"])
    sub.add_argument(
        "--drop-others", action="store_true", help="leave other topics out, not sealed"
    )
    add_model(sub)

    sub = command("decrypt", "convert", "restore a protected recording")
    sub.add_argument("input", type=Path, help=_PROTECTED)
    sub.add_argument("output", type=Path, help=_CLEAR_OUTPUT)
    sub.add_argument("--keys", required=True, metavar="DIR/reader")
    form = sub.add_mutually_exclusive_group()
    form.add_argument(
        "--purified", action="store_true", help="the purified objects, not the originals"
    )
    form.add_argument(
        "--as-recorded",
        action="store_true",
        help="cloud files come back as files, and ROS 1 messages are not converted to ROS 2",
    )
    add_device(sub)

    sub = command("verify", "verify", "check that a protected recording is genuine and whole")
    sub.epilog = (
        "The status is 0 for a whole recording, 1 for one with a fault, and 3 for one that is "
        "whole over the span that is printed but is not all of its session."
    )
    sub.add_argument("input", type=Path, help=_PROTECTED)
    sub.add_argument(
        "--vehicle",
        required=True,
        metavar="PUB",
        help="the vehicle's .pub file, or a folder of them",
    )

    sub = command("share", "convert", "give a new reader a protected recording, or a window of it")
    sub.add_argument("input", type=Path, help=_PROTECTED)
    sub.add_argument("output", type=Path, help=f"{OUTPUT}; for a folder of bags, a folder")
    sub.add_argument("--keys", required=True, metavar="DIR/reader", help="a present reader's keys")
    sub.add_argument(
        "--to",
        required=True,
        action="append",
        metavar="PUB",
        help="the new reader's reader.pub; can be repeated",
    )
    since = "in seconds from the recording's start"
    sub.add_argument("--start", type=_seconds, metavar="S", help=f"the window's start, {since}")
    sub.add_argument(
        "--end", type=_seconds, metavar="S", help=f"the first time after the window, {since}"
    )

    sub = command("purify", "convert", "purify the objects in each sweep, keeping its layout")
    add_input(sub)
    sub.add_argument("output", type=Path, help=_CLEAR_OUTPUT)
    add_model(sub)
