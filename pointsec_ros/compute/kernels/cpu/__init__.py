"""The kernels for the CPU. Each takes its number of work items first, as its CUDA twin does."""

from importlib import import_module
from pkgutil import iter_modules

import numba
from torch import Tensor

from pointsec_ros.compute.kernel_cache import provide_cache

provide_cache()
# Torch's threads are OpenMP's too, and Open3D brings a TBB that Numba would warn of.
numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]
MODULES = {
    found.name: import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__)
}
_KERNELS = {name: value for module in MODULES.values() for name, value in vars(module).items()}


def launch(name: str, count: int, *arguments: Tensor | int) -> None:
    _KERNELS[name](count, *(a.detach().numpy() if isinstance(a, Tensor) else a for a in arguments))
