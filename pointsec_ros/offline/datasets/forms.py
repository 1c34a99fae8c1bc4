"""Find a data set in whichever form the user has it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pointsec_ros.offline.datasets.examples import DataSet, in_scenes, read_npz
from pointsec_ros.offline.datasets.labelling import own_labelling
from pointsec_ros.offline.datasets.shapes import read_published
from pointsec_ros.offline.datasets.sweeps import Sweep, read_sweeps
from pointsec_ros.offline.simulator.layout import CLASSES


def road_classes(root: Path) -> tuple[str, ...]:
    if own := own_labelling(root):
        return own.classes
    return (
        read_npz(root / "objects.npz", "").classes if (root / "objects.npz").exists() else CLASSES
    )


def road_objects(root: Path, split: str) -> DataSet:
    """The ready-cut objects, where the folder has them."""
    path = root / "objects.npz"
    return read_npz(path, split) if path.exists() else DataSet(road_classes(root), [])


@dataclass(frozen=True)
class RoadData:
    """The training split of a folder, less the scenes to skip. No folder means no real data."""

    root: Path | None
    skip: Sequence[str] = ()
    hold_out: Sequence[str] = ()

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return road_classes(self.root) if self.root else CLASSES

    def objects(self, *, held: bool = False) -> DataSet:
        data = road_objects(self.root, "train") if self.root else DataSet(CLASSES, [])
        return data.only(self._wanted(example.scene, held) for example in data.examples)

    def sweeps(self, *, held: bool = False) -> Iterator[Sweep]:
        if self.root and (self.hold_out or not held):
            yield from (s for s in read_sweeps(self.root, "train") if self._wanted(s.scene, held))

    def scenes(self) -> set[str]:
        """Those that are held out too."""
        whole = RoadData(self.root, self.skip)
        return {e.scene for e in whole.objects().examples} | {s.scene for s in whole.sweeps()}

    def _wanted(self, scene: str, held: bool) -> bool:
        return not in_scenes(scene, self.skip) and in_scenes(scene, self.hold_out) == held


def is_road_set(path: Path) -> bool:
    return any((path / name).exists() for name in ("objects.npz", "sweeps", "sequences"))


def shape_set(path: Path, split: str) -> DataSet:
    """From a set's folder as its makers publish it, or from NAME_train.npz and NAME_test.npz."""
    if path.suffix != ".npz":
        return read_published(path, split)
    return read_npz(shape_file(path, split), split)


def shape_file(either: Path, split: str) -> Path:
    return either.with_stem(f"{re.sub('_(train|test)$', '', either.stem)}_{split}")
