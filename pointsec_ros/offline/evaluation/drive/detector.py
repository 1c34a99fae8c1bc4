"""Load a user's function, call it, and put what it returns in one form."""

import os
import pkgutil
import runpy
import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.clouds.cloud import Cloud, usable_points
from pointsec_ros.errors import PointSecError

_BOX = 7  # numbers: centre x, y, z, length, width, height, yaw
_FORMS = "boxes (M, 7), a pair of boxes and their classes, or a label for each point"
_FLOAT32_REACH = 1e4  # metres, within which it keeps a millimetre


@dataclass(frozen=True)
class Answer:
    """With `boxes`, `labels` has a row for each box. Without, it has one for each point."""

    xyz: Floats  # the points that the detector was given
    labels: NDArray[np.str_]  # "" for a box of no stated class
    boxes: Floats | None = None

    def box_of_points(self, xyz: Floats) -> Ints:
        """The first box that holds each point, or -1."""
        owners = np.full(len(xyz), -1)
        for index, box in reversed(list(enumerate(() if self.boxes is None else self.boxes))):
            rows = np.flatnonzero(np.abs(xyz[:, 0] - box[0]) <= np.hypot(*box[3:5]) / 2)
            offsets = xyz[rows] - box[:3]
            turned = (offsets[:, 0] + 1j * offsets[:, 1]) * np.exp(-1j * box[6])
            own = np.stack([turned.real, turned.imag, offsets[:, 2]], 1)
            owners[rows[(np.abs(own) <= box[3:6] / 2 + 1e-3).all(1)]] = index
        return owners


class Detector:
    """`name` is MODULE:FUNCTION or FILE.py:FUNCTION. Loading it runs its code."""

    def __init__(self, name: str) -> None:
        self.name = name
        source, _, function = name.rpartition(":")
        if not source or not function:
            raise PointSecError(f"--detector takes MODULE:FUNCTION, not '{name}'")
        try:
            self._function = _load(source, function)
        except (Exception, SystemExit) as error:
            raise PointSecError(f"cannot load the detector {name}: {_cause(error)}") from error
        if not callable(self._function):
            raise PointSecError(f"the detector {name} is not a function")

    def __call__(self, cloud: Cloud) -> Answer:
        xyz = cloud.coordinates(np.float64)
        usable = usable_points(xyz)
        xyz, intensities = xyz[usable], cloud.intensities()[usable]
        precision = np.float32 if np.abs(xyz).max(initial=0) < _FLOAT32_REACH else np.float64
        try:
            returned = self._function(xyz.astype(precision), intensities)
        except (Exception, SystemExit) as error:
            raise PointSecError(f"the detector {self.name} failed: {_cause(error)}") from error
        try:
            return _answer(xyz, returned)
        except (ValueError, TypeError) as error:
            raise PointSecError(
                f"the detector {self.name} must return {_FORMS}, but {error}"
            ) from error


def _load(source: str, function: str) -> Callable[..., Any]:
    """As `python -m` and `python FILE` would find it and its neighbours."""
    is_file = source.endswith(".py")
    folder = os.fspath(Path(source).absolute().parent if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.append(folder)
    if is_file:
        return runpy.run_path(source)[function]
    return pkgutil.resolve_name(f"{source}:{function}")


def _cause(error: BaseException) -> str:
    last = traceback.extract_tb(error.__traceback__)[-1]
    ours = last.filename.startswith("<") or last.filename in (__file__, pkgutil.__file__)
    place = "" if ours else f" ({last.filename}, line {last.lineno})"
    return f"{type(error).__name__}: {' '.join(str(error).split()[:40])}{place}"


def _answer(xyz: Floats, returned: Any) -> Answer:
    labels = None
    if isinstance(returned, Mapping) and "boxes" in returned:
        returned, labels = returned["boxes"], returned.get("labels")
    elif isinstance(returned, tuple) and len(returned) == 2 and _is_boxes(_array(returned[0])):
        returned, labels = returned
    values = _array(returned)
    if values.shape in ((len(xyz),), (len(xyz), 1)) and len(xyz):
        return Answer(xyz, _names(values.ravel()))
    if not _is_boxes(values):
        what = f"the shape {values.shape}" if values.ndim else f"a {type(returned).__name__}"
        raise ValueError(f"it gave {what} for {len(xyz)} points")
    boxes = values[:, :_BOX].astype(float) if len(values) else np.empty((0, _BOX))
    if not np.isfinite(boxes).all():
        raise ValueError("a box is not finite")
    names = np.full(len(boxes), "") if labels is None else _names(_array(labels))
    if names.shape != (len(boxes),):
        raise ValueError(f"it gave {names.size} classes for {len(boxes)} boxes")
    return Answer(xyz, names, boxes)


def _is_boxes(values: NDArray[Any]) -> bool:
    return values.shape[:1] == (0,) or (values.ndim == 2 and values.shape[1] >= _BOX)


def _array(values: Any) -> NDArray[Any]:
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)


def _names(labels: NDArray[Any]) -> NDArray[np.str_]:
    if labels.dtype.kind == "f":
        if (labels != labels.round()).any():
            raise ValueError("its labels are not whole numbers or names")
        labels = labels.astype(int)
    return labels.astype(str)
