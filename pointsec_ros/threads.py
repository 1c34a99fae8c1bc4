"""How many threads Torch and Numba take. They read it when first imported."""

import os


def limit_threads(count: int) -> None:
    """Unless the user's environment says otherwise."""
    os.environ.setdefault("NUMBA_NUM_THREADS", os.environ.setdefault("OMP_NUM_THREADS", str(count)))
