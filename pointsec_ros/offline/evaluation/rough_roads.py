"""Labelled sweeps bent into hills and banks, or made wet, and how much of their road is found."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.errors import FrameError
from pointsec_ros.offline.datasets.census import Census
from pointsec_ros.offline.datasets.labelling import UNKNOWN
from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.offline.evaluation.road import GroundShares, class_indices, f1_cells, no_tally
from pointsec_ros.offline.evaluation.tables import Table
from pointsec_ros.pipeline import Perceiver, Scene

GRADE, LEVEL_STRETCH = 0.2, 8.0  # and the metres ahead and behind before the grade sets in
BANK, BANK_GRADE, HALF_WIDTH = 2.0, 0.5, 5.0  # the road is the ground within HALF_WIDTH of y = 0
MIRRORED_SHARE, MIRRORED_DEPTHS = 0.2, (0.3, 2.0)
_AS_RECORDED = "as recorded"

# How far each lifts the point at x, y. What stands on the ground is lifted with it.
SHAPES: dict[str, Callable[[Floats, Floats], Floats]] = {
    _AS_RECORDED: lambda x, _: 0 * x,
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


class RoughRoads:
    """Over the sweeps whose ground is labelled. Of a sweep that is refused, nothing is found."""

    def __init__(self, perceive: Perceiver) -> None:
        self._perceive, self._names = perceive, perceive.model.classes
        self._roads = GroundShares("road found (%)", "by Patchwork++")
        self._users: dict[str, Ints] = defaultdict(lambda: no_tally(self._names))

    def add(self, sweep: Sweep, scene: Scene) -> None:
        if sweep.is_ground is None:
            return
        census = Census(sweep, len(self._names))
        road = sweep.is_ground & (np.abs(sweep.xyz[:, 1]) < HALF_WIDTH)
        for name, variant in variants(sweep):
            found = scene if name == _AS_RECORDED else self._scene(variant.xyz)
            seen = road & (variant.labels != UNKNOWN)
            self._roads.add([name], variant, found.is_ground, partial(_recall_terms, seen))
            self._users[name] += census.tally(found.point_object, class_indices(found, self._names))

    def tables(self) -> Iterator[Table]:
        if rows := [
            {"road": name, **shares, **f1_cells(self._users[name], self._names)}
            for name, shares in self._roads.percentages().items()
        ]:
            yield Table("Sweeps bent or made wet", rows)

    def _scene(self, xyz: Floats) -> Scene:
        try:
            return self._perceive(xyz)
        except FrameError:
            nothing = np.zeros(len(xyz), bool), np.full(len(xyz), -1)
            return Scene(*nothing, [], [], np.empty(0), np.empty(0, bool))


def _recall_terms(true: Bools, said: Bools) -> tuple[int, int]:
    return int(said[true].sum()), int(true.sum())
