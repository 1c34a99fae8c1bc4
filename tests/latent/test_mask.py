import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from pointsec_ros.latent.flows import PointFlow, ShapeFlow
from pointsec_ros.latent.mask import from_gaussian, mask, to_gaussian, unmask
from pointsec_ros.latent.mixture import component_means, nearest_component

KEY = bytes(range(32))
EVERY_SYMBOL = np.arange(1 << 16, dtype=np.uint16)


@given(
    arrays(np.float32, (2, 5, 3), elements=st.floats(-1e6, 1e6, width=32)),
    st.binary(min_size=32, max_size=32),
)
def test_the_mask_comes_off_whatever_the_range(residuals, key):
    symbols, ranges = mask(residuals, key)
    assert (np.abs(unmask(symbols, ranges, key) - residuals) <= ranges / 64000).all()


def test_even_a_constant_object_looks_gaussian_and_a_wrong_key_gives_noise():
    residuals = np.ones((1, 5000, 3), np.float32)
    symbols, ranges = mask(residuals, KEY)
    assert stats.kstest(to_gaussian(symbols).ravel(), "norm").pvalue > 0.01
    assert abs(unmask(symbols, ranges, KEY[::-1]).mean()) < 0.02


@pytest.mark.parametrize("count", [1, 4, 40, 50, 256])
def test_every_symbol_survives_float32_and_stays_with_its_own_mean(count):
    means, noise = component_means(count), to_gaussian(EVERY_SYMBOL)[:, None]
    for index in {0, count // 2, count - 1}:
        latent = noise + means[index]
        assert (nearest_component(latent, count) == index).all()
        assert (from_gaussian(latent - means[index]) == EVERY_SYMBOL[:, None]).all()


def test_a_point_far_from_every_mean_has_no_component():
    assert nearest_component(np.array([[99.0, 0, 0], [np.nan, 0, 0]]), 4).tolist() == [-1, -1]


def shaken(flow):
    torch.manual_seed(0)
    for parameter in flow.parameters():
        parameter.data.normal_(0, 0.3)
    return flow.double()


def test_the_point_flow_inverts_and_knows_its_determinant():
    flow = shaken(PointFlow(8))
    points = torch.randn(1, 4, 3).double()
    codes = torch.randn(1, 8).double()
    residuals, log_determinant = flow(points, codes)
    torch.testing.assert_close(flow.inverse(residuals, codes), points)
    jacobian = torch.autograd.functional.jacobian(lambda x: flow(x, codes)[0], points)
    torch.testing.assert_close(jacobian.view(12, 12).slogdet()[1], log_determinant.sum())


def test_the_shape_flow_knows_its_determinant():
    flow, features = shaken(ShapeFlow(6)), torch.randn(1, 6).double()
    jacobian = torch.autograd.functional.jacobian(lambda x: flow(x)[0], features)
    torch.testing.assert_close(jacobian.view(6, 6).slogdet()[1], flow(features)[1][0])
