"""A set of labelled objects of any size, and the `.npz` forms that hold one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.errors import PointSecError

SIMULATED = "simulated"


@dataclass(frozen=True)
class Example:
    xyz: Floats
    label: int
    scene: str = ""  # validation holds out whole scenes
    clearance: float = np.nan  # known for what the scene stage cut out
    parts: Ints | None = None
    individual: str = ""  # views of one individual share its weight in training


@dataclass(frozen=True)
class DataSet:
    classes: tuple[str, ...]
    examples: list[Example]
    parts: tuple[int, ...] = ()  # the class that owns each part

    def only(self, kept: Bools | Iterable[bool]) -> "DataSet":
        examples = [example for example, keep in zip(self.examples, kept, strict=True) if keep]
        return DataSet(self.classes, examples, self.parts)

    @property
    def labels(self) -> Ints:
        return np.array([example.label for example in self.examples], np.int64)


def fold(index: int) -> str:
    """Shapes have no scenes, so each tenth of them stands in for one."""
    return f"fold{index % 10}"


def in_scenes(scene: str, prefixes: Sequence[str]) -> bool:
    return scene.startswith(tuple(prefixes))


def read_npz(path: Path, split: str) -> DataSet:
    """Road objects (each with its split) or shapes (one file a split): see docs/training.md."""
    with np.load(path) as file:
        arrays = dict(file)
    try:
        return _road_objects(arrays, split) if "offsets" in arrays else _shapes(arrays)
    except KeyError as error:
        raise PointSecError(f"{path} lacks the array {error}") from error


def _road_objects(arrays: dict[str, np.ndarray], split: str) -> DataSet:
    pieces = np.split(arrays["points"] * np.float32(0.001), arrays["offsets"][1:-1])
    examples = [
        Example(
            np.ascontiguousarray(pieces[i] + arrays["centre"][i]),
            int(arrays["label"][i]),
            str(arrays["scene"][i]),
            individual=f"{arrays['scene'][i]} {arrays['track'][i]}",
        )
        for i in np.flatnonzero(arrays["split"] == split)
    ]
    return DataSet(tuple(arrays["class_names"].tolist()), examples)


def _shapes(arrays: dict[str, np.ndarray]) -> DataSet:
    points, classes = arrays["points"], tuple(arrays["class_names"].tolist())
    points = points.astype(np.float32) / (2047 if points.dtype.kind == "i" else 1)
    parts = arrays.get("part", [None] * len(points))
    examples = [
        Example(xyz, int(label), fold(index), parts=part)
        for index, (xyz, label, part) in enumerate(zip(points, arrays["label"], parts, strict=True))
    ]
    counts = np.diff(arrays["first_part"]) if "part" in arrays else 0
    return DataSet(classes, examples, tuple(np.repeat(np.arange(len(classes)), counts).tolist()))
