"""What the start-up check makes of a device. `make gpu-report` runs it with the device's name."""

import platform
import sys
from collections.abc import Iterator
from importlib.metadata import distributions

import torch

from pointsec_ros.errors import PointSecError
from pointsec_ros.offline.evaluation.tables import Cell, Table, report
from pointsec_ros.pipeline import Perceiver

_LIBRARIES = ("torch", "numpy", "numba", "cupy", "nvidia-cuda-nvrtc")


def start_up_tables(device: str) -> Iterator[Table]:
    versions: dict[str, Cell] = {"Python": platform.python_version(), "CUDA": torch.version.cuda}
    versions |= {d.name: d.version for d in distributions() if d.name.startswith(_LIBRARIES)}
    yield Table("Software", [versions])
    perceiver = Perceiver(device=device)
    chosen = perceiver.start_up.tuning
    rows: list[dict[str, Cell]] = [
        {
            "tuning": str(trial.tuning),
            "ms": None if trial.fault else trial.milliseconds,
            "verdict": trial.fault or ("chosen" if trial.tuning == chosen else "agrees"),
        }
        for trial in perceiver.start_up.trials
    ]
    unchecked: dict[str, Cell] = {"tuning": str(chosen), "verdict": "the CPU needs no check"}
    yield Table(f"Start-up check of {perceiver.model.device}", rows or [unchecked])


if __name__ == "__main__":
    try:
        report(start_up_tables(sys.argv[1]), None)
    except PointSecError as error:
        sys.exit(str(error))
