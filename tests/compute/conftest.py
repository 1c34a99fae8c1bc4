import ctypes
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

from pointsec_ros.compute import kernels
from pointsec_ros.compute.kernels import cuda

THREADS = 64


@pytest.fixture(scope="session")
def emulator(tmp_path_factory):
    library, source = tmp_path_factory.mktemp("cuda") / "kernels.so", cuda.source(THREADS)
    exports = "".join(f"\nEXPORT({name})" for name in re.findall(r"__global__ void (\w+)", source))
    header = Path(__file__).with_name("emulation.h")
    flags = ["-std=c++17", "-O1", "-fno-strict-aliasing", "-shared", "-fPIC", "-include", header]
    command = ["g++", *flags, "-xc++", "-", "-o", library]
    subprocess.run(command, input=source + exports, text=True, check=True)
    return ctypes.CDLL(str(library))


@pytest.fixture
def emulated(emulator, monkeypatch):
    """Sends CPU tensors down the GPU's path, into the CUDA source compiled for the CPU."""

    def launch(name, count, *arguments):
        values = cuda.by_value(count, *arguments)
        words = np.array([int(v) for v in values] + [0] * 8, np.uint64)
        sizes = np.zeros(24, np.int32)
        run = getattr(emulator, f"run_{name}")
        run(cuda.block_count(name, count, THREADS), THREADS, words.ctypes, sizes.ctypes)
        assert sizes[sizes > 0].tolist() == [value.itemsize for value in values]

    monkeypatch.setattr(kernels, "on_gpu", lambda _: True)
    monkeypatch.setattr(cuda, "launch", launch)


@pytest.fixture(autouse=True)
def poisoned(monkeypatch):
    """Fresh memory is often zero, which would hide a read of what no kernel wrote."""
    new_empty = torch.Tensor.new_empty

    def filled(*arguments, **options):
        tensor = new_empty(*arguments, **options)
        return tensor.fill_(torch.nan if tensor.is_floating_point() else 77)

    monkeypatch.setattr(torch.Tensor, "new_empty", filled)


@pytest.fixture(params=["cpu", "emulated", "cuda"])
def put(request):
    """Moves an array to where the kernels under test run."""
    if request.param == "emulated":
        request.getfixturevalue("emulated")
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    return lambda array: torch.tensor(array, device="cuda" if request.param == "cuda" else "cpu")
