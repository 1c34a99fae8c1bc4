"""Road users and ground in whole sweeps, against human labels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from tqdm import tqdm

from pointsec_ros.arrays import Bools, Ints
from pointsec_ros.errors import PointSecError
from pointsec_ros.offline.datasets.census import RANGE, Census
from pointsec_ros.offline.datasets.labelling import UNKNOWN
from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.offline.evaluation import peers
from pointsec_ros.offline.evaluation.tables import Cell, Table, percent
from pointsec_ros.pipeline import Perceiver, Scene


def sweep_tables(perceive: Perceiver, sweeps: Iterable[Sweep]) -> Iterator[Table]:
    """Road users over all labelled sweeps, and ground over those with a label for every point."""
    ground: dict[str, dict[str, np.ndarray]] = defaultdict(lambda: defaultdict(lambda: np.zeros(2)))
    names, patchworks = perceive.model.classes, defaultdict[str, peers.Patchwork](peers.Patchwork)
    tallies: dict[str, Ints] = defaultdict(lambda: np.zeros((len(names) - 1, 3), int))
    changed: list[bool] = []
    for sweep in tqdm(sweeps, "sweeps", disable=None):
        if sweep.classes != tuple(names):
            raise PointSecError(
                f"the labels name {', '.join(sweep.classes)}, but the model {', '.join(names)}"
            )
        scene, known = perceive(sweep.xyz), sweep.labels != UNKNOWN
        tallies[sweep.sensor] += tally(sweep, scene)
        again = zip(scene.labels, perceive(sweep.xyz).labels, strict=True)
        changed += [first != second for first, second in again if {first, second} != {names[-1]}]
        if sweep.is_ground is None:
            continue
        found = {"PointSec": scene.is_ground}
        if peers.installed() and sweep.intensity is not None:
            xyzi = np.column_stack([sweep.xyz, sweep.intensity])
            found["Patchwork++"] = patchworks[sweep.scene](xyzi)
        for name, is_ground in found.items():
            for group in (sweep.scene, "all"):
                ground[group][name] += _f1_terms(is_ground[known], sweep.is_ground[known])
    if tallies:
        title = f"Road users within {RANGE:.0f} m, counted as objects"
        yield Table(title, score_rows(np.sum([*tallies.values()], 0), names))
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
            for row in score_rows(tallies[sensor], names)
            if row["labelled"] or row["false"]
        ]
        yield Table("Road users, for each sensor", by_sensor)
    if ground:
        rows: list[dict[str, Cell]] = [
            {"scene": group, **{name: percent(*terms) for name, terms in ground[group].items()}}
            for group in sorted(ground, key="all".__eq__)
        ]
        yield Table("Ground, F1 per point (%)", rows)


def tally(sweep: Sweep, scene: Scene) -> Ints:
    """As `Census.tally`."""
    said = np.array([*map(sweep.classes.index, scene.labels)], int)
    return Census(sweep, len(sweep.classes)).tally(scene.point_object, said)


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
