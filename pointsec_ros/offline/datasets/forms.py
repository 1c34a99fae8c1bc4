"""Find a data set in whichever form the user has it."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from numpy.random import Generator
from tqdm import tqdm

from pointsec_ros.errors import PointSecError
from pointsec_ros.offline.datasets.examples import DataSet, in_scenes, read_npz
from pointsec_ros.offline.datasets.labelling import own_labelling
from pointsec_ros.offline.datasets.shapes import read_published
from pointsec_ros.offline.datasets.sweeps import read_sweeps
from pointsec_ros.offline.simulator.layout import CLASSES
from pointsec_ros.offline.training.harvest import harvest, seen_otherwise, simulated_examples

_VIEWS = 12  # of each real sweep, while there are few
_ENOUGH_EXAMPLES = 100_000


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


def road_training_set(root: Path, skip: Sequence[str], simulated: int, rng: Generator) -> DataSet:
    data = road_objects(root, "train")
    data = data.only(not in_scenes(example.scene, skip) for example in data.examples)
    for sweep in tqdm(read_sweeps(root, "train"), "real sweeps"):
        if not in_scenes(sweep.scene, skip):
            data.examples.extend(harvest(sweep, rng))
            for _ in range(_VIEWS - 1 if len(data.examples) < _ENOUGH_EXAMPLES else 0):
                data.examples.extend(harvest(seen_otherwise(sweep, rng), rng))
    if not data.examples:
        raise PointSecError(f"no labelled objects or sweeps in {root}: see docs/training.md")
    if own_labelling(root) and (
        unseen := set(range(len(data.classes))) - set(data.labels.tolist())
    ):
        raise PointSecError(
            f"no cluster in {root} is mostly of the class '{data.classes[min(unseen)]}'"
        )
    if data.classes == CLASSES:
        for found in tqdm(
            islice(simulated_examples(rng), simulated), "simulated sweeps", simulated
        ):
            data.examples.extend(found)
    return data


def is_road_set(path: Path) -> bool:
    return any((path / name).exists() for name in ("objects.npz", "sweeps", "sequences"))


def shape_set(path: Path, split: str) -> DataSet:
    """From a set's folder as its makers publish it, or from NAME_train.npz and NAME_test.npz."""
    if path.suffix != ".npz":
        return read_published(path, split)
    return read_npz(path.with_stem(f"{re.sub('_(train|test)$', '', path.stem)}_{split}"), split)
