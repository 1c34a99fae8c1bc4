"""The kernels for the CPU. Each takes its number of work items first, as its CUDA twin does."""

from importlib import import_module
from pkgutil import iter_modules

import numba
from torch import Tensor

from pointsec_ros.compute.kernel_cache import provide_cache
from pointsec_ros.compute.kernels.arguments import Argument, Rows

provide_cache(__file__)
# Torch's threads are OpenMP's too, and Open3D brings a TBB that Numba would warn of.
numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]
MODULES = {
    found.name: import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__)
}
_KERNELS = {name: value for module in MODULES.values() for name, value in vars(module).items()}


def launch(name: str, count: int, *arguments: Argument) -> None:
    # A sweep passes some 400 tensors, so the usual case is spared a call.
    _KERNELS[name](
        count,
        *[a.numpy() if type(a) is Tensor and not a.requires_grad else _plain(a) for a in arguments],
    )


def _plain(argument: Argument) -> object:
    argument = argument.tensor if type(argument) is Rows else argument
    return argument.detach().numpy() if isinstance(argument, Tensor) else argument
