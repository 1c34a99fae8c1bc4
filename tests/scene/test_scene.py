import numpy as np
import pytest

from pointsec_ros import Perceiver, PointSecError
from pointsec_ros.offline.simulator.layout import crowd
from pointsec_ros.offline.simulator.scanner import SENSORS, scan
from pointsec_ros.scene import clusters
from pointsec_ros.scene.warm_up import warm_up_sweep


def test_each_person_of_a_crowd_is_one_pedestrian(perceiver):
    rng = np.random.default_rng(0)
    scene = perceiver(scan(crowd(rng, 20), SENSORS[64], rng).xyz)
    assert 18 <= scene.labels.count("pedestrian") <= len(scene.labels) <= 22


def test_every_object_has_points_and_none_of_them_is_ground(perceiver, sweeps):
    scene = perceiver(sweeps[0].xyz)
    assert not scene.is_ground[scene.point_object >= 0].any()
    assert set(scene.point_object) == set(range(-1, len(scene.labels)))


def test_missing_returns_change_nothing(perceiver, sweeps):
    xyz = sweeps[0].xyz
    junk = np.tile([(np.nan,) * 3, (0, 0, 0), (1, np.inf, 2)], (500, 1))
    plain, mixed = perceiver(xyz), perceiver(np.vstack([junk, xyz]))
    np.testing.assert_array_equal(mixed.point_object[len(junk) :], plain.point_object)
    assert not mixed.is_ground[: len(junk)].any()
    assert (mixed.point_object[: len(junk)] == -1).all()


@pytest.mark.parametrize(
    "xyz",
    [
        np.empty((0, 3)),
        np.ones((1, 3)),
        np.ones((5000, 3)),
        np.outer(np.linspace(1, 9, 5000), (1, 0, 0)),
        np.outer(np.linspace(1, 2, 500), (0, 0, 1)),
        np.random.default_rng(0).normal(0, 1e18, (5000, 3)),
    ],
    ids=["empty", "one", "equal", "line", "post", "vast"],
)
def test_degenerate_clouds(xyz):
    scene = Perceiver(device="cpu", origin="0,0,0")(xyz)  # or the vast one is refused as a map
    assert scene.is_ground.shape == scene.point_object.shape == (len(xyz),)
    assert len(scene.labels) <= 1
    assert all(np.isfinite(points).all() for points in scene.objects)


def test_past_the_object_limit_the_largest_are_kept(perceiver, monkeypatch):
    xyz = warm_up_sweep().xyz
    sizes = np.sort(np.bincount(perceiver(xyz).point_object + 1)[1:])
    assert len(sizes) >= 16
    monkeypatch.setattr(clusters, "MAX_OBJECTS", 5)
    assert sorted(np.bincount(perceiver(xyz).point_object + 1)[1:]) == sizes[-5:].tolist()


def test_a_wrong_shape_is_named(perceiver):
    with pytest.raises(PointSecError, match=r"\(N, 3\)"):
        perceiver(np.zeros((10, 4)))
