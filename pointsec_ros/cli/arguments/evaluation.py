"""The commands that score a drive or a data set, and the one that attacks a drive."""

from argparse import _ActionsContainer
from pathlib import Path

from pointsec_ros.cli.arguments.common import (
    OUTPUT,
    RAY,
    Command,
    add_input,
    add_json,
    add_model,
    count,
    positive,
)
from pointsec_ros.offline.attacks.kinds import DESCRIPTIONS, KINDS


def declare(command: Command) -> None:
    _declare_evaluate(command)
    sub = command("attack", "attack", "write a copy of a recording with its objects attacked")
    add_input(sub)
    sub.add_argument("output", type=Path, help=OUTPUT)
    _add_attack(sub)
    add_model(sub)


def _add_attack(parser: _ActionsContainer) -> None:
    kinds = "; ".join(f"{kind}: {text}" for kind, text in DESCRIPTIONS.items())
    parser.add_argument(
        "--kind", choices=KINDS, default="shift", metavar="KIND", help=f"{kinds} (default: shift)"
    )
    parser.add_argument(
        "--budget",
        type=positive,
        default=0.1,
        metavar="METRES",
        help="the farthest that the attack moves a point (default: %(default)s)",
    )


def _declare_evaluate(command: Command) -> None:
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
        type=count,
        nargs="+",
        default=[],
        metavar="N",
        help="to attack and draw, from 1",
    )
    drives.add_argument(
        "--detector",
        metavar="MODULE:FUNCTION",
        help="your own, from points and intensities to boxes or point labels",
    )
    _add_attack(drives)
    drives.add_argument("--ray", metavar="ADDRESS", help=RAY)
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
        "--tables",
        nargs="+",
        choices=[*tables, "budgets"],
        default=tables,
        help="for each victim (default: all but the slow 'budgets', which --attack has too)",
    )
    attacks.add_argument(
        "--objects", type=count, default=500, help="shapes for each attack (default: 500)"
    )
    attacks.add_argument(
        "--effort",
        choices=["smoke", "quick", "paper"],
        default="quick",
        help="how long the attacks on a data set search",
    )
    attacks.add_argument(
        "--work",
        type=Path,
        default=Path("out/work"),
        metavar="DIR",
        help="keeps finished work, so that a rerun resumes (default: out/work)",
    )
    add_model(sub, None)
    add_json(sub)
