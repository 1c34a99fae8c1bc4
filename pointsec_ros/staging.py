"""Outputs that appear whole or not at all, and never replace anything."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pointsec_ros.errors import PointSecError


def refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise PointSecError(f"{path} exists already and is left as it is: choose another name")


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A path to build the output at. It moves to `path` if the block ends well."""
    refuse_existing(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".unfinished-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        refuse_existing(path)
        draft.rename(path)
