"""The commands that manage keys."""

from pathlib import Path

from pointsec_ros.cli.arguments.common import Command


def declare(command: Command) -> None:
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
