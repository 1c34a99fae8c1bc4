"""The kernels that trace the ground, against NumPy and against ground of a known shape."""

import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation

from pointsec_ros.compute import kernels
from pointsec_ros.compute.kernels import cpu, terrain
from pointsec_ros.compute.kernels.cpu import terrain as t

MISSING = [(np.nan, 1, 1), (1, np.inf, 1), (1, 1, np.nan), (0, 0, 0), (3e38, 0, 0)]


def hillside(x, y):
    return -1.7 + 0.05 * y - 0.2 * np.maximum(x - 8, 0)


@pytest.fixture(scope="module", params=[0, 0.1], ids=["dry", "wet"])
def xyz(request):
    """Ground with a crest, at times partly mirrored, and boxes that hide what is beneath them."""
    rng = np.random.default_rng(0)
    distance, bearing = 2 + 25 * rng.random(14_000) ** 2, rng.uniform(0, 2 * np.pi, 14_000)
    x, y = distance * np.cos(bearing), distance * np.sin(bearing)
    on_box = (np.abs(np.abs(x) - 6) < 1) & (np.abs(np.abs(y) - 4) < 1)
    depth = np.where(rng.random(len(x)) < request.param, rng.uniform(0.4, 2, len(x)), 0)
    ground = np.column_stack([x, y, hillside(x, y) + np.where(on_box, 1.2, -depth)])
    wall = rng.uniform((-9, -28.2, -4.2), (9, -28, 0), (1500, 3))
    return np.vstack([MISSING, ground, wall, (-1e9, 1e9, 0)]).astype(np.float32)


def cell_extremes(xyz):
    place, low = terrain.place_points(xyz)
    return place, low, terrain.count_layers(xyz, place, terrain.find_repeats(xyz, place), low)


def test_cell_extremes(put, xyz):
    place, low, layers = (tensor.cpu().numpy() for tensor in cell_extremes(put(xyz)))
    assert (place[:5, 0] < 0).all()
    (x, y, z), place = xyz[5:].T, place[5:]
    distance, turns = np.hypot(x, y), np.arctan2(y, x) / (2 * np.pi) % 1
    np.testing.assert_allclose(place[:, 0], distance / (t.RING + distance / t.RINGS), atol=1e-4)
    np.testing.assert_allclose(place[:, 1], turns * t.SECTORS, atol=0.4)

    cells = place.astype(int).clip(max=(t.RINGS - 1, t.SECTORS - 1)) @ (1, t.RINGS)
    lows, counts = np.full(len(low), np.inf, np.float32), np.zeros((len(low), t.LAYERS + 1), int)
    np.minimum.at(lows, cells, z)
    own = ((z - lows[cells]) * np.float32(1 / t.LAYER)).astype(int).clip(max=t.LAYERS)
    np.add.at(counts, (cells, own), 1)
    np.testing.assert_array_equal(low, lows)
    np.testing.assert_array_equal(layers, counts[:, :-1])


def test_point_heights(put, xyz):
    surface = np.random.default_rng(0).normal(size=(t.RINGS, t.SECTORS)).astype(np.float32)
    place = cell_extremes(put(xyz))[0]
    heights = terrain.point_heights(put(xyz), place, put(surface)).cpu().numpy()
    assert np.isnan(heights[:5]).all()
    where = place.cpu().numpy()[5:-1].T - 0.5
    under = ndimage.map_coordinates(surface, where, order=1, mode="grid-wrap")
    np.testing.assert_allclose(heights[5:-1], xyz[5:-1, 2] - under, atol=1e-3)


def test_trace_ground(put, xyz, monkeypatch):
    place, low, layers = cell_extremes(put(xyz))
    surface = terrain.trace_ground(low, layers)
    under = xyz[:, 2] - terrain.point_heights(put(xyz), place, surface).cpu().numpy()
    errors = np.abs(under - hillside(xyz[:, 0], xyz[:, 1]))[5:14_005]
    assert np.quantile(errors, 0.97) < 0.15

    monkeypatch.setattr(terrain, "_launch", cpu.launch)
    on_cpu = terrain.trace_ground(low.cpu(), layers.cpu())
    assert ((surface.cpu() - on_cpu).abs() < 1e-3).float().mean() > 0.99


def test_with_no_level_in_sight_the_ground_lies_far_below(put):
    post = np.outer(np.linspace(-1, 1, 50), (0, 0, 1)).astype(np.float32) + np.float32([5, 1, 0])
    surface = terrain.trace_ground(*cell_extremes(put(post))[1:])
    torch.testing.assert_close(surface, torch.full_like(surface, t.NO_GROUND), atol=0.01, rtol=0)


def test_points_in_map_coordinates_are_turned_before_they_are_rounded(put):
    rotation, origin = Rotation.from_rotvec((0.3, -1, 2)).as_matrix(), np.array([5e5, 4e6, 300])
    upright = np.random.default_rng(0).uniform(-50, 50, (100, 3))
    points = np.vstack([MISSING[:4], upright @ rotation + origin])
    turned = kernels.turn_points(put(points), put(np.vstack([rotation, origin]))).cpu().numpy()
    assert not np.isfinite(turned[:4]).any()
    np.testing.assert_allclose(turned[4:], upright, atol=1e-5)
