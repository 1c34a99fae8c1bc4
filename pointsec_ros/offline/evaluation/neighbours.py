"""Real people set close beside a real car or a long wall, on a level floor."""

from itertools import cycle

import numpy as np
from scipy.spatial import KDTree

from pointsec_ros.arrays import Floats
from pointsec_ros.offline.datasets.examples import DataSet, Example
from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.offline.evaluation.road import tally
from pointsec_ros.offline.evaluation.tables import Cell, Table, percent
from pointsec_ros.offline.simulator.layout import CLASSES, OTHER, PEDESTRIAN, VEHICLE, Street, Thing
from pointsec_ros.offline.simulator.scanner import SENSORS, scan
from pointsec_ros.offline.simulator.solids import box, yaw_matrix
from pointsec_ros.pipeline import Perceiver

GAP = 0.2  # metres
_FLOOR, _LOWEST = -SENSORS[64].height, 0.1  # a cut-out's lowest point stands this far above it
_PERSON_POINTS, _CAR_POINTS = 60, 300


def neighbour_tables(perceive: Perceiver, data: DataSet) -> list[Table]:
    """One view of each individual, so that no one counts twice."""
    people, cars = _views(data, PEDESTRIAN, _PERSON_POINTS), _views(data, VEHICLE, _CAR_POINTS)
    if data.classes != CLASSES or not people or not cars:
        return []
    rng, found = np.random.default_rng(0), {"nothing": 0, "a car": 0, "a 40 m wall": 0}
    floor = scan(Street(np.inf, []), SENSORS[64], rng).xyz
    for person, car in zip(people, cycle(cars)):
        turned = person @ yaw_matrix(-0.6)  # to the left, so that the wall lies behind the person
        side = turned[:, 1].max() + GAP
        wall = Thing(OTHER, [box((turned[0, 0], side + 0.1, 1.25), (40, 0.2, 2.5))])
        walled = scan(Street(np.inf, [wall]), SENSORS[64], rng).xyz
        scenes = (
            (person, floor),
            (person, np.vstack([floor, _beside(car, person)])),
            (turned, walled),
        )
        for name, (own, rest) in zip(found, scenes, strict=True):
            found[name] += _is_found(perceive, own, rest)
    rows: list[dict[str, Cell]] = [
        {"beside": name, "people": len(people), "found": percent(count, len(people))}
        for name, count in found.items()
    ]
    return [Table(f"Real people {GAP} m from a neighbour (%)", rows)]


def _views(data: DataSet, label: int, least: int) -> list[Floats]:
    """Each at its own range, straight ahead and on the floor."""
    fitting = (e for e in data.examples if e.label == label and len(e.xyz) >= least)
    return [*map(_ahead, {example.individual: example for example in fitting}.values())]


def _ahead(example: Example) -> Floats:
    x, y, _ = example.xyz.mean(0)
    xyz = example.xyz @ yaw_matrix(np.arctan2(y, x))
    return xyz + np.array([0, 0, _FLOOR + _LOWEST - xyz[:, 2].min()])


def _beside(car: Floats, person: Floats) -> Floats:
    """Slid in from the side until the two are GAP apart, seen from above."""
    car = car + np.array([person[:, 0].mean() - car[:, 0].mean(), 10, 0])
    near = KDTree(person[:, :2])
    while (gap := near.query(car[:, :2])[0].min()) > GAP + 0.005 and car[:, 1].max() > 0:
        car[:, 1] -= gap - GAP
    return car


def _is_found(perceive: Perceiver, person: Floats, rest: Floats) -> int:
    xyz = np.vstack([person, rest]).astype(np.float32)
    own = np.arange(len(xyz)) < len(person)
    sweep = Sweep("", xyz, np.where(own, PEDESTRIAN, OTHER), None, instances=np.where(own, 0, -1))
    return int(tally(sweep, perceive(xyz))[PEDESTRIAN, 0])
