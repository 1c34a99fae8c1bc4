"""Each network gives the same by its fused kernels as by its Torch form."""

import copy

import pytest
import torch

from pointsec_ros.compute import kernels
from pointsec_ros.compute.kernels.columns import find_columns
from pointsec_ros.compute.kernels.cpu.columns import TRAITS
from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.compute.kernels.products import Product
from pointsec_ros.latent.flows import PointFlow
from pointsec_ros.model import Model
from pointsec_ros.networks.bundle import Config, Denoising, Level, Network
from pointsec_ros.networks.layers import fold_norms
from pointsec_ros.networks.sparse import SparseUNet
from pointsec_ros.purify.distortion import fit_patches
from pointsec_ros.scene.objects import sample_batch


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def both_ways(monkeypatch):
    """A call's results by Torch, as for a gradient, and then by the kernels."""
    calls, real = [], Product.__call__
    monkeypatch.setattr(Product, "__call__", lambda *a, **k: calls.append(1) or real(*a, **k))

    def run(call):
        calls.clear()
        expected = call()
        assert not calls
        with torch.inference_mode():
            found = call()
        assert calls
        return found, expected

    return run


@pytest.fixture
def columns():
    xyz = 3 * torch.randn(3000, 3)
    return find_columns(xyz, xyz[:, 2].abs(), torch.zeros(len(xyz), dtype=torch.int32))


def u_net(widths=(8,) * 5):
    return SparseUNet(TRAITS, widths, 23).requires_grad_(False)


@pytest.mark.parametrize("widths", [(32, 48, 64, 80, 96), (5, 18, 7, 33, 130)])
def test_the_u_net(both_ways, columns, widths):
    network, used = u_net(widths), columns.levels[0].near[:, 4] > 0
    for weight in network.parameters():
        weight *= 2  # so that the coarse levels count as much as the fine
    found, expected = both_ways(lambda: network(columns.traits, columns.levels)[used])
    assert (found - expected).abs().max() < 0.02 * expected.abs().max()


@pytest.mark.parametrize("change", ["in place", "load", "assign", "copy"])
def test_changed_weights_take_effect(columns, change):
    network, other = u_net(), u_net()
    with torch.inference_mode():
        network(columns.traits, columns.levels)
    network = copy.deepcopy(network) if change == "copy" else network
    if change == "in place":
        for own, theirs in zip(network.parameters(), other.parameters(), strict=True):
            own.zero_().add_(theirs)
    else:
        network.load_state_dict(other.state_dict(), assign=change == "assign")
    with torch.inference_mode():
        assert torch.equal(*(each(columns.traits, columns.levels) for each in (network, other)))


def shaken(network):
    """Frozen, with no weight that is zero and with normalisations of both signs."""
    for name, value in network.state_dict().items():
        if name.endswith("norm.weight"):
            value.normal_()
        elif value.is_floating_point():
            value += 0.1 * torch.randn_like(value)
    fold_norms(network.eval())
    return network.requires_grad_(False)


def odd_model(metric):
    levels = (
        Level(centres=20, neighbours=7, width=21, hops=1),
        Level(centres=5, neighbours=3, width=40),
    )
    sizes = {"width": 9, "levels": levels, "summary": 50}
    networks = {"denoiser": Denoising(**sizes, polish=True), "encoder": Network(**sizes)}
    return shaken(
        Model(
            Config(
                classes=("a", "b"), parts=(0, 1, 1), metric=metric, points=64, code=6, **networks
            )
        )
    )


@pytest.fixture
def objects():
    """Full and sparse ones, in each quadrant, above and below the ground, and with no scene."""
    points = torch.randn(12, 80, 3) * torch.rand(12, 1, 3) * 2
    points[1], points[2] = points[1, torch.arange(80) % 17], points[2, :1]
    objects = sample_batch(points - points.mean(1, keepdim=True), 64)
    objects.context[:-2] = torch.randn(10, 3) * torch.tensor([20, 20, 3])
    objects.context[0, 2] = torch.nan
    return objects


@pytest.mark.parametrize("metric", [False, True])
def test_the_encoder(both_ways, objects, metric):
    encoder = odd_model(metric).encoder
    torch.testing.assert_close(*both_ways(lambda: encoder(objects).tensors()), atol=2e-4, rtol=2e-4)


def test_layers_that_still_learn_can_follow_fused_ones(both_ways, objects):
    encoder = odd_model(True).encoder
    for descent in encoder.pyramid.descents:
        descent.hops.requires_grad_()
        descent.mixes[-1].layers[1].requires_grad_()
    torch.testing.assert_close(*both_ways(lambda: encoder(objects).codes), atol=2e-4, rtol=2e-4)


def test_statistics_gathered_while_frozen_take_effect(both_ways, objects):
    encoder = odd_model(True).encoder
    for _ in range(2):
        torch.testing.assert_close(*both_ways(lambda: encoder(objects).codes), atol=2e-4, rtol=2e-4)
        encoder.train()(objects)
        encoder.eval()


def test_the_denoiser(both_ways, objects):
    purifier, depths = odd_model(True).purifier, torch.randint(1, 20, (len(objects),))
    inputs = objects.distinct, depths, torch.randn_like(objects.points)
    points = objects.points.clone().requires_grad_()
    torch.testing.assert_close(*both_ways(lambda: purifier(points, *inputs)), atol=1e-3, rtol=1e-3)


def test_the_point_flow(both_ways, objects):
    flow, codes = shaken(PointFlow(6)), torch.randn(len(objects), 6)
    found, expected = both_ways(lambda: flow(objects.points, codes))
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-5)
    torch.testing.assert_close(
        flow.inverse(found[0].clone(), codes), objects.points, atol=1e-5, rtol=1e-5
    )


@pytest.mark.parametrize("extent", [(1, 1, 1), (1, 1, 0), (1, 0.2, 0.01), (1, 0, 0), (0, 0, 0)])
def test_plane_fits(extent):
    points = (torch.rand(700, 3) - 0.5) * torch.tensor(extent)
    packing = Packing.whole(points[None])
    near = kernels.neighbours(points, packing, points, packing, 16)
    found = fit_patches(points, near, (6, 16))
    expected = fit_patches(points.requires_grad_(), near, (6, 16))
    torch.testing.assert_close(vars(found), vars(expected), atol=1e-4, rtol=1e-3)
