"""Which ids of a labelled sweep make which class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import Field, NonNegativeInt, ValidationError
from ruamel.yaml import YAML

from pointsec_ros.arrays import Bools, Ints
from pointsec_ros.clouds.boxes import BACKGROUND
from pointsec_ros.errors import PointSecError, first_fault, naming_damage
from pointsec_ros.networks.bundle import Strict

UNKNOWN = -1
CLASSES_FILE = "classes.yaml"


@dataclass(frozen=True)
class Labelling:
    ids: Mapping[str, Sequence[int]]  # all others make the background class, which comes last
    ground: Sequence[int]
    unlabelled: Sequence[int]
    test: Sequence[str] = ()  # sequences

    @property
    def classes(self) -> tuple[str, ...]:
        return (*(name for name in self.ids if name != BACKGROUND), BACKGROUND)

    def apply(self, semantic: Ints) -> tuple[Ints, Bools]:
        """Each point's class or UNKNOWN, and whether it is ground."""
        labels = np.full(len(semantic), len(self.classes) - 1)
        for name, ids in self.ids.items():
            labels[np.isin(semantic, ids)] = self.classes.index(name)
        labels[np.isin(semantic, self.unlabelled)] = UNKNOWN
        return labels, np.isin(semantic, self.ground)


SEMANTIC_KITTI = Labelling(
    {
        "vehicle": [10, 13, 16, 18, 20, 252, 256, 257, 258, 259],
        "pedestrian": [30, 254],
        "cyclist": [31, 32, 253, 255],
    },
    ground=[40, 44, 48, 49, 60, 72],
    unlabelled=[0, 1],
    test=("06", "08"),
)
BY_SOURCE = {
    "pandaset": Labelling(
        {"vehicle": [*range(13, 18), *range(19, 24)], "pedestrian": [30, 31], "cyclist": []},
        range(6, 13),
        [1, 2, 3, 4],
    ),
    "rellis3d": Labelling({"vehicle": [], "pedestrian": [17], "cyclist": []}, [3, 23, 31, 33], [0]),
}


class _Written(Strict):
    classes: dict[str, list[NonNegativeInt]] = Field(min_length=1, max_length=255)
    ground: tuple[NonNegativeInt, ...] = ()
    unlabelled: tuple[NonNegativeInt, ...] = ()
    test: tuple[str, ...] = ()


def own_labelling(root: Path) -> Labelling | None:
    """That of the folder's classes.yaml, if it has one."""
    if not (path := root / CLASSES_FILE).exists():
        return None
    with naming_damage(str(path)):
        # All as text, so that the sequence 08 and the class `no` stay so.
        content = YAML(typ="base").load(path) or {}
    try:
        written = _Written.model_validate(content)
    except ValidationError as error:
        raise PointSecError(f"{path}: {' '.join(first_fault(error))}") from None
    ids = [
        i
        for group in (*written.classes.values(), written.ground, written.unlabelled)
        for i in set(group)
    ]
    if twice := sorted({i for i in ids if ids.count(i) > 1}):
        raise PointSecError(f"{path} gives the id {twice[0]} two meanings")
    return Labelling(written.classes, written.ground, written.unlabelled, written.test)
