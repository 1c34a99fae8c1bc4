"""Arguments that several commands take."""

import argparse
from collections.abc import Callable
from pathlib import Path

from pointsec_ros.nodes.descriptions import DESCRIPTIONS

Command = Callable[[str, str, str], argparse.ArgumentParser]  # from its name, module and help
INPUT = "a ROS 1 or ROS 2 bag, a cloud file such as .pcd, .ply, .las or .csv, or a folder of them"
OUTPUT = "a new rosbag2 folder, or a new .mcap or .db3 file"
RAY = "work on this Ray cluster, not on this host's cores"


def positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError("must be above zero")
    return float(text)


def count(text: str) -> int:
    return int(positive(str(int(text))))


def add_input(parser: argparse.ArgumentParser, *, default: str = "") -> None:
    text = f"{INPUT} (default: {default})" if default else INPUT
    parser.add_argument("input", type=Path, help=text, nargs="?" if default else None)
    parser.add_argument("--topic", help="the cloud topic, where a bag has several")


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help=DESCRIPTIONS["device"])


def add_model(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    parser.add_argument("--model", default=default, help=DESCRIPTIONS["model"])
    parser.add_argument(
        "--schedule", choices=["fast", "paper"], default="fast", help=DESCRIPTIONS["schedule"]
    )
    parser.add_argument("--seed", type=int, help=DESCRIPTIONS["seed"])
    parser.add_argument("--up", default="auto", help=DESCRIPTIONS["up"])
    parser.add_argument("--origin", default="auto", help=DESCRIPTIONS["origin"])
    body = "a box around the vehicle's own body: auto, or x,y,z,x,y,z"
    parser.add_argument("--body", default="auto", help=body)
    add_device(parser)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
