"""How Torch and Numba use threads. They read it when first imported."""

import os


def limit_threads(count: int) -> None:
    """Unless the user's environment says otherwise."""
    os.environ.setdefault("NUMBA_NUM_THREADS", os.environ.setdefault("OMP_NUM_THREADS", str(count)))


def spin_briefly() -> None:
    """By default an idle thread spins for milliseconds, and on a busy host starves the one it waits
    for: a sweep then takes seconds. Not spinning at all would halve the speed on a quiet one."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")
