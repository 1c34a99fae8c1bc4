"""Where the work runs, and how arrays get there and back."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pointsec_ros.errors import PointSecError

_log = logging.getLogger(__name__)


def choose_device(name: str) -> torch.device:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise PointSecError(f"device must be auto, cpu, cuda or cuda:N, not '{name}'")
    if name == "cpu":
        return torch.device("cpu")
    index = int(name.partition(":")[2] or 0)
    if obstacle := _cuda_obstacle(index):
        give_up(name, obstacle, logging.WARNING if torch.cuda.is_available() else logging.INFO)
        return torch.device("cpu")
    if name == "auto":
        _log.info("device: cuda:%d (%s)", index, torch.cuda.get_device_name(index))
    return torch.device("cuda", index)


def give_up(name: str, obstacle: str, level: int = logging.WARNING) -> None:
    """`auto` goes on with the CPU, and a GPU that was asked for by name is an error."""
    if name != "auto":
        raise PointSecError(f"device {name} cannot be used: {obstacle}")
    _log.log(level, "device: cpu (%s)", obstacle)


def describe_failure(error: Exception) -> str:
    return f"the GPU failed with {type(error).__name__}: {' '.join(str(error).split()[:40])}"


def _cuda_obstacle(index: int) -> str | None:
    if not torch.cuda.is_available():
        return "Torch finds no NVIDIA GPU"
    if index >= torch.cuda.device_count():
        return f"this host has only {torch.cuda.device_count()} GPU(s)"
    if not find_spec("cupy"):
        return "CuPy is missing: install the package's [cuda12] or [cuda13] extra"
    return _probe(torch.device("cuda", index))


@cache
def _probe(device: torch.device) -> str | None:
    """Whether the kernels compile and run beside Torch's own. `start_up` checks a whole sweep."""
    from pointsec_ros.compute import kernels

    def reading(points: Tensor) -> Tensor:
        near = kernels.farthest_rows(points, 16)[0]
        return (kernels.gather_max(points.flatten(0, 1), near) @ points[0].T).cpu()

    points = torch.randn(8, 64, 3, generator=torch.Generator().manual_seed(0))
    try:
        alike = torch.allclose(reading(points.to(device)), reading(points), atol=0.05)
    except Exception as error:  # drivers, Torch and CuPy each raise their own
        return describe_failure(error)
    return None if alike else "the GPU's kernels give other results than the CPU's"


def upload(array: NDArray[Any], device: torch.device) -> Tensor:
    """A contiguous copy on the device. On the way to a GPU it is pinned, and nothing waits."""
    dtype = torch.from_numpy(np.empty(0, array.dtype)).dtype
    staging = torch.empty(array.shape, dtype=dtype, pin_memory=device.type == "cuda")
    staging.numpy()[...] = array
    return staging.to(device, non_blocking=True)


def lend(array: NDArray[Any], device: torch.device) -> Tensor:
    """As `upload`, of a contiguous array that will only be read. The CPU then needs no copy."""
    if device.type != "cpu":
        return upload(array, device)
    writable = array.__array_interface__ | {"data": (array.ctypes.data, False)}  # or Torch warns
    return torch.from_numpy(np.asarray(SimpleNamespace(__array_interface__=writable, owner=array)))


def download(tensors: Mapping[str, Tensor]) -> dict[str, NDArray[Any]]:
    """All the tensors as arrays, for one wait on the GPU."""
    copies = {name: tensor.to("cpu", non_blocking=True) for name, tensor in tensors.items()}
    for device in {tensor.device for tensor in tensors.values() if tensor.is_cuda}:
        torch.cuda.current_stream(device).synchronize()
    return {name: tensor.numpy() for name, tensor in copies.items()}


@contextmanager
def surviving_full_memory() -> Iterator[None]:
    """Torch allocates all GPU memory, the kernels' included, so this is the only way to run out."""
    try:
        yield
    except torch.OutOfMemoryError:
        torch.cuda.empty_cache()
        raise PointSecError("out of GPU memory: this sweep is dropped") from None
