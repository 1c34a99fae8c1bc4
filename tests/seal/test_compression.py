import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from pointsec_ros import PointSecError, read_clouds
from pointsec_ros.clouds.records import Record
from pointsec_ros.protection import Protector
from pointsec_ros.seal import topics
from pointsec_ros.seal.compression import compress, expand


@given(st.binary(max_size=300), st.integers(1, 70))
def test_round_trip(wire, stride):
    assert expand(compress(wire, stride), stride) == wire


@given(st.sampled_from([1, 100, 255, 1000]), st.binary(max_size=60), st.lists(st.floats(width=32)))
def test_floats_that_count_steps_shrink_and_odd_ones_among_them_survive(scale, header, odd):
    rng = np.random.default_rng(0)
    steps = rng.integers(0, 16, (6_000, 2)).astype("f4") / np.float32(scale)
    steps[1 : 1 + len(odd[:20]), 0] = odd[:20]
    wire = header.ljust(64) + steps.tobytes() + b"\1"
    packed = compress(wire, 8)
    assert expand(packed, 8) == wire
    assert len(packed) < 0.2 * len(wire)


def test_a_frame_of_unknown_or_huge_size_is_refused():
    for packed in (
        zstandard.ZstdCompressor(write_content_size=False).compress(b"x"),
        b"\x28\xb5\x2f\xfd\xe0" + (1 << 40).to_bytes(8, "little"),
    ):
        with pytest.raises(PointSecError, match="over the limit"):
            expand(packed, 4)


@pytest.mark.parametrize(("originals", "most"), [(True, 0.65), (False, 0.1)])
def test_bandwidth_on_real_sweeps(shared_data, vehicle, perceiver, originals, most):
    protect, sizes = Protector(vehicle, perceiver, originals=originals), []
    for record in map(Record.of, read_clouds(shared_data / "lidar/sweeps/kitti_bin")):
        published = protect(record)
        assert topics.LATENT in published
        sizes.append(sum(map(len, published.values())) / len(record.wire))
    assert sum(sizes) / len(sizes) <= most
