import numpy as np
import pytest

from pointsec_ros.offline.datasets.census import Census
from pointsec_ros.offline.datasets.labelling import UNKNOWN
from pointsec_ros.offline.datasets.sweeps import Sweep, read_sweeps
from pointsec_ros.offline.simulator.layout import OTHER, PEDESTRIAN, VEHICLE

# A car, a person, a person with too few points, a car out of range, and a bush.
PLACES, SIZES = [10, 15, 20, 50, 30], [100, 30, 10, 40, 50]
LABELS = [VEHICLE, PEDESTRIAN, PEDESTRIAN, VEHICLE, OTHER]
THINGS = np.repeat(np.arange(5), SIZES)


def census(instances=THINGS, complete=None):
    xyz = np.random.default_rng(0).normal(0, 0.1, (len(THINGS), 3))
    xyz[:, 0] += np.repeat(PLACES, SIZES)
    return Census(Sweep("", xyz, np.repeat(LABELS, SIZES), None, None, instances, complete), 4)


@pytest.mark.parametrize("instances", [THINGS, None], ids=["numbered", "by distance"])
def test_only_near_road_users_with_enough_points_count(instances):
    assert census(instances).tally(THINGS, np.array(LABELS)).tolist()[:2] == [[1, 0, 1]] * 2


def test_a_wrong_class_is_missed_and_false():
    said = np.array([PEDESTRIAN, PEDESTRIAN, VEHICLE, PEDESTRIAN, VEHICLE])
    assert census().tally(THINGS, said).tolist()[:2] == [[0, 1, 1], [1, 1, 1]]


@pytest.mark.parametrize(("cut", "expected"), [(50, [0, 2, 1]), (51, [1, 1, 1])])
def test_an_object_must_share_over_half(cut, expected):
    halves = np.where(THINGS == 0, np.arange(len(THINGS)) >= cut, -1)
    assert census().tally(halves, np.array([VEHICLE] * 2))[VEHICLE].tolist() == expected


def test_nothing_is_false_where_labels_are_incomplete():
    said = np.array([VEHICLE, OTHER, OTHER, OTHER, VEHICLE])
    assert census(complete=THINGS < 4).tally(THINGS, said)[VEHICLE].tolist() == [1, 0, 1]


def test_a_box_is_grown_and_loses_its_floor(tmp_path):
    xyz = np.array(
        [(12.07, 0, 0), (12.1, 0, 0), (10, 0, -0.9), (10, 0, -0.85), (20, 0, 0), (0, 9, 0)]
    )
    (tmp_path / "sweeps").mkdir()
    box = {"boxes": [[10, 0, 0, 4, 2, 2, 0]], "box_label": [VEHICLE]}
    np.savez(tmp_path / "sweeps/0", xyz=xyz, scale=1, split="test", scene="kitti_object/a", **box)
    (sweep,) = read_sweeps(tmp_path, "test")
    assert sweep.labels.tolist() == [VEHICLE, UNKNOWN, UNKNOWN, VEHICLE, OTHER, UNKNOWN]
