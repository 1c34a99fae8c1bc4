"""`doctor`."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

from pointsec_ros.errors import PointSecError
from pointsec_ros.seal.keys import READERS, ReaderKeys, VehicleKeys

Findings = Iterator[tuple[bool, str]]


def doctor(options: Namespace) -> None:
    problems = 0
    for check in (_keys, _device, _ros):
        for sound, text in _findings(check, options):
            print("ok     " if sound else "PROBLEM", text, flush=True)
            problems += not sound
    if problems:
        raise PointSecError(f"{problems} problem(s) found")


def _findings(check: Callable[[Namespace], Findings], options: Namespace) -> Findings:
    try:
        yield from check(options)
    except (PointSecError, ImportError) as error:
        yield False, str(error)


def _keys(options: Namespace) -> Findings:
    if not options.keys:
        return
    folder: Path = options.keys.expanduser()
    if (folder / READERS).is_dir():
        yield True, f"vehicle keys, sealing for {len(VehicleKeys.load(folder).readers)} reader(s)"
        if (beside := folder.resolve().parent / "reader/reader.key").exists():
            yield False, f"{beside} opens every recording: move it off the vehicle"
    else:
        yield True, f"reader keys, trusting {len(ReaderKeys.load(folder).vehicles)} vehicle(s)"


def _device(options: Namespace) -> Findings:
    import torch

    from pointsec_ros.pipeline import Perceiver

    # `auto` would fall back on the CPU, where a GPU that fails its check is a problem to report.
    has_gpu = options.device == "auto" and torch.cuda.is_available()
    perceiver = Perceiver(device="cuda" if has_gpu else options.device)
    yield True, f"the model and its kernels run on {perceiver.model.device}"


def _ros(options: Namespace) -> Findings:
    from pointsec_ros.nodes.tools.checkup import check_ros

    yield from check_ros(options.topic)
