"""The kernels for NVIDIA GPUs. CuPy compiles and starts them, on Torch's memory and stream."""

import warnings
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


def compiled(architecture: str) -> bytes:
    """By NVRTC alone. CuPy's own compiler would also want the headers of a CUDA toolkit."""
    from cuda.pathfinder import load_nvidia_dynamic_lib
    from cupy.cuda import nvrtc

    load_nvidia_dynamic_lib("nvrtc")  # CuPy 13 does not look among pip's packages
    program = nvrtc.createProgram(source(), "kernels.cu", (), ())
    try:
        nvrtc.compileProgram(program, (*OPTIONS, f"--gpu-architecture={architecture}"))
        return nvrtc.getCUBIN(program)
    except nvrtc.NVRTCError as error:
        raise RuntimeError(nvrtc.getProgramLog(program) or str(error)) from error
    finally:
        nvrtc.destroyProgram(program)


@cache
def _module(index: int) -> Any:
    import cupy

    module = cupy.cuda.Module()
    module.load(compiled("sm_{}{}".format(*torch.cuda.get_device_capability(index))))
    return module


@cache
def _kernel(index: int, name: str) -> Any:
    return _module(index).get_function(name)


@cache
def _stream(index: int, address: int) -> Any:
    """Its successor, `Stream.from_external`, needs CuPy 14 and Torch 2.10."""
    import cupy

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        return cupy.cuda.ExternalStream(address, index)


def launch(name: str, count: int, first: Tensor, *rest: Tensor | int) -> None:
    import cupy

    index = first.device.index
    with cupy.cuda.Device(index), _stream(index, torch.cuda.current_stream(index).cuda_stream):
        _kernel(index, name)((block_count(name, count),), (BLOCK,), by_value(count, first, *rest))
