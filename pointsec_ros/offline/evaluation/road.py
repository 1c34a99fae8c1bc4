"""Ground, classes from whole sweeps, and classes of cut-out objects, against human labels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from tqdm import tqdm

from pointsec_ros.arrays import Bools
from pointsec_ros.offline.datasets.labelling import UNKNOWN
from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.offline.evaluation import peers
from pointsec_ros.offline.evaluation.tables import Cell, Table, percent
from pointsec_ros.pipeline import Perceiver

RANGE = 30.0  # metres


def sweep_tables(perceive: Perceiver, sweeps: Iterable[Sweep]) -> Iterator[Table]:
    """Over the sweeps in which every point is labelled."""
    ground: dict[str, dict[str, np.ndarray]] = defaultdict(lambda: defaultdict(lambda: np.zeros(2)))
    names = perceive.model.classes
    overlap = np.zeros((len(names) - 1, 3))
    patchworks = defaultdict[str, peers.Patchwork](peers.Patchwork)
    for sweep in tqdm(sweeps, "sweeps", disable=None):
        if sweep.is_ground is None:
            continue
        scene, known = perceive(sweep.xyz), sweep.labels != UNKNOWN
        found = {"PointSec": scene.is_ground}
        if peers.installed() and sweep.intensity is not None:
            found["Patchwork++"] = patchworks[sweep.scene](
                np.column_stack([sweep.xyz, sweep.intensity])
            )
        for name, is_ground in found.items():
            for group in (sweep.scene, "all"):
                ground[group][name] += _f1_terms(is_ground[known], sweep.is_ground[known])
        classes = np.array([*map(names.index, scene.labels), len(overlap)])[scene.point_object]
        near = known & (np.hypot(sweep.xyz[:, 0], sweep.xyz[:, 1]) <= RANGE)
        for label in range(len(overlap)):
            said, true = classes[near] == label, sweep.labels[near] == label
            overlap[label] += (said & true).sum(), said.sum(), true.sum()
    if not ground:
        return
    rows: list[dict[str, Cell]] = [
        {"scene": group, **{name: percent(*terms) for name, terms in ground[group].items()}}
        for group in sorted(ground, key="all".__eq__)
    ]
    yield Table("Ground, F1 per point (%)", rows)
    rows = [
        {
            "class": name,
            "points": int(true),
            "IoU": percent(both, said + true - both),
            "precision": percent(both, said),
            "recall": percent(both, true),
        }
        for name, (both, said, true) in zip(names, overlap, strict=False)
    ]
    yield Table(f"Classes from whole sweeps, per point within {RANGE:.0f} m (%)", rows)


def _f1_terms(said: Bools, true: Bools) -> np.ndarray:
    return np.array([2 * (said & true).sum(), said.sum() + true.sum()])
