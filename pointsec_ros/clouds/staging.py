"""Outputs that appear whole or not at all, and scratch space that never outlives its command."""

import fcntl
import os
import shutil
import subprocess
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from pointsec_ros.errors import PointSecError

DRAFT = ".unfinished-"
_SCRATCH, _LOCK = "pointsec-scratch-", ".lock"
# Its input closes however this process ends, even by SIGKILL.
_JANITOR = 'trap "" HUP INT TERM; read _; rm -rf -- "$0"'


def refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise PointSecError(f"{path} exists already and is left as it is: choose another name")


@contextmanager
def scratch_folder(parent: Path | None = None, prefix: str = _SCRATCH) -> Iterator[Path]:
    """Its owner's only. If even the janitor dies, as at a power cut, the next run removes it."""
    parent = Path(parent or tempfile.gettempdir()).absolute()
    _remove_abandoned(parent, prefix)
    with (
        tempfile.TemporaryDirectory(prefix=prefix, dir=parent) as folder,
        subprocess.Popen(
            ["/bin/sh", "-c", _JANITOR, folder],
            stdin=subprocess.PIPE,
            env={"PATH": os.defpath},
            start_new_session=True,
        ),
        Path(folder, _LOCK).open("w") as lock,
    ):
        with suppress(OSError):  # where there are no locks, no folder is taken for abandoned
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield Path(folder)


def _remove_abandoned(parent: Path, prefix: str) -> None:
    for folder in parent.glob(f"{prefix}*"):
        with suppress(OSError):
            is_mine = folder.lstat().st_uid == os.geteuid() and not folder.is_symlink()
            # One that holds nothing yet may be about to be locked.
            if is_mine and any(entry.name != _LOCK for entry in folder.iterdir()):
                with (folder / _LOCK).open("a") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)


@contextmanager
def staged(path: Path, *, private: bool = True) -> Iterator[Path]:
    """A path to build the output at. If the block ends well, it is on the disk and moves to `path`.

    A `private` output is readable by its owner only.
    """
    prefix = f"{DRAFT}{zlib.crc32(os.fsencode(path.name)):08x}-"
    _remove_abandoned(path.parent, prefix)
    refuse_existing(path)
    for parent in (parent for parent in reversed(path.parents) if not parent.is_dir()):
        parent.mkdir(0o700 if private else 0o777, exist_ok=True)
    with scratch_folder(path.parent, prefix) as folder:
        draft = folder / path.name
        yield draft
        for entry in (*draft.rglob("*"), draft):
            if private:
                entry.chmod(entry.stat().st_mode & 0o700)
            _flush(entry)
        refuse_existing(path)
        draft.rename(path)
    with suppress(PermissionError):  # a drop box, which cannot be opened
        _flush(path.parent)


def _flush(path: Path) -> None:
    """People delete the input once the command has ended."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remembered(path: Path, compute: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The arrays in the .npz file `path`, which are computed first if it is missing."""
    if not path.exists():
        arrays = compute()
        with staged(path) as draft:
            np.savez(draft, **arrays)  # type: ignore[arg-type]
    with np.load(path) as file:
        return dict(file)
