"""The commands that turn one recording into another."""

from pathlib import Path

from pointsec_ros.cli.arguments.common import OUTPUT, RAY, Command, add_device, add_input, add_model
from pointsec_ros.nodes.descriptions import DESCRIPTIONS


def declare(command: Command) -> None:
    sub = command("protect", "convert", "seal a recording, as protect_node would")
    add_input(sub)
    sub.add_argument("output", type=Path, help=f"{OUTPUT}; for a folder of bags, a folder")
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
    sub.add_argument("input", type=Path, help="a protected bag")
    sub.add_argument("output", type=Path, help=f"{OUTPUT}; for one cloud, also .pcd or .ply")
    sub.add_argument("--keys", required=True, metavar="DIR/reader")
    sub.add_argument(
        "--purified", action="store_true", help="the purified objects, not the originals"
    )
    add_device(sub)

    sub = command("purify", "convert", "purify the objects in each sweep, keeping its layout")
    add_input(sub)
    sub.add_argument("output", type=Path, help=f"{OUTPUT}; for one cloud, also .pcd or .ply")
    add_model(sub)
