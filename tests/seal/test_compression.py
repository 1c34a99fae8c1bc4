import struct

import numpy as np
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from pointsec_ros import PointSecError, read_clouds
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.cloud_types import LIVOX_TYPES, decode_cloud
from pointsec_ros.clouds.messages import Header
from pointsec_ros.clouds.records import Record
from pointsec_ros.protection import Protector
from pointsec_ros.seal import topics
from pointsec_ros.seal.compression import expand
from pointsec_ros.seal.compressor import Compressor
from tests.format import specification as spec


def packed(cloud, wire=None, compress=None):
    """Its description and its share of the message, once both readers have given that back."""
    wire = bytes(wire or cloud.to_wire())
    description, body = (compress or Compressor())(cloud, wire)
    assert expand(body, description) == spec.expand(body, description) == wire
    return description, len(body) / len(wire)


def spinning(turns=300, beams=16):
    """As most drivers send a sweep: the beams in turn."""
    rng, slopes = np.random.default_rng(0), np.linspace(-0.3, 0.3, beams)
    bearings = np.linspace(0, 2 * np.pi, turns)[:, None]
    rays = np.stack(np.broadcast_arrays(np.cos(bearings), np.sin(bearings), slopes), 2)
    ranges = rng.uniform(3, 40, beams) + rng.normal(0, 0.02, (turns, beams))
    return (rays * ranges[..., None]).reshape(-1, 3).astype("f4")


@given(st.binary(min_size=70, max_size=300), st.integers(1, 70))
def test_any_bytes_come_back(data, stride):
    cloud = Cloud(Header(), 1, len(data) // stride, (), stride, 0, np.frombuffer(data, "u1"))
    packed(cloud)
    packed(cloud, data)


@settings(max_examples=30)
@given(st.lists(st.floats(width=32), max_size=60), st.integers(0, 3), st.randoms())
def test_a_sweep_becomes_rays_and_any_odd_floats_in_it_survive(odd, tail, random):
    xyz = spinning()
    for value in odd:
        xyz[random.randrange(len(xyz)), random.sample(range(3), random.randint(1, 3))] = value
    xyz.view("u4")[:40] = np.random.default_rng(len(odd)).integers(0, 1 << 32, (40, 3))
    extra = {f"byte_{n}": np.full(len(xyz), n, "u1") for n in range(tail)}
    description, share = packed(Cloud.from_xyz(Header(), xyz, **extra))
    assert description["rays"] == (0, 1, 2)
    assert share < 0.5


def test_missing_returns_cost_little():
    xyz = spinning(2000)
    whole = packed(Cloud.from_xyz(Header(), xyz))[1]
    xyz[np.random.default_rng(0).random(len(xyz)) < 0.3] = np.nan
    assert packed(Cloud.from_xyz(Header(), xyz))[1] < 1.2 * whole


def test_one_compressor_takes_clouds_of_any_layout_in_turn():
    compress, xyz = Compressor(), spinning()
    clouds = [Cloud.from_xyz(Header(), points) for points in (xyz, xyz[:9], xyz.astype("f8"), xyz)]
    found = ["rays" in packed(cloud, compress=compress)[0] for cloud in clouds]
    assert found == [True, False, False, True]


def test_the_points_of_a_livox_message_are_found():
    points = np.zeros(4800, [("time", "u4"), ("xyz", "f4", 3), ("rest", "u1", 4)])
    points["xyz"] = spinning()
    wire = struct.pack("<4s8xI4xQQI", b"\0\1", 1, 0, 0, len(points)) + points.tobytes()[:-1]
    description, _ = packed(decode_cloud(LIVOX_TYPES[0], wire), wire)
    assert description == {"stride": 20, "points": (40, 4799), "rays": (1, 2, 3)}


@settings(max_examples=20)
@given(st.sampled_from([1, 100, 255, 1000]), st.lists(st.floats(width=32), max_size=20))
def test_floats_that_count_steps_shrink_and_odd_ones_among_them_survive(scale, odd):
    steps = np.random.default_rng(0).integers(0, 16, (6_000, 3)).astype("f4") / np.float32(scale)
    steps[1 : 1 + len(odd), 0] = odd
    assert packed(Cloud.from_xyz(Header(), steps))[1] < 0.2


def test_a_frame_of_unknown_or_huge_size_is_refused():
    for frame in (
        zstandard.ZstdCompressor(write_content_size=False).compress(b"x"),
        b"\x28\xb5\x2f\xfd\xe0" + (1 << 40).to_bytes(8, "little"),
    ):
        with pytest.raises(PointSecError, match="over the limit"):
            expand(frame, {"stride": 4})


@pytest.mark.parametrize(("originals", "most"), [(True, 0.6), (False, 0.1)])
def test_bandwidth_on_real_sweeps(shared_data, vehicle, perceiver, originals, most):
    protect, sizes = Protector(vehicle, perceiver, originals=originals), []
    for record in map(Record.of, read_clouds(shared_data / "lidar/sweeps/kitti_bin")):
        published = protect(record)
        assert topics.LATENT in published
        sizes.append(sum(map(len, published.values())) / len(record.wire))
    assert sum(sizes) / len(sizes) <= most
