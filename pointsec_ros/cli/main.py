"""Parse the command line, run the command, and turn what ends it into a status."""

import argparse
import atexit
import logging
import os
import re
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from pointsec_ros.cli.arguments import (
    evaluation,
    inspection,
    keys,
    live,
    measurement,
    recordings,
    training,
)
from pointsec_ros.cli.start_up import loading, memory_problem
from pointsec_ros.compute.allocator import keep_freed_memory
from pointsec_ros.errors import PointSecError, interrupted

VERSION = "0.3.0"  # colcon installs no Python metadata to read it from. A test compares package.xml
_FAMILIES = (keys, recordings, inspection, live, evaluation, training, measurement)
_SWEEP_BY_SWEEP = ("convert", "verify", "classify")  # whose matrices are all Torch's


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "pointsec", description="Purify, classify and encrypt LiDAR sweeps."
    )
    parser.add_argument("--version", action="version", version=f"pointsec {VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: str, text: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=text, description=text)
        sub.set_defaults(run=(module, name))
        return sub

    for family in _FAMILIES:
        family.declare(command)
    return parser


def _interrupt(*_: object) -> None:
    interrupted.set()
    raise KeyboardInterrupt


def main(arguments: Sequence[str] | None = None) -> int:
    """Without `arguments` it takes the process's own, and the process is about to end."""
    is_process = arguments is None
    arguments = sys.argv[1:] if arguments is None else arguments
    # argparse would take the value in `--up -z` for an option.
    joined = (
        re.sub(r"(--up|--origin|--body)\0", r"\1=", "\0".join(arguments)).split("\0")
        if arguments
        else []
    )
    options = build_parser().parse_args(joined, argparse.Namespace(arguments=arguments))
    logging.basicConfig(format="pointsec: %(message)s")
    logging.getLogger("pointsec_ros").setLevel(logging.INFO)
    keep_freed_memory()
    return _run_and_end(options) if is_process else _run(options)


def _run_and_end(options: argparse.Namespace) -> int:
    """Only here are signals handled. A program that calls `main` keeps its own."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _interrupt)  # unfinished output is then removed
    status = 130
    if options.run[0] in _SWEEP_BY_SWEEP:
        # OpenBLAS reserves memory for each core as it loads, and retries for ever if there is none.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # It runs after all later clean-ups, and spares a tenth of a second of taking Torch apart.
        atexit.register(lambda: status or os._exit(0))
    with suppress(KeyboardInterrupt):
        status = _run(options)
    return status


def _run(options: argparse.Namespace) -> int:
    module, name = options.run
    try:
        with loading():
            command = getattr(import_module(f"pointsec_ros.cli.{module}"), name)
        status = command(options)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (PointSecError, OSError) as error:
        is_a_librarys = isinstance(error, OSError) and not error.errno
        print(f"pointsec: {(is_a_librarys and memory_problem(error)) or error}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        hint = "source a ROS 2 workspace with PointSec built in it, or run 'make setup'"
        print(f"pointsec: {name} needs the module '{error.name}': {hint}", file=sys.stderr)
        return 1
    except Exception as error:
        if not (problem := memory_problem(error)):
            raise
        print(f"pointsec: {problem}", file=sys.stderr)
        return 1
    return int(status or 0)
