"""Outputs that appear whole or not at all, and never replace anything."""

import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pointsec_ros.errors import PointSecError


def refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise PointSecError(f"{path} exists already and is left as it is: choose another name")


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A path to build the output at. It moves to `path` if the block ends well."""
    refuse_existing(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=_draft_prefix(path), dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        refuse_existing(path)
        draft.rename(path)


def clear_drafts(path: Path) -> None:
    """Remove what a killed process left of this output."""
    for folder in path.parent.glob(f"{_draft_prefix(path)}*"):
        shutil.rmtree(folder, ignore_errors=True)


def _draft_prefix(path: Path) -> str:
    return f".unfinished-{zlib.crc32(os.fsencode(path.name)):08x}-"


def remembered(path: Path, compute: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The arrays in the .npz file `path`, which are computed first if it is missing."""
    if not path.exists():
        arrays = compute()
        with staged(path) as draft:
            np.savez(draft, **arrays)  # type: ignore[arg-type]
    with np.load(path) as file:
        return dict(file)
