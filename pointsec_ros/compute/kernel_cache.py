"""Where Numba keeps compiled kernels, and a word to the user while it compiles them."""

import atexit
import logging
import shutil
import sys
import tempfile
from functools import cache
from importlib import import_module

import numba
from numba.core import event

_log = logging.getLogger(__name__)


class _Announcer(event.Listener):  # type: ignore[misc]
    spoken = False

    def on_start(self, _: object) -> None:
        if not self.spoken:
            self.spoken = True
            _log.info("compiling kernels, which takes up to a minute: later starts are quick")

    def on_end(self, _: object) -> None:
        pass


@cache
def provide_cache() -> None:
    """Call it before any kernel is defined: Numba refuses to define one that it cannot keep."""
    event.register("numba:compile", _Announcer())
    _load_without_blas()
    try:
        numba.njit(cache=True)(lambda: None)
    except RuntimeError:
        # A private folder, since whoever can write to the cache can run code.
        numba.config.CACHE_DIR = tempfile.mkdtemp(prefix="pointsec-kernels-")
        atexit.register(shutil.rmtree, numba.config.CACHE_DIR, ignore_errors=True)
        _log.warning("each start compiles the kernels: set NUMBA_CACHE_DIR to a writable folder")


def _load_without_blas() -> None:
    """Numba would load SciPy's, in 0.1 s and 30 MB, only to see if `np.convolve` can use it."""
    if "scipy.linalg" not in sys.modules:
        sys.modules["scipy.linalg"] = None  # type: ignore[assignment]
        try:
            import_module("numba.np.arraymath")
        finally:
            del sys.modules["scipy.linalg"]
