"""Each network gives the same by its fused kernels as by its Torch form."""

import copy

import pytest
import torch

from pointsec_ros.compute.kernels.columns import find_columns
from pointsec_ros.compute.kernels.cpu.columns import TRAITS
from pointsec_ros.compute.kernels.products import Product
from pointsec_ros.networks.sparse import SparseUNet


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
