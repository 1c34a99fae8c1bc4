"""The commands that audit and time the product."""

from pointsec_ros.cli.arguments.common import (
    Command,
    add_device,
    add_input,
    add_json,
    add_model,
    count,
)


def declare(command: Command) -> None:
    sub = command("audit", "measure", "attack the public output as a subscriber without a key")
    add_input(sub, default="simulated streets")
    add_model(sub)
    add_json(sub)

    sub = command("bench", "measure", "time each stage, beside its peers")
    add_input(sub, default="simulated sensors and scenes")
    sub.add_argument("--repeats", type=count, default=100, help="timed sweeps for each input")
    add_device(sub)
    add_json(sub)
