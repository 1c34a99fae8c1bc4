"""Labelled sweeps bent into hills and banks, or made wet, and how much of their road is found."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.errors import FrameError
from pointsec_ros.offline.datasets.census import Census
from pointsec_ros.offline.datasets.labelling import UNKNOWN
from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.offline.evaluation import peers
from pointsec_ros.offline.evaluation.road import score_rows
from pointsec_ros.offline.evaluation.tables import Cell, Table, percent
from pointsec_ros.pipeline import Perceiver, Scene

GRADE, LEVEL_STRETCH = 0.2, 8.0  # and the metres ahead and behind before the grade sets in
BANK, BANK_GRADE, HALF_WIDTH = 2.0, 0.5, 5.0  # the road is the ground within HALF_WIDTH of y = 0
MIRRORED_SHARE, MIRRORED_DEPTHS = 0.2, (0.3, 2.0)

# How far each lifts the point at x, y. What stands on the ground is lifted with it.
SHAPES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "as recorded": lambda x, _: 0 * x,
    "20% hill": lambda x, _: GRADE * x,
    "20% crest": lambda x, _: -GRADE * (np.abs(x) - LEVEL_STRETCH).clip(0),
    "20% dip": lambda x, _: GRADE * (np.abs(x) - LEVEL_STRETCH).clip(0),
    "2 m bank": lambda _, y: -(BANK_GRADE * (np.abs(y) - HALF_WIDTH)).clip(0, BANK),
}


def variants(sweep: Sweep) -> Iterator[tuple[str, Sweep]]:
    """The sweep in each shape, and wet if its ground is labelled. Each point keeps its place."""
    for name, lift in SHAPES.items():
        xyz = sweep.xyz.copy()
        xyz[:, 2] += lift(xyz[:, 0], xyz[:, 1])
        yield name, replace(sweep, xyz=xyz)
    if sweep.is_ground is not None:
        rng = np.random.default_rng(0)
        mirrored = sweep.is_ground & (rng.random(len(sweep.xyz)) < MIRRORED_SHARE)
        depths = np.where(mirrored, rng.uniform(*MIRRORED_DEPTHS, len(mirrored)), 0)
        stretch = 1 + depths / np.abs(sweep.xyz[:, 2]).clip(1)  # along the ray, through the road
        xyz, labels = sweep.xyz * stretch[:, None], np.where(mirrored, UNKNOWN, sweep.labels)
        yield "wet", replace(sweep, xyz=xyz.astype(np.float32), labels=labels)


def rough_road_table(perceive: Perceiver, sweeps: Iterable[Sweep]) -> Table:
    """Over the sweeps whose ground is labelled. Of a sweep that is refused, nothing is found."""
    names, patchworks = (
        perceive.model.classes,
        defaultdict[object, peers.Patchwork](peers.Patchwork),
    )
    roads: dict[str, dict[str, Floats]] = defaultdict(lambda: defaultdict(lambda: np.zeros(2)))
    users: dict[str, Ints] = defaultdict(lambda: np.zeros((len(names) - 1, 3), int))
    for recorded in tqdm(sweeps, "rough roads", disable=None):
        if recorded.is_ground is None:
            continue
        census = Census(recorded, len(names))
        road = recorded.is_ground & (np.abs(recorded.xyz[:, 1]) < HALF_WIDTH)
        for name, sweep in variants(recorded):
            scene = _scene(perceive, sweep.xyz)
            found = {"road found (%)": scene.is_ground if scene else np.zeros_like(road)}
            if peers.installed() and sweep.intensity is not None:
                xyzi = np.column_stack([sweep.xyz, sweep.intensity])
                found["by Patchwork++"] = patchworks[name, sweep.scene](xyzi)
            seen = road & (sweep.labels != UNKNOWN)
            for column, is_ground in found.items():
                roads[name][column] += is_ground[seen].sum(), seen.sum()
            said = np.array([*map(names.index, scene.labels if scene else [])], int)
            users[name] += census.tally(
                scene.point_object if scene else np.full(len(road), -1), said
            )
    rows: list[dict[str, Cell]] = [
        {
            "road": name,
            **{column: percent(*terms) for column, terms in roads[name].items()},
            **{f"{row['class']} F1": row["F1"] for row in score_rows(users[name], names)},
        }
        for name in roads
    ]
    return Table("Sweeps bent or made wet", rows)


def _scene(perceive: Perceiver, xyz: Floats) -> Scene | None:
    try:
        return perceive(xyz)
    except FrameError:
        return None
