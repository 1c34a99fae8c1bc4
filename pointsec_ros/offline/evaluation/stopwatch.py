"""Time and memory of a piece of work, on either device."""

import ctypes
import re
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

Input = TypeVar("Input")


class Stopwatch:
    def __init__(self, device: torch.device) -> None:
        self._device, self._last = device, 0.0
        self.laps: dict[str, list[float]] = defaultdict(list)

    def lap(self, name: str) -> None:
        if self._device.type == "cuda":
            torch.cuda.synchronize(self._device)
        now = time.perf_counter()
        self.laps[name].append((now - self._last) * 1e3)
        self._last = now

    def times(
        self, work: Callable[[Input], object], inputs: Sequence[Input], repeats: int
    ) -> list[float]:
        """Milliseconds for each call. If there are several, an untimed one goes first."""
        if repeats > 1:
            work(inputs[0])
        self.laps.clear()
        for index in range(repeats):
            self.lap("idle")
            work(inputs[index % len(inputs)])
            self.lap("whole")
        return self.laps["whole"]

    def median(
        self, work: Callable[[Input], object], inputs: Sequence[Input], repeats: int
    ) -> float:
        return float(np.median(self.times(work, inputs, repeats)))

    def peak_megabytes(self, work: Callable[[], object]) -> float:
        """All that Torch holds on a GPU; on the CPU, the rise in the process's resident memory."""
        if self._device.type == "cuda":
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats(self._device)
            work()
            return torch.cuda.max_memory_reserved(self._device) / 1e6
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before = _peak_resident()
        work()
        return _peak_resident() - before


def _peak_resident() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6
