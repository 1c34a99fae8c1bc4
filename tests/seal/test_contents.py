import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pointsec_ros.seal.contents import Padder, unpack


def lengths(sizes):
    padder = Padder()
    return [len(padder.pack({}, bytes(size))) for size in sizes]


@given(st.lists(st.binary(max_size=3000), min_size=1), st.dictionaries(st.text(), st.integers()))
def test_round_trip(bodies, description):
    padder = Padder()
    packed = [padder.pack(description, body) for body in bodies]
    assert [unpack(memoryview(p)) for p in packed] == [(description, body) for body in bodies]


def test_the_length_does_not_follow_a_drive():
    drive = np.random.default_rng(0).integers(7_000, 12_900, 2_000)
    assert len(set(lengths([11_800, 12_900, *[4] * 10, *drive]))) == 1


def test_one_huge_sweep_costs_only_itself():
    usual, huge, *later = lengths([1_000, 20_000, *[1_000] * 5])
    assert huge > 20_000
    assert set(later) == {usual}


def test_the_length_comes_down_after_a_lasting_fall():
    (usual,) = lengths([1_000])
    assert lengths([20_000] * 3 + [1_000] * 20)[-1] == usual
    assert lengths([1_500] * 3 + [1_000] * 600)[-2:] == [*lengths([1_500]), usual]
