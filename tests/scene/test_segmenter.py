from dataclasses import replace

import numpy as np
import pytest

from pointsec_ros import Perceiver, PointSecError
from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.offline.evaluation.road import tally
from pointsec_ros.offline.simulator import road_users
from pointsec_ros.offline.simulator.layout import (
    OTHER,
    PEDESTRIAN,
    VEHICLE,
    Street,
    Thing,
    place,
    random_street,
)
from pointsec_ros.offline.simulator.scanner import SENSORS, Sensor, scan
from pointsec_ros.offline.simulator.solids import bounds, box, pack


def counts(perceiver, things, rng, sensor=SENSORS[32], street=None):
    """For each class: found, false, and there."""
    seen = scan(street or Street(np.inf, things), sensor, rng)
    sweep = Sweep("", seen.xyz, seen.labels, None, instances=seen.things)
    return tally(sweep, perceiver(seen.xyz))


def over_seeds(perceiver, build, seeds=10, **options):
    rngs = map(np.random.default_rng, range(seeds))
    return sum(counts(perceiver, build(rng), rng, **options) for rng in rngs)


def ending_at(solids, label, x, y):
    """With its far side at y."""
    return place(solids, label, (x, y - bounds(pack(solids))[1][1], 0), 0)


def beginning_at(solids, label, x, y):
    return place(solids, label, (x, y - bounds(pack(solids))[0][1], 0), 0)


def wall(rng, y):
    height = rng.uniform(0.8, 4)
    return beginning_at([box((0, 0, height / 2), (40, 0.2, height))], OTHER, 0, y)


@pytest.mark.parametrize("neighbour", ["wall", "car", "companion"])
def test_a_person_close_beside_something_is_found(perceiver, neighbour):
    def build(rng):
        x = rng.uniform(4, 9)
        other = {
            "wall": wall(rng, 4.2),
            "car": beginning_at(road_users.car(rng), VEHICLE, x, 4.2),
            "companion": beginning_at(road_users.pedestrian(rng), PEDESTRIAN, x, 4.2),
        }
        return [ending_at(road_users.pedestrian(rng), PEDESTRIAN, x, 4), other[neighbour]]

    found, false, there = over_seeds(perceiver, build).sum(0)
    assert found >= 0.85 * there
    assert false <= 2


@pytest.mark.parametrize("maker", [road_users.box_van, road_users.long_vehicle])
def test_a_large_vehicle_by_a_wall_is_one_vehicle(perceiver, maker):
    def build(rng):
        return [ending_at(maker(rng), VEHICLE, rng.uniform(-18, 18), 8), wall(rng, 8.5)]

    found, false, there = over_seeds(perceiver, build)[VEHICLE]
    assert found >= 0.8 * there
    assert false <= 2


def test_the_road_users_of_whole_streets(perceiver):
    rngs = map(np.random.default_rng, range(10, 18))
    total = sum(counts(perceiver, [], r, SENSORS[64], random_street(r)) for r in rngs)
    found, false, there = total.T
    assert np.all(2 * found / (found + false + there) > 0.8)


@pytest.mark.parametrize("height", [0.6, 1.9, 3.2])
def test_the_own_body_is_no_road_user(perceiver, height):
    def build(rng):
        return [Thing(OTHER, road_users.own_body(rng, height))]

    assert not over_seeds(perceiver, build, sensor=Sensor(32, 1200, -35, 10, height)).any()


def test_a_person_half_a_metre_from_a_small_robot_is_found(perceiver):
    def build(rng):
        robot = Thing(OTHER, [box((0, 0, 0.25), (0.7, 0.5, 0.5))])
        return [robot, beginning_at(road_users.pedestrian(rng), PEDESTRIAN, 0.1, 0.75)]

    sensor = Sensor(40, 500, -7, 52, 0.6, scattered=True)
    assert over_seeds(perceiver, build, sensor=sensor)[PEDESTRIAN, 0] >= 8


@pytest.mark.parametrize(("up", "flip"), [("auto", 1), ("-z", np.array([1, -1, -1]))])
def test_a_body_box_hides_a_trailer_and_nothing_else(perceiver, up, flip):
    rng = np.random.default_rng(0)
    cars = [place(road_users.car(rng), VEHICLE, (x, 2, 0), 0) for x in (-6, 9)]
    seen = scan(Street(np.inf, cars), replace(SENSORS[64], azimuths=1000), rng)
    corners = np.sort(np.array([(-10, 0.5, -2), (-2, 4, 1)]) * flip, 0)
    boxed = Perceiver(device="cpu", up=up, body=",".join(map(str, corners.ravel())))
    scene = boxed(seen.xyz * flip)
    assert perceiver(seen.xyz).labels.count("vehicle") == 2
    assert scene.labels.count("vehicle") == 1
    assert (scene.point_object[seen.things == 0] == -1).all()


@pytest.mark.parametrize("body", ["1,2,3", "1,1,1,0,2,2", "big", "0,0,0,nan,1,1"])
def test_a_bad_body_box_is_named(body):
    with pytest.raises(PointSecError, match="lowest and highest corner"):
        Perceiver(body=body)


def test_the_same_sweep_gives_the_same_classes_and_scores(perceiver, sweeps):
    first, second = perceiver(sweeps[0].xyz), perceiver(sweeps[0].xyz)
    assert first.labels == second.labels
    assert first.scores.shape == (len(first.labels),)
    assert np.all((first.scores >= 0.25) & (first.scores <= 1))
    np.testing.assert_allclose(first.scores, second.scores, atol=0.05)


def test_a_bundle_without_a_segmenter_groups_by_distance():
    plain, rng = Perceiver(device="cpu"), np.random.default_rng(0)
    plain.model.drop_segmenter()
    things = [ending_at(road_users.pedestrian(rng), PEDESTRIAN, 6, 4), wall(rng, 4)]
    assert counts(plain, things[:1], rng)[PEDESTRIAN].tolist() == [1, 0, 1]
    assert counts(plain, things, rng)[PEDESTRIAN].tolist() == [0, 0, 1]
