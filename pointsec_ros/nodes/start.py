"""Start a node by its name, and end it cleanly."""

import os
import signal
import sys
import threading
from importlib import import_module

from pointsec_ros.compute.allocator import collect_garbage_rarely, keep_freed_memory, share_one_heap
from pointsec_ros.compute.threads import limit_threads
from pointsec_ros.errors import PointSecError, interrupted

_SIGNALS, _PATIENCE = (signal.SIGINT, signal.SIGTERM), 1.8


def _interrupt(*_: object) -> None:
    """Once: a terminal and `ros2 launch` both send their signal."""
    if interrupted.is_set():
        return
    interrupted.set()
    # The exception can be swallowed, as in an import or a destructor, or the clean-up can hang.
    deadline = threading.Timer(_PATIENCE, os._exit, [0])
    deadline.daemon = True
    deadline.start()
    raise KeyboardInterrupt


def main(name: str) -> int:
    for number in _SIGNALS:
        signal.signal(number, _interrupt)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, _interrupt)
    sys.unraisablehook = lambda failure: (
        None if failure.exc_type is KeyboardInterrupt else sys.__unraisablehook__(failure)
    )
    # Threads spin while they wait for each other, so one that loses its core to the driver or to
    # another node stalls them all. Leave a core free; decrypt_node's little work needs only one.
    limit_threads(1 if name == "decrypt_node" else max(1, len(os.sched_getaffinity(0)) - 1))
    keep_freed_memory()
    share_one_heap()
    collect_garbage_rarely()
    try:
        import_module(f"pointsec_ros.nodes.{name}").main()
    except KeyboardInterrupt:
        pass
    except (PointSecError, OSError) as error:
        print(f"[ERROR] [{name}]: {error}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        print(
            f"[ERROR] [{name}]: {sys.executable} has no module '{error.name}'. Activate a venv "
            "made with --system-site-packages, and run 'pip install .' in PointSec's folder",
            file=sys.stderr,
        )
        return 1
    except Exception:
        if not interrupted.is_set():  # else the interrupt, disguised
            raise
    for number in _SIGNALS:  # Python would put the fatal defaults back as it ends
        signal.signal(number, signal.SIG_IGN)
    return 0
