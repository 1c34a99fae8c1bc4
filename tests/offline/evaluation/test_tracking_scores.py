import numpy as np

from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.offline.evaluation.tracking import TrackingScores
from pointsec_ros.pipeline import Scene

CLASSES = ["vehicle", "pedestrian", "cyclist", "other"]
OWNERS = np.arange(3).repeat(30)
SHAPE = np.random.default_rng(0).uniform(-0.5, 0.5, (90, 3))
XYZ = SHAPE + np.array([[10, 0, 0], [10, 5, 0], [-10, 0, 0]])[OWNERS]


def tables_of(numbers):
    """It sees a car, a person that is `other` in sweep 14, and a car where no labels are."""
    scores = TrackingScores(CLASSES)
    for number in numbers:
        labels = ["vehicle", "other" if number == 14 else "pedestrian", "vehicle"]
        scene = Scene(None, OWNERS, labels, np.split(XYZ, 3), np.full(3, 0.9), np.zeros(3, bool))
        scores.add(sweep(number), scene)
    return list(scores.tables())


def sweep(number):
    """Its boxes come in another order every time."""
    order = [0, 1] if number % 2 else [1, 0]
    instances, tracks = np.array([*order, -1])[OWNERS], [["car", "person"][n] for n in order]
    labels = np.array([0, 1, -1])[OWNERS]
    return Sweep("a", XYZ, labels, None, None, instances, OWNERS < 2, number=number, tracks=tracks)


def test_a_run_is_scored_and_loose_sweeps_are_not():
    totals, classes = tables_of([0, 5, *range(10, 20), 30])
    assert [list(row.values())[1:] for row in totals.rows] == [
        ["vehicle", 1, 1, 2],
        ["pedestrian", 1, 1, 1],
        ["cyclist", 0, 0, 0],
    ]
    figures = [(row["pedestrian F1"], row["% of sightings"]) for row in classes.rows]
    assert figures == [(0.947, 10), (1, 0)]
    assert not tables_of(range(0, 40, 2))
