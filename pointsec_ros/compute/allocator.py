"""How the process keeps memory. Programs that handle sweeps set it once, as they start."""

import gc


def keep_freed_memory() -> None:
    """Freeing one large block teaches glibc to keep those of a sweep's size instead of returning
    them to the kernel, which would cost a third of each sweep's time in page faults."""
    bytes(31 << 20)


def collect_garbage_rarely() -> None:
    """Torch and Numba make half a million objects that live for ever. By default Python walks them
    again and again as they load, and later in the middle of a sweep."""
    gc.set_threshold(200_000)
