"""The fused layer against plain Torch, on this processor and as compiled for simpler ones."""

import os
import platform
import subprocess
import sys
from functools import reduce

import pytest
import torch

from pointsec_ros.compute.kernels.products import Matrix, Product, together

# Whole and broken vectors, panels, tiles and blocks.
SIZES = [(0, 4, 4), (1, 1, 1), (9, 7, 23), (128, 32, 64), (1001, 50, 115)]
sizes = pytest.mark.parametrize(("rows", "inputs", "width"), SIZES)


def small(*shape):
    """Whole numbers, whose products and sums are exact in any order and precision."""
    return torch.randint(-3, 4, shape).float()


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@sizes
@pytest.mark.parametrize("half", [False, True])
def test_a_convolution_skips_what_is_empty(rows, inputs, width, half):
    weight, bias, added = small(9, inputs, width), small(width), small(rows, width)
    values, table = small(40, inputs), torch.randint(-40, 40, (rows, 9)).clamp_min(0).int()
    values[0] = 0
    expected = (values[table].flatten(1) @ weight.flatten(0, 1) + bias + added).relu()
    expected[:1], values[0] = 0, torch.nan
    values, added = (part.bfloat16() if half else part for part in (values, added))
    product = Product(Matrix(weight, bias), half)
    found = product(values, table=table, added=added, relu=True, blank=True, half=half)
    torch.testing.assert_close(found.float(), expected, atol=0, rtol=2**-8 * half)


@sizes
def test_each_row_takes_its_own_quarter(rows, inputs, width):
    weight, bias, values = small(4, inputs, width), small(4, width), small(40, inputs)
    parents = torch.randint(160, (rows,)).int()
    expected = (torch.einsum("ri,qio->rqo", values, weight) + bias).flatten(0, 1)[parents]
    assert torch.equal(Product(Matrix(weight, bias), False)(values, parents=parents), expected)


@sizes
def test_a_second_input_and_a_maximum_are_added(rows, inputs, width):
    matrix = Matrix(small(1, inputs, width), small(width), small(3, width), small(width))
    values, beside, pooled = small(inputs, rows).T, small(rows, 3), small(30, width)
    near = torch.randint(30, (rows, 5)).int()
    expected = values @ matrix.weight[0] + matrix.bias + beside @ matrix.beside
    found = Product(matrix, False)(values, beside=beside, pooled=pooled, near=near)
    assert torch.equal(found, expected + matrix.gains * pooled[near].amax(1))


@pytest.mark.parametrize("rows", [300, 5000, 40_000])
def test_threads_that_go_through_many_layers_together_give_the_same(rows, monkeypatch):
    values, table = torch.randn(rows, 32), torch.randint(rows, (rows, 9)).int()
    layers = [Product(Matrix(torch.randn(9, 32, 32) / 17, small(32)), False) for _ in range(8)]

    def chain():
        return reduce(
            lambda so_far, layer: layer(so_far, table=table, added=so_far), layers, values
        )

    expected = chain()
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    for _ in range(3):
        with together():
            found = chain()
        assert torch.equal(found, expected)


def test_what_is_not_a_number_stays_so_in_its_own_row():
    values = small(20, 6)
    values[0, 2] = torch.nan
    found = Product(Matrix(small(1, 6, 18), small(18)), False)(values, relu=True, half=True)
    assert found[0].isnan().all()
    assert found[1:].isfinite().all()


@pytest.mark.parametrize(
    "parts",
    [{"values": small(5, 3)}, {"added": small(4, 2)}, {"table": torch.zeros(5, 1).long()}],
)
def test_memory_of_another_shape_is_never_read(parts):
    with pytest.raises(ValueError, match="a layer takes"):
        Product(Matrix(small(1, 4, 2), small(2)), False)(**{"values": small(5, 4), **parts})


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names processors of that family")
@pytest.mark.parametrize(("name", "features"), [("x86-64", ""), ("haswell", "+avx,+avx2,+fma")])
def test_simpler_processors_share_the_cache_and_the_results(name, features):
    if features and torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        pytest.skip("needs AVX2")
    chosen = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    threads = dict.fromkeys(("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"), "2")
    command = [sys.executable, "-m", "pytest", "-q", "--noconftest", __file__, "-k", "not simpler"]
    subprocess.run(command, env=os.environ | chosen | threads, check=True, timeout=300)
