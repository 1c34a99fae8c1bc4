"""Where Numba keeps compiled kernels, and a word to the user while it compiles them."""

import atexit
import logging
import shutil
import tempfile
from functools import cache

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
    try:
        numba.njit(cache=True)(lambda: None)
    except RuntimeError:
        # A private folder, since whoever can write to the cache can run code.
        numba.config.CACHE_DIR = tempfile.mkdtemp(prefix="pointsec-kernels-")
        atexit.register(shutil.rmtree, numba.config.CACHE_DIR, ignore_errors=True)
        _log.warning("each start compiles the kernels: set NUMBA_CACHE_DIR to a writable folder")
