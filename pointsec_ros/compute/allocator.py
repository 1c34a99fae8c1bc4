"""How the C library keeps memory. Programs that handle sweeps set it once, as they start."""

import numpy as np


def keep_freed_memory() -> None:
    """Freeing one large block teaches glibc to keep those of a sweep's size instead of returning
    them to the kernel, which would cost a third of each sweep's time in page faults."""
    np.empty(31 << 20, np.uint8)
