"""The kernels for the CPU. Each takes its number of work items first, as its CUDA twin does."""

import numba
from torch import Tensor

from pointsec_ros.compute.kernels.cpu import columns, grid, points

# Torch's threads are OpenMP's too, and Open3D brings a TBB that Numba would warn of.
numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]
_KERNELS = vars(columns) | vars(grid) | vars(points)


def launch(name: str, count: int, *arguments: Tensor | int) -> None:
    _KERNELS[name](count, *(a.detach().numpy() if isinstance(a, Tensor) else a for a in arguments))
