"""The kernels for NVIDIA GPUs. CuPy compiles and starts them, on Torch's memory and stream."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pointsec_ros.compute.kernels import cpu

BLOCK = 256
# Rounding as the CPU does keeps the two devices' grids and clusters alike.
OPTIONS = ("--std=c++17", "--fmad=false")
_ONE_BLOCK_AN_ITEM = ("farthest_points",)


def source(block: int = BLOCK) -> str:
    """Every file of this folder, each with the constants of the module of its name in cpu/."""
    folder = Path(__file__).parent
    lines = [f"#define BLOCK {block}", (folder / "common.cu").read_text()]
    for path in sorted(path for path in folder.glob("*.cu") if path.stem != "common"):
        constants = {
            name: f"({value}{'f' * isinstance(value, float)})"
            for name, value in vars(cpu.MODULES[path.stem]).items()
            if name.isupper() and name[0] != "_" and isinstance(value, int | float)
        }
        lines += [f"#define {name} {value}" for name, value in constants.items()]
        lines += [path.read_text(), *(f"#undef {name}" for name in constants)]
    return "\n".join(lines)


def block_count(name: str, count: int, block: int = BLOCK) -> int:
    return count if name in _ONE_BLOCK_AN_ITEM else -(-count // block)


def by_value(*arguments: Tensor | int) -> tuple[np.uint64 | np.int32, ...]:
    """A tensor goes as its address, so it must be contiguous."""
    assert all(a.is_contiguous() for a in arguments if isinstance(a, Tensor))
    return tuple(
        np.uint64(a.data_ptr()) if isinstance(a, Tensor) else np.int32(a) for a in arguments
    )


@cache
def _module() -> Any:
    import cupy

    return cupy.RawModule(code=source(), options=OPTIONS)


@cache
def _kernel(name: str) -> Any:
    return _module().get_function(name)


def launch(name: str, count: int, first: Tensor, *rest: Tensor | int) -> None:
    import cupy

    with cupy.cuda.Device(first.device.index):
        stream = cupy.cuda.Stream.from_external(torch.cuda.current_stream(first.device))
        with stream:
            _kernel(name)((block_count(name, count),), (BLOCK,), by_value(count, first, *rest))
