from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pointsec_ros.clouds.cloud import Cloud, Field
from pointsec_ros.clouds.messages import Header
from pointsec_ros.compute import kernels
from pointsec_ros.errors import CloudError

PLAIN = Cloud.from_xyz(Header(5, "lidar"), np.arange(30, dtype=np.float32).reshape(10, 3))


@st.composite
def layouts(draw):
    """A cloud in an awkward layout, and its points."""
    height, width, big = draw(st.integers(1, 4)), draw(st.integers(1, 6)), draw(st.booleans())
    size, fields, step = draw(st.sampled_from([4, 8])), [], 0
    for name in draw(st.permutations(["x", "y", "z", "intensity"])):
        step += draw(st.integers(0, 3))
        fields.append(Field(name, step, 6 + size // 4, draw(st.integers(0, 1))))
        step += size
    step += draw(st.integers(0, 5))
    row = width * step + draw(st.integers(0, 7))
    rng = np.random.default_rng(draw(st.integers(0, 9)))
    data = rng.integers(256, size=height * row, dtype=np.uint8)
    xyz = rng.normal(size=(height, width, 3)).astype(np.float32)
    for field in fields:
        if field.name in "xyz":
            view = np.ndarray(xyz.shape[:2], f"{'<>'[big]}f{size}", data, field.offset, (row, step))
            view[:] = xyz[..., "xyz".index(field.name)]
    claimed = draw(st.sampled_from([row, 0, width, len(data)])) if row == width * step else row
    return Cloud(Header(), height, width, tuple(fields), step, claimed, data, big), xyz.reshape(
        -1, 3
    )


@given(layouts())
def test_any_layout_gives_its_points_and_survives_the_wire(case):
    cloud, xyz = case
    again = Cloud.from_wire(cloud.to_wire())
    np.testing.assert_array_equal(again.xyz, xyz)
    assert again.to_wire() == cloud.to_wire()
    data, step, offsets = again.float_records()
    np.testing.assert_array_equal(kernels.unpack(torch.tensor(data), len(xyz), step, offsets), xyz)


@given(layouts())
def test_moving_points_touches_no_other_byte(case):
    cloud, xyz = case
    rows = np.arange(0, len(xyz), 2)
    moved = cloud.with_moved(rows, xyz[rows] + 1)
    np.testing.assert_array_equal(moved.xyz[rows], xyz[rows] + 1)
    np.testing.assert_array_equal(moved.with_moved(rows, xyz[rows]).data, cloud.data)


def test_missing_returns_are_left_out():
    xyz = np.array([(1, 2, 3), (0, 0, 0), (np.nan, 1, 1), (0, 0, 1), (1, -np.inf, 1)], np.float32)
    assert Cloud.from_xyz(Header(), xyz).xyz.tolist() == [[1, 2, 3], [0, 0, 1]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"width": 11}, "data is short"),
        ({"width": 1 << 24}, "over the limit"),
        ({"width": (1 << 32) - 1, "height": (1 << 32) - 1}, "over the limit"),
        ({"fields": PLAIN.fields[:2]}, "no field 'z'"),
        ({"point_step": 8}, "lies outside"),
        ({"fields": (Field("x", 0, 9),)}, "unknown datatype"),
        ({"fields": (Field("x", 0, 3),)}, "integers"),
    ],
)
def test_a_malformed_cloud_is_named(change, cause):
    with pytest.raises(CloudError, match=cause):
        replace(PLAIN, **change).float_records()


@given(st.integers(0, 230), st.binary(max_size=6))
def test_damaged_bytes_give_points_or_a_clear_error(at, noise):
    wire = bytes(PLAIN.to_wire())
    for damaged in (wire[:at], wire[:at] + noise + wire[at + len(noise) :]):
        try:
            cloud = Cloud.from_wire(damaged)
            data, step, offsets = cloud.float_records()
        except CloudError:
            continue
        assert not len(cloud) or (len(cloud) - 1) * step + max(offsets) + 4 <= len(data)


@given(layouts(), st.lists(st.integers(0, 99), max_size=9))
def test_rows_can_be_dropped_and_repeated_in_any_layout(case, picks):
    cloud, xyz = case
    rows = np.array(picks, int) % len(xyz)
    np.testing.assert_array_equal(cloud.with_rows(rows).xyz, xyz[rows])
