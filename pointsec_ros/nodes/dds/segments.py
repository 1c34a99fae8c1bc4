"""Free the shared memory of killed Fast DDS processes: 64 MB each, and clear sweeps in it."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path

SHARED_MEMORY = Path("/dev/shm")
_PREFIXES = ("fastrtps", "fastdds")  # of Fast DDS 2 and 3
_SETTLED = 2.0  # seconds in which a new lock file is sure to have been locked


def clear_dead_segments(folder: Path = SHARED_MEMORY) -> None:
    """A process holds its segment's `_el` file locked for as long as it lives."""
    patterns = (f"{prefix}_{'[0-9a-f]' * 16}_el" for prefix in _PREFIXES)
    for lock in [path for pattern in patterns for path in folder.glob(pattern)]:
        with suppress(OSError), lock.open("rb") as file:
            facts = os.fstat(file.fileno())
            if facts.st_uid == os.getuid() and time.time() - facts.st_mtime > _SETTLED:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                lock.with_name(lock.name.removesuffix("_el")).unlink(missing_ok=True)
                lock.unlink()
