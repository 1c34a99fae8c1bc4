"""The kernels for NVIDIA GPUs. CuPy compiles and starts them, on Torch's memory and stream."""

import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pointsec_ros.compute.kernels import cpu
from pointsec_ros.compute.kernels.arguments import Argument, Rows

BLOCK = 256
# Rounding as the CPU does keeps the two devices' grids and clusters alike.
OPTIONS = ("--std=c++17", "--fmad=false")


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


@cache
def _by_block() -> frozenset[str]:
    return frozenset(re.findall(r"BY_BLOCK __global__ void (\w+)", source()))


def block_count(name: str, count: int, block: int = BLOCK) -> int:
    return count if name in _by_block() else -(-count // block)


def by_value(*arguments: Argument) -> tuple[np.uint64 | np.int32, ...]:
    """A tensor goes as its address, so it must be contiguous. `Rows` add their stride."""
    values: list[np.uint64 | np.int32] = []
    for argument in arguments:
        if isinstance(argument, Tensor):
            assert argument.is_contiguous()
            values.append(np.uint64(argument.data_ptr()))
        elif isinstance(argument, Rows):
            values += np.uint64(argument.tensor.data_ptr()), np.int32(argument.tensor.stride(0))
        else:
            values.append(np.int32(argument))
    return tuple(values)


def compiled(architecture: str) -> bytes:
    """By NVRTC alone. CuPy's own compiler would also want the headers of a CUDA toolkit."""
    from cuda.pathfinder import load_nvidia_dynamic_lib
    from cupy.cuda import nvrtc

    load_nvidia_dynamic_lib("nvrtc")  # CuPy 13 does not look among pip's packages
    program = nvrtc.createProgram(source(), "kernels.cu", (), ())
    try:
        # NVRTC 12.1 leaves its thread in the C locale, where Python takes every text for ASCII.
        with ThreadPoolExecutor(1) as thread:
            options = *OPTIONS, f"--gpu-architecture={architecture}"
            thread.submit(nvrtc.compileProgram, program, options).result()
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


def launch(name: str, count: int, first: Tensor, *rest: Argument) -> None:
    index = first.get_device()
    stream = _stream(index, torch._C._cuda_getCurrentRawStream(index))  # type: ignore[attr-defined]
    blocks, values = block_count(name, count), by_value(count, first, *rest)
    with torch.cuda.device(index):
        _kernel(index, name)((blocks,), (BLOCK,), values, stream=stream)
