"""A GPU is used only once it has given what the CPU gives, and then in its fastest way."""

import gc
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from statistics import median

import numpy as np
import torch

from pointsec_ros.arrays import Floats
from pointsec_ros.compute.devices import choose_device, describe_failure, give_up
from pointsec_ros.compute.tuning import PLAIN, TUNINGS, Tuning

Readings = Mapping[str, Floats]
TOLERANCE = 0.05  # the mean difference in a reading, against its mean size on the CPU
WORTHWHILE = 0.9  # of the time so far: a narrow win would go either way from start to start
_ROUNDS = 9


@dataclass(frozen=True)
class Workload:
    load: Callable[[str, Tuning], None]  # puts the model on a device, for the other two
    read: Callable[[], Readings]  # results that are the same on every sound device
    run: Callable[[], object]  # one sweep, up to its results on the host


@dataclass(frozen=True)
class Trial:
    tuning: Tuning
    milliseconds: float = np.inf
    fault: str | None = None


@dataclass(frozen=True)
class StartUp:
    tuning: Tuning
    trials: tuple[Trial, ...] = ()
    rejection: str | None = None  # why a GPU was tried and not taken


def start_up(name: str, tuning: Tuning | None, workload: Workload) -> StartUp:
    """Leaves the workload loaded and warm. Without a `tuning`, each is tried on a GPU."""
    device = choose_device(name)
    if device.type == "cpu":
        return StartUp(_settle_on_cpu(workload, tuning or PLAIN))
    workload.load("cpu", PLAIN)
    expected, trials = workload.read(), list[Trial]()
    for candidate in [tuning] if tuning else TUNINGS:
        trials.append(_try(workload, str(device), candidate, expected))
        if trials[0].fault:
            break
    best = trials[0]
    for trial in trials:
        best = trial if trial.milliseconds < WORTHWHILE * best.milliseconds else best
    fault = best.fault
    if not fault and best is not trials[-1]:  # a trial that failed may have left the GPU unusable
        fault = _try(workload, str(device), best.tuning, expected).fault
    gc.collect()  # the other trials' graphs
    with suppress(RuntimeError):  # after a trial that failed, even this can
        torch.cuda.empty_cache()
    if fault:
        give_up(name, fault)
        return StartUp(_settle_on_cpu(workload, PLAIN), tuple(trials), fault)
    log = logging.getLogger(__name__)
    for trial in trials:
        if trial.fault:
            log.warning("%s is not used with %s: %s", device, trial.tuning, trial.fault)
    log.info("%s agrees with the CPU: %.1f ms, with %s", device, best.milliseconds, best.tuning)
    return StartUp(best.tuning, tuple(trials))


def disagreement(expected: Readings, found: Readings) -> str | None:
    for name, values in expected.items():
        if found[name].shape != values.shape:
            return f"it gives another number of {name} than the CPU"
        size = max(float(np.abs(values, dtype=float).mean()), 0.1)
        error = np.abs(found[name].astype(float) - values).mean() / size
        if not error <= TOLERANCE:  # true of NaN too
            return f"its {name} differ from the CPU's by {error:.0%}"
    return None


def _settle_on_cpu(workload: Workload, tuning: Tuning) -> Tuning:
    workload.load("cpu", tuning)
    workload.run()
    return tuning


def _try(workload: Workload, device: str, tuning: Tuning, expected: Readings) -> Trial:
    try:
        workload.load(device, tuning)
        if fault := disagreement(expected, workload.read()):
            return Trial(tuning, fault=fault)
        return Trial(tuning, median(_milliseconds(workload.run) for _ in range(_ROUNDS)))
    except Exception as error:  # drivers, Torch and CuPy each raise their own
        return Trial(tuning, fault=describe_failure(error))


def _milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - start)
