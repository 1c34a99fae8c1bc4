"""Where Numba keeps compiled kernels, and a word to the user while it compiles them."""

import atexit
import hashlib
import logging
import shutil
import sys
import tempfile
from functools import cache
from importlib import import_module
from pathlib import Path
from types import FunctionType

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


def provide_cache(module_file: str) -> None:
    """Call it before any kernel is defined: Numba refuses to define one that it cannot keep.

    Numba compiles a kernel again only if its own file has changed, and not if a helper or a
    constant of another has. So a folder's kernels are forgotten when any of its files changes.
    """
    _set_up()
    _forget_if_changed(Path(module_file))


def _forget_if_changed(module: Path) -> None:
    sources = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(module.parent.glob("*.py")))))
    probe = FunctionType((lambda: None).__code__.replace(co_filename=str(module)), globals())
    folder = Path(numba.njit(cache=True)(probe).stats.cache_path)
    if not (mark := folder / f"{sources.hexdigest()}.sources").exists():
        for stale in (*folder.glob("*.nb[ic]"), *folder.glob("*.sources")):
            stale.unlink(missing_ok=True)
        mark.touch()


@cache
def _set_up() -> None:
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
