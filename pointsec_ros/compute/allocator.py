"""How the process keeps memory. Programs that handle sweeps set it once, as they start."""

import ctypes
import gc
import mmap
import re
from pathlib import Path

# In smaps: a library's pages that nobody can write to, and that are all as its file has them.
_LINES = r"(?:[A-Z].*\n)*?"
_PRISTINE = rf"(?m)^(\w+)-(\w+) r-.p .*\.so[.\d]*\n{_LINES}Anonymous: +0 kB\n{_LINES}Swap: +0 kB$"
_M_ARENA_MAX = -8  # from malloc.h


def keep_freed_memory() -> None:
    """Freeing one large block teaches glibc to keep those of a sweep's size instead of returning
    them to the kernel, which would cost a third of each sweep's time in page faults."""
    bytes(31 << 20)


def share_one_heap() -> None:
    """Or each thread would keep freed sweeps of its own. Call it before any thread starts."""
    ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def collect_garbage_rarely() -> None:
    """Torch and Numba make half a million objects that live for ever. By default Python walks them
    again and again as they load, and later in the middle of a sweep."""
    gc.set_threshold(200_000)


def release_start_up_memory() -> None:
    """For a process that now runs for long: a third of it is what only its start needed.

    That is freed heap, and the code with which LLVM and Torch set themselves up. Any page of a
    library that is needed again comes back from its file.
    """
    libc = ctypes.CDLL(None)
    libc.malloc_trim(0)
    for addresses in re.findall(_PRISTINE, Path("/proc/self/smaps").read_text(errors="replace")):
        start, end = (int(address, 16) for address in addresses)
        libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)
