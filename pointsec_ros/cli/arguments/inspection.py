"""The commands that show what a recording holds."""

from pathlib import Path

from pointsec_ros.cli.arguments.common import Command, add_input, add_model


def declare(command: Command) -> None:
    sub = command("classify", "classify", "print the classes in each sweep, clear or protected")
    add_input(sub)
    sub.add_argument("--vehicle", metavar="PUB", help="check the classes against this public key")
    sub.add_argument("--totals", action="store_true", help="count the distinct road users instead")
    sub.add_argument(
        "--json", action="store_true", help="one JSON line a sweep, or one for the totals"
    )
    add_model(sub, None)

    sub = command("view", "view", "show sweeps with their classes and boxes, through Open3D")
    add_input(sub)
    sub.add_argument("--picture", type=Path, help="save the first view as a new .png, and end")
    add_model(sub)
