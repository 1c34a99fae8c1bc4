import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pointsec_ros import PointSecError, load_model
from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.networks.bundle import DEPTHS
from pointsec_ros.purify.distortion import NEIGHBOURS, estimate_distortion
from pointsec_ros.purify.noise import noise_levels
from pointsec_ros.purify.patches import deal_patches


def walls(noise, count=4, size=128):
    return np.random.default_rng(0).normal(0, 1, (count, size, 3)) * (0, noise, 0) + (
        np.random.default_rng(1).uniform(0, 1, (count, size, 3)) * (1.5, 0, 1.5)
    )


def full(points):
    batch = torch.tensor(points, dtype=torch.float32)
    return batch.flatten(0, 1), Packing.whole(batch)


def test_noise_levels_are_the_papers():
    assert [noise_levels()[depth] for depth in DEPTHS] == pytest.approx(
        [0.026, 0.044, 0.06, 0.076], abs=1e-3
    )


def test_distortion_is_the_mean_distance_from_fitted_planes():
    points = np.random.default_rng(0).normal(size=(3, 60, 3))
    for xyz, ours in zip(points, estimate_distortion(*full(points)), strict=True):
        patches = xyz[np.linalg.norm(xyz[:, None] - xyz, axis=2).argsort(1)[:, :NEIGHBOURS]]
        means = patches.mean(1)
        normals = np.linalg.svd(patches - means[:, None])[2][:, 2]
        assert ours == pytest.approx(np.abs(((xyz - means) * normals).sum(1)).mean(), rel=1e-3)


def test_without_scan_lines_the_probe_leaves_a_clean_wall_alone(perceiver):
    clean = walls(0.005)
    np.testing.assert_allclose(perceiver.model.purify(clean), clean, atol=1e-6)


@pytest.mark.parametrize("schedule", ["fast", "paper"])
@pytest.mark.parametrize("size", [128, 1000])
def test_a_shaken_wall_comes_back_in_place(schedule, size, device):
    shaken = walls(0.05, size=size) + np.array([5e6, 20, -1])
    purified = load_model("lidar", device, schedule, seed=0).purify(shaken)
    assert purified.shape == shaken.shape
    assert np.linalg.norm(purified - shaken, axis=2).mean() < 0.25


@pytest.mark.parametrize("schedule", ["fast", "paper"])
@pytest.mark.parametrize("size", [128, 1000])
def test_a_shaken_wall_comes_back_flatter(schedule, size):
    shaken = walls(0.05, size=size)
    purified = load_model("lidar", "cpu", schedule, seed=0).purify(shaken)
    assert purified[..., 1].std(1).mean() < 0.8 * shaken[..., 1].std(1).mean()


def test_the_papers_schedule_takes_every_step():
    model, calls = load_model("lidar", "cpu", "paper"), []
    model.purifier.quartiles.zero_()
    model.purifier.denoiser.register_forward_hook(lambda *_: calls.append(1))
    model.purify(walls(0.1, count=1))
    assert len(calls) == 4 * max(DEPTHS)


def test_noise_is_unpredictable_unless_seeded():
    def purified(seed):
        torch.manual_seed(0)
        np.random.seed(0)  # noqa: NPY002
        return load_model(device="cpu", seed=seed).purify(walls(0.1))

    np.testing.assert_array_equal(purified(1), purified(1))
    assert np.abs(purified(None) - purified(None)).mean() > 0.003


@given(st.lists(st.integers(1, 100), min_size=1, max_size=5), st.booleans())
def test_patches_hold_each_point_once_and_never_mix_objects(sizes, local):
    starts = torch.tensor([0, *sizes]).cumsum(0)
    xyz = torch.randn(sum(sizes), 3, generator=torch.Generator().manual_seed(0))
    rows, distinct = deal_patches(xyz, starts, 16, 4, local=local)
    dealt = torch.cat([patch[:count] for patch, count in zip(rows, distinct, strict=True)])
    assert sorted(dealt.tolist()) == list(range(sum(sizes)))
    owners = torch.repeat_interleave(starts.diff())[rows]
    assert (owners == owners[:, :1]).all()


@pytest.mark.parametrize("shape", [(0, 50, 3), (2, 1, 3), (300, 12, 3)])
def test_any_batch_shape(perceiver, shape):
    points = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    purified = perceiver.model.purify(points)
    assert (purified.shape, purified.dtype) == (shape, np.float32)
    assert np.isfinite(purified).all()
    assert perceiver.model.classify(points).shape == shape[:1]


@pytest.mark.parametrize(
    ("points", "cause"), [(np.zeros((5, 3)), "shape"), (np.full((1, 5, 3), np.nan), "NaN")]
)
def test_bad_objects_are_named(perceiver, points, cause):
    with pytest.raises(PointSecError, match=cause):
        perceiver.model.classify(points)
