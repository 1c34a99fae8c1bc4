"""Loading Torch and Numba is most of a short command's time, and of its memory."""

import gc
import resource
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_TORCH_ADDRESS_SPACE = 1100 << 20  # at the least, with Numba


@contextmanager
def loading() -> Iterator[None]:
    """What is loaded lives to the end, so the collector need never look at it, even at the exit.

    A library that is short of memory can spin as it loads, where Python's handlers never run.
    """
    is_main = threading.current_thread() is threading.main_thread()
    handler = signal.signal(signal.SIGTERM, signal.SIG_DFL) if is_main else None
    modules = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules:  # or each of a fleet's recordings would keep its garbage
            gc.freeze()
        gc.enable()
        if is_main:
            signal.signal(signal.SIGTERM, handler)


def require_room_for_torch() -> None:
    """With less, its C++ libraries abort as they load."""
    if 0 <= resource.getrlimit(resource.RLIMIT_AS)[0] < _TORCH_ADDRESS_SPACE:
        raise MemoryError


def memory_problem(error: Exception) -> str | None:
    """Under a limit, libraries fail in any way: to map their code, to start a thread, or worse."""
    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    limit = min((limit for limit in limits if limit != resource.RLIM_INFINITY), default=0)
    is_certain = isinstance(error, MemoryError) or "allocate memory" in str(error)
    if not limit:
        return "out of memory" if is_certain else None
    cause = "out of memory" if is_certain else f"{type(error).__name__}, likely for want of memory"
    return f"{cause}: this process is limited to {limit >> 20} MiB (see ulimit -v and -d)"
