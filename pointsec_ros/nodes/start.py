"""Start a node by its name, and end it cleanly."""

import os
import signal
import sys
from importlib import import_module

from pointsec_ros.errors import PointSecError


def main(name: str) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Threads spin while they wait for each other, so one that loses its core to the driver or to
    # another node stalls them all. Leave a core free; decrypt_node's little work needs only one.
    spare = 1 if name == "decrypt_node" else max(1, len(os.sched_getaffinity(0)) - 1)
    os.environ.setdefault("NUMBA_NUM_THREADS", os.environ.setdefault("OMP_NUM_THREADS", str(spare)))
    try:
        import_module(f"pointsec_ros.nodes.{name}").main()
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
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
    return 0
