"""Road users and ground in whole sweeps, against human labels."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.errors import PointSecError
from pointsec_ros.offline.datasets.census import RANGE, Census
from pointsec_ros.offline.datasets.labelling import UNKNOWN
from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.offline.evaluation import peers
from pointsec_ros.offline.evaluation.tables import Cell, Table, percent
from pointsec_ros.pipeline import Perceiver, Scene


class Scorer(Protocol):
    """Is shown each labelled sweep in turn, with what was found in it."""

    def add(self, sweep: Sweep, scene: Scene) -> None: ...
    def tables(self) -> Iterator[Table]: ...


def sweep_tables(perceive: Perceiver, sweeps: Iterable[Sweep], *others: Scorer) -> Iterator[Table]:
    """Those of road users and ground, and then the others', from one pass over the sweeps."""
    scorers: list[Scorer] = [_RoadUsers(perceive), _Ground(), *others]
    names = perceive.model.classes
    for sweep in tqdm(sweeps, "sweeps", disable=None):
        if sweep.classes != tuple(names):
            raise PointSecError(
                f"the labels name {', '.join(sweep.classes)}, but the model {', '.join(names)}"
            )
        scene = perceive(sweep.xyz)
        for scorer in scorers:
            scorer.add(sweep, scene)
    for scorer in scorers:
        yield from scorer.tables()


class _RoadUsers:
    def __init__(self, perceive: Perceiver) -> None:
        self._perceive, self._names = perceive, perceive.model.classes
        self._tallies: dict[str, Ints] = defaultdict(lambda: no_tally(self._names))
        self._changed: list[bool] = []

    def add(self, sweep: Sweep, scene: Scene) -> None:
        self._tallies[sweep.sensor] += tally(sweep, scene)
        again = zip(scene.labels, self._perceive(sweep.xyz).labels, strict=True)
        self._changed += [a != b for a, b in again if {a, b} != {self._names[-1]}]

    def tables(self) -> Iterator[Table]:
        tallies, changed = self._tallies, self._changed
        if tallies:
            title = f"Road users within {RANGE:.0f} m, counted as objects"
            yield Table(title, score_rows(np.sum([*tallies.values()], 0), self._names))
        if changed:
            row: dict[str, Cell] = {
                "road users": len(changed),
                "changed": percent(sum(changed), len(changed)),
            }
            yield Table("Classes that differ on a second run (%)", [row])
        if len(tallies) > 1:
            by_sensor = [
                {"sensor": sensor, **row}
                for sensor in sorted(tallies)
                for row in score_rows(tallies[sensor], self._names)
                if row["labelled"] or row["false"]
            ]
            yield Table("Road users, for each sensor", by_sensor)


class GroundShares:
    """Sums a share's two terms by row: for PointSec's ground, and Patchwork++'s where it runs."""

    def __init__(self, ours: str, theirs: str) -> None:
        self._ours, self._theirs = ours, theirs
        self._patchworks = defaultdict[object, peers.Patchwork](peers.Patchwork)
        self._terms: dict[str, dict[str, Floats]] = defaultdict(dict)

    def add(
        self, rows: Sequence[str], sweep: Sweep, ours: Bools, terms: Callable[[Bools], ArrayLike]
    ) -> None:
        found = {self._ours: ours}
        if peers.installed() and sweep.intensity is not None:
            xyzi = np.column_stack([sweep.xyz, sweep.intensity])
            found[self._theirs] = self._patchworks[rows[0], sweep.scene](xyzi)
        for row, (column, is_ground) in product(rows, found.items()):
            self._terms[row][column] = np.add(self._terms[row].get(column, 0), terms(is_ground))

    def percentages(self) -> dict[str, dict[str, Cell]]:
        return {
            row: {column: percent(*terms) for column, terms in columns.items()}
            for row, columns in self._terms.items()
        }


class _Ground:
    """Over the sweeps that have a label for every point."""

    def __init__(self) -> None:
        self._shares = GroundShares("PointSec", "Patchwork++")

    def add(self, sweep: Sweep, scene: Scene) -> None:
        if (true := sweep.is_ground) is not None:
            known = sweep.labels != UNKNOWN
            rows = sweep.scene, "all"
            self._shares.add(
                rows, sweep, scene.is_ground, lambda s: _f1_terms(s[known], true[known])
            )

    def tables(self) -> Iterator[Table]:
        if found := self._shares.percentages():
            rows = [{"scene": name, **found[name]} for name in sorted(found, key="all".__eq__)]
            yield Table("Ground, F1 per point (%)", rows)


def class_indices(scene: Scene, classes: Sequence[str]) -> Ints:
    return np.array([*map(classes.index, scene.labels)], int)


def no_tally(classes: Sequence[str]) -> Ints:
    return np.zeros((len(classes) - 1, 3), int)


def tally(sweep: Sweep, scene: Scene) -> Ints:
    """As `Census.tally`."""
    census = Census(sweep, len(sweep.classes))
    return census.tally(scene.point_object, class_indices(scene, sweep.classes))


def f1_cells(counts: Ints, classes: Sequence[str]) -> dict[str, Cell]:
    return {f"{row['class']} F1": row["F1"] for row in score_rows(counts, classes)}


def score_rows(counts: Ints, classes: Sequence[str]) -> list[dict[str, Cell]]:
    return [
        {
            "class": name,
            "labelled": int(counted),
            "false": int(false),
            "precision": _share(found, found + false),
            "recall": _share(found, counted),
            "F1": _share(2 * found, found + false + counted),
        }
        for name, (found, false, counted) in zip(classes, counts, strict=False)
    ]


def _share(part: int, whole: int) -> float | None:
    return round(float(part / whole), 3) if whole else None


def _f1_terms(said: Bools, true: Bools) -> np.ndarray:
    return np.array([2 * (said & true).sum(), said.sum() + true.sum()])
