"""Keep Torch's own small operations on one thread, and leave the others to the kernels.

Torch shares out any operation on over 32,000 values, though waking a thread takes longer than most
of a sweep's do. `torch.set_num_threads` would start and end a pool of threads each time.
"""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_OPENMP = ctypes.CDLL(torch._C.__file__)  # the one that Torch is linked with
_held = threading.local()  # as OpenMP's own setting is


def thread_count() -> int:
    """As Torch was told, even within `serial_torch`."""
    return getattr(_held, "count", 0) or torch.get_num_threads()


@contextmanager
def serial_torch() -> Iterator[None]:
    before, held = torch.get_num_threads(), getattr(_held, "count", 0)
    _held.count = held or before
    _OPENMP.omp_set_num_threads(1)
    try:
        yield
    finally:
        _OPENMP.omp_set_num_threads(before)
        _held.count = held
