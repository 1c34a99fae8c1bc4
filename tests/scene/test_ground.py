"""The ground on hard roads. Each scene is built here, so the truth of every point is known."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.offline.evaluation.rough_roads import HALF_WIDTH, SHAPES, RoughRoads
from pointsec_ros.offline.simulator.layout import OTHER, VEHICLE, Street, Thing, random_street
from pointsec_ros.offline.simulator.scanner import SENSORS, Sensor, scan
from pointsec_ros.offline.simulator.solids import box
from pointsec_ros.scene.clusters import find_clusters
from pointsec_ros.scene.ground import find_ground


def street_scan(beams, **changes):
    rng = np.random.default_rng(11)
    return scan(random_street(rng), replace(SENSORS[beams], azimuths=1200, **changes), rng)


@pytest.fixture(scope="module", params=[16, 64])
def street(request):
    return street_scan(request.param)


def ground_of(xyz):
    return find_ground(torch.from_numpy(np.float32(xyz)))


def is_ground(xyz):
    return ground_of(xyz).is_ground.numpy()


def f1(said, true):
    return 2 * (said & true).sum() / (said.sum() + true.sum())


@pytest.mark.parametrize("beams", SENSORS)
@pytest.mark.parametrize("height", [0.5, 1.8, 4.0])
def test_ground_at_any_height(beams, height):
    seen = street_scan(beams, height=height)
    assert f1(is_ground(seen.xyz), seen.is_ground) > 0.95


def test_ground_follows_hills_and_a_tilted_mount():
    seen = street_scan(64)
    xyz = seen.xyz + np.outer(1.2 * np.sin(seen.xyz[:, 0] / 12), (0, 0, 1))
    xyz = Rotation.from_euler("xy", (4, 6), degrees=True).apply(xyz)
    assert f1(is_ground(xyz), seen.is_ground) > 0.97


@pytest.mark.parametrize("shape", SHAPES)
def test_a_bent_road_is_found_and_its_vehicles_stand_on_it(shape, street):
    x, y, _ = street.xyz.T
    found = is_ground(street.xyz + np.outer(SHAPES[shape](x, y), (0, 0, 1)))
    on_road = (np.abs(y) < HALF_WIDTH) & (np.abs(x) < 40)
    assert found[street.is_ground & on_road].mean() > 0.93
    assert found[(street.labels == VEHICLE) & on_road].mean() < 0.1


def over_terrain(sensor, rise):
    """Each ray is followed until it meets the ground, so that what a bank hides stays hidden."""
    downward = np.radians(np.linspace(sensor.lowest, sensor.highest, sensor.beams))
    pitch, yaw = np.meshgrid(downward[downward < -0.01], np.linspace(0, 2 * np.pi, 600))
    rays = np.stack([np.cos(yaw), np.sin(yaw), np.tan(pitch)], 2).reshape(-1, 3)
    steps = np.geomspace(1, 70, 400)[:, None]
    beneath = steps * rays[:, 2] < rise(steps * rays[:, 0], steps * rays[:, 1]) - sensor.height
    return (rays * steps[beneath.argmax(0)])[beneath.any(0)]


@pytest.mark.parametrize("beams", [16, 32, 64])
@pytest.mark.parametrize(
    ("height", "half_width", "drop", "grade"),
    [(1.8, 4, 3, 0.67), (1.8, 3, 2, 0.3), (0.6, 1.5, 2, 0.6), (1.8, 2.5, 1, 1), (2.5, 3.5, 2, 0.5)],
)
def test_a_causeway_and_its_fields_are_both_ground(beams, height, half_width, drop, grade):
    xyz = over_terrain(
        replace(SENSORS[beams], height=height),
        lambda _, y: -(grade * (np.abs(y) - half_width)).clip(0, drop),
    )
    found, road = is_ground(xyz), np.abs(xyz[:, 1]) < half_width
    assert min(found[road].mean(), found[~road].mean()) > 0.93


def scattered(street, rng):
    return street.is_ground & (rng.random(len(street.xyz)) < 0.2)


def in_puddles(street, _):
    return street.is_ground & (np.sin(0.9 * street.xyz[:, 0]) * np.sin(street.xyz[:, 1]) > 0.4)


@pytest.mark.parametrize("choose", [scattered, in_puddles])
@pytest.mark.parametrize("depths", [(0.3, 2.0), (1.0, 1.0), (2.0, 3.0)])
def test_returns_that_pass_through_a_wet_road_change_nothing(choose, depths, street):
    rng = np.random.default_rng(0)
    mirrored = choose(street, rng) & (np.abs(street.xyz[:, 1]) < HALF_WIDTH)
    xyz = street.xyz.copy()
    xyz[mirrored] *= 1 + rng.uniform(*depths, (mirrored.sum(), 1)) / -xyz[mirrored, 2:]
    assert_unmoved(xyz, mirrored, street.is_ground[~mirrored])


def test_mirror_images_beneath_a_wet_road_change_nothing(street):
    floor = -SENSORS[64].height
    chosen = ~street.is_ground & (np.random.default_rng(0).random(len(street.xyz)) < 0.2)
    images = street.xyz[chosen & (street.xyz[:, 2] < 1)] * (1, 1, -1) + (0, 0, 2 * floor)
    xyz = np.vstack([street.xyz, images])
    assert_unmoved(xyz, np.arange(len(xyz)) >= len(street.xyz), street.is_ground)


def assert_unmoved(xyz, mirrored, truth):
    ground = ground_of(xyz)
    assert f1(ground.is_ground.numpy()[~mirrored], truth) > 0.96
    owners = find_clusters(torch.from_numpy(np.float32(xyz)), ground).point_object.numpy() + 1
    assert (np.bincount(owners, mirrored) < np.bincount(owners) / 2)[1:].all()


@pytest.mark.parametrize("height", [0.3, 0.6, 1.2])
def test_the_floor_under_a_sensor_that_looks_up(height):
    """A Mid-360 sees ten times as much of the ceiling."""
    walls = [box((side * 18, 0, 1.3), (0.2, 30, 2.6)) for side in (-1, 1)]
    walls += [box((0, side * 15, 1.3), (36, 0.2, 2.6)) for side in (-1, 1)]
    hall = Thing(OTHER, [*walls, box((0, 0, 2.7), (36, 30, 0.2))])
    garage = Street(np.inf, [hall, Thing(VEHICLE, [box((4, 3, 0.85), (4.4, 1.8, 1.3))])])
    seen = scan(garage, Sensor(40, 500, -7, 52, height, scattered=True), np.random.default_rng(0))
    found = is_ground(seen.xyz)
    assert found[seen.is_ground].mean() > 0.97
    assert not found[seen.xyz[:, 2] > 0.4 - height].any()


def test_a_buss_own_roof_is_not_the_ground():
    bus = Thing(VEHICLE, [box((-5.8, 0, 1.75), (12, 2.5, 2.9))])
    seen = scan(Street(np.inf, [bus]), replace(SENSORS[32], height=3.5), np.random.default_rng(0))
    heights = ground_of(seen.xyz).heights.numpy()
    assert np.abs(heights[seen.is_ground]).mean() < 0.1 < 3 < np.median(heights[~seen.is_ground])


def test_the_table_of_rough_roads(perceiver):
    seen = street_scan(32)
    sweep = Sweep("street", seen.xyz, seen.labels, seen.is_ground, instances=seen.things)

    def rows_of(*sweeps):
        scores = RoughRoads(perceiver)
        for each in sweeps:
            scores.add(each, perceiver(seen.xyz))
        return next(scores.tables()).rows

    rows = rows_of(sweep, replace(sweep, is_ground=None))
    assert [row["road"] for row in rows] == [*SHAPES, "wet"]
    assert all(row["road found (%)"] > 93 and row["vehicle F1"] > 0 for row in rows)
    refused = rows_of(replace(sweep, xyz=sweep.xyz * 1000))
    assert refused[1]["road found (%)"] == 0
