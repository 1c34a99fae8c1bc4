"""The arguments of every command. Imports nothing heavy, so that help answers at once."""

import argparse
import logging
import os
import re
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from pointsec_ros.descriptions import DESCRIPTIONS
from pointsec_ros.errors import PointSecError

_INPUT = "a ROS 1 or ROS 2 bag, a .pcd, .ply, .bin, .npy or .npz file, or a folder of them"
_OUTPUT = "a new rosbag2 folder, or a new .mcap or .db3 file"
_RAY = "work on this Ray cluster, not on this host's cores"


def _positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError("must be above zero")
    return float(text)


def _count(text: str) -> int:
    return int(_positive(str(int(text))))


def _input(parser: argparse.ArgumentParser, *, default: str = "") -> None:
    text = f"{_INPUT} (default: {default})" if default else _INPUT
    parser.add_argument("input", type=Path, help=text, nargs="?" if default else None)
    parser.add_argument("--topic", help="the cloud topic, where a bag has several")


def _device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help=DESCRIPTIONS["device"])


def _model(parser: argparse.ArgumentParser, default: str | None = "lidar") -> None:
    parser.add_argument("--model", default=default, help=DESCRIPTIONS["model"])
    parser.add_argument(
        "--schedule", choices=["fast", "paper"], default="fast", help=DESCRIPTIONS["schedule"]
    )
    parser.add_argument("--seed", type=int, help=DESCRIPTIONS["seed"])
    parser.add_argument("--up", default="auto", help=DESCRIPTIONS["up"])
    parser.add_argument("--origin", default="auto", help=DESCRIPTIONS["origin"])
    _device(parser)


def _json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "pointsec", description="Purify, classify and encrypt LiDAR sweeps."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: str, text: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=text, description=text)
        sub.set_defaults(run=(module, name))
        return sub

    sub = command("keygen", "keys", "write DIR/vehicle and DIR/reader, one for each host")
    sub.add_argument("dir", type=Path, metavar="DIR")
    sub.add_argument("--only", choices=["vehicle", "reader"], help="one side, trusting nobody yet")

    sub = command("keys", "keys", "list or change whom a key folder trusts")
    sub.add_argument("folder", type=Path, help="a vehicle's or a reader's key folder")
    change = sub.add_mutually_exclusive_group()
    change.add_argument(
        "--add", type=Path, metavar="PUB", help="a reader.pub or vehicle.pub to trust"
    )
    change.add_argument("--remove", metavar="FINGERPRINT", help="a key to trust no longer")
    change.add_argument("--renew", action="store_true", help="replace the vehicle's signing key")

    sub = command("protect", "convert", "seal a recording, as protect_node would")
    _input(sub)
    sub.add_argument("output", type=Path, help=f"{_OUTPUT}; for a folder of bags, a folder")
    sub.add_argument("--ray", metavar="ADDRESS", help=_RAY)
    sub.add_argument("--objects-only", action="store_true", help=DESCRIPTIONS["objects_only"])
    sub.add_argument("--keys", required=True, metavar="DIR/vehicle")
    levels = ["none", "class", "position"]
    sub.add_argument("--disclose", choices=levels, default="class", help=DESCRIPTIONS["disclose"])
    sub.add_argument(
        "--drop-others", action="store_true", help="leave other topics out, not sealed"
    )
    _model(sub)

    sub = command("decrypt", "convert", "restore a protected recording")
    sub.add_argument("input", type=Path, help="a protected bag")
    sub.add_argument("output", type=Path, help=f"{_OUTPUT}; for one cloud, also .pcd or .ply")
    sub.add_argument("--keys", required=True, metavar="DIR/reader")
    sub.add_argument(
        "--purified", action="store_true", help="the purified objects, not the originals"
    )
    _device(sub)

    sub = command("classify", "classify", "print the classes in each sweep, clear or protected")
    _input(sub)
    sub.add_argument("--vehicle", metavar="PUB", help="check the classes against this public key")
    sub.add_argument("--json", action="store_true", help="one JSON line a sweep, with any parts")
    _model(sub, None)

    sub = command("purify", "convert", "purify the objects in each sweep, keeping its layout")
    _input(sub)
    sub.add_argument("output", type=Path, help=f"{_OUTPUT}; for one cloud, also .pcd or .ply")
    _model(sub)

    sub = command("play", "play", "publish a recording, clear or protected, on this host only")
    _input(sub)
    sub.add_argument(
        "--to", metavar="TOPIC", help="publish the clouds here, not on their own topic"
    )
    sub.add_argument("--speed", type=_positive, default=1.0, help="times the recorded rate")
    sub.add_argument("--loop", action="store_true", help="start again at the end")

    sub = command("demo", "demo", "play sweeps through the real nodes, and draw the result")
    _input(sub, default="a simulated street")
    sub.add_argument("--sweeps", type=_count, default=50, help="how many to play, at 10 Hz")
    sub.add_argument("--picture", type=Path, default=Path("out/demo.png"), help="is replaced")
    _device(sub)

    sub = command("train", "train", "train a bundle or a victim; run it again to resume")
    victims = ["pointnet", "dgcnn", "pct", "pointconv", "curvenet"]
    sub.add_argument("recipe", choices=["lidar", "modelnet40", "shapenetpart", *victims])
    sub.add_argument("data", type=Path, help="see docs/training.md")
    sub.add_argument("output", type=Path, help="a new folder")
    sub.add_argument("--width", type=_positive, help="of a victim: 1 is the published network")
    sub.add_argument(
        "--start-from", metavar="BUNDLE", help="begin with its weights, where they fit"
    )
    sub.add_argument("--denoiser-from", metavar="BUNDLE", help="take its denoiser, and train none")
    sub.add_argument("--hold-out", nargs="+", default=[], metavar="SCENE", help="validate on these")
    sub.add_argument("--skip", nargs="+", default=[], metavar="SCENE", help="leave these out")
    sub.add_argument("--length", type=_positive, default=1.0, help="times the recipe's steps")
    sub.add_argument("--seed", type=int, default=0)
    _device(sub)

    sub = command("view", "view", "show sweeps with their classes and boxes, through Open3D")
    _input(sub)
    sub.add_argument("--picture", type=Path, help="save the first view as a new .png, and end")
    _model(sub)

    sub = command("evaluate", "evaluate", "report on a drive or many, or score a data set")
    sub.add_argument("data", type=Path, help="a recording, a folder of bags, or a data set")
    drives = sub.add_argument_group("drives")
    drives.add_argument("--topic", help="the cloud topic, where a bag has several")
    drives.add_argument(
        "--out",
        type=Path,
        default=Path("out/reports"),
        metavar="DIR",
        help="gets NAME.html and NAME.json (default: out/reports)",
    )
    drives.add_argument("--labels", type=Path, metavar="DIR", help="a .label file for each sweep")
    drives.add_argument(
        "--sweeps",
        type=_count,
        nargs="+",
        default=[],
        metavar="N",
        help="to attack and draw, from 1",
    )
    drives.add_argument("--ray", metavar="ADDRESS", help=_RAY)
    sub.add_argument("--picture", type=Path, help="for shapes: draw the paper's figures here")
    attacks = sub.add_argument_group("under attack")
    attacks.add_argument("--attack", action="store_true", help="attack the bundle's own classifier")
    attacks.add_argument(
        "--victim",
        type=Path,
        nargs="+",
        default=[],
        metavar="PATH",
        help="classifiers of shapes to attack and defend: folders made by 'train', or .pt2 files",
    )
    tables = ["losses", "defences", "divergence", "ablations", "speed", "bpda", "adaptive"]
    attacks.add_argument(
        "--tables", nargs="+", choices=tables, default=tables, help="for each victim (default: all)"
    )
    attacks.add_argument(
        "--objects", type=_count, default=500, help="shapes for each attack (default: 500)"
    )
    attacks.add_argument(
        "--effort",
        choices=["smoke", "quick", "paper"],
        default="quick",
        help="how long the attacks on shapes search",
    )
    attacks.add_argument(
        "--work",
        type=Path,
        default=Path("out/work"),
        metavar="DIR",
        help="keeps finished work, so that a rerun resumes (default: out/work)",
    )
    _model(sub, None)
    _json(sub)

    sub = command("audit", "measure", "attack the public output as a subscriber without a key")
    _input(sub, default="simulated streets")
    _model(sub)
    _json(sub)

    sub = command("doctor", "doctor", "check keys, device, middleware and the driver's topic")
    sub.add_argument("--keys", type=Path, metavar="FOLDER", help="a vehicle's or a reader's")
    sub.add_argument("--topic", help="the driver's topic (default: every cloud topic)")
    _device(sub)

    sub = command("bench", "measure", "time each stage, beside its peers")
    _input(sub, default="simulated sensors and scenes")
    sub.add_argument("--repeats", type=_count, default=100, help="timed sweeps for each input")
    _device(sub)
    _json(sub)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    # argparse would take the value in `--up -z` for an option.
    joined = (
        re.sub(r"(--up|--origin)\0", r"\1=", "\0".join(arguments)).split("\0") if arguments else []
    )
    options = build_parser().parse_args(joined, argparse.Namespace(arguments=arguments))
    logging.basicConfig(format="pointsec: %(message)s")
    logging.getLogger("pointsec_ros").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unfinished output is then removed
    module, name = options.run
    try:
        getattr(import_module(f"pointsec_ros.cli.{module}"), name)(options)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (PointSecError, OSError) as error:
        print(f"pointsec: {error}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        hint = "source a ROS 2 workspace with PointSec built in it, or run 'make setup'"
        print(f"pointsec: {name} needs the module '{error.name}': {hint}", file=sys.stderr)
        return 1
    return 0
