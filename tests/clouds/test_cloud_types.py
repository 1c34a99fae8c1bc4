"""The messages are made by rosbags, so that our decoders meet another's encoder."""

from contextlib import suppress

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.cloud_types import decode_cloud
from pointsec_ros.clouds.messages import Header
from pointsec_ros.errors import CloudError

LIVOX, OLD = "livox_ros_driver2/msg/CustomMsg", "sensor_msgs/msg/PointCloud"
COMPRESSED = "point_cloud_interfaces/msg/CompressedPointCloud2"
STORE = get_typestore(Stores.ROS2_JAZZY)
for name, fields in {
    "livox_ros_driver2/msg/CustomPoint": "uint32 offset_time;float32 x;float32 y;float32 z;"
    "uint8 reflectivity;uint8 tag;uint8 line",
    LIVOX: "std_msgs/Header header;uint64 timebase;uint32 point_num;uint8 lidar_id;uint8[3] rsvd;"
    "CustomPoint[] points",
    COMPRESSED: "std_msgs/Header header;uint32 height;uint32 width;sensor_msgs/PointField[] fields;"
    "bool is_bigendian;uint32 point_step;uint32 row_step;uint8[] compressed_data;bool is_dense;"
    "string format",
}.items():
    STORE.register(get_types_from_msg(fields.replace(";", "\n"), name))
XYZ = np.random.default_rng(0).uniform(1, 50, (9, 3)).astype(np.float32)
KINDS = st.sampled_from([LIVOX, OLD, COMPRESSED])


def encode(kind, xyz, frame="lidar", little_endian=True, transport="zstd"):
    make, levels = STORE.types, np.arange(len(xyz), dtype=np.float32)
    header = make["std_msgs/msg/Header"](make["builtin_interfaces/msg/Time"](7, 5), frame)
    if kind == LIVOX:
        point = make["livox_ros_driver2/msg/CustomPoint"]
        points = [point(n, *row, n, 0, 1) for n, row in enumerate(xyz)]
        body = 7 * 10**9, len(xyz), 0, np.zeros(3, np.uint8), points
    elif kind == OLD:
        channel = make["sensor_msgs/msg/ChannelFloat32"]
        channels = [channel("unused", levels[:0]), channel("intensity", levels)]
        body = [make["geometry_msgs/msg/Point32"](*row) for row in xyz], channels
    else:
        cloud = Cloud.from_xyz(Header(), xyz, intensity=levels)
        fields = [make["sensor_msgs/msg/PointField"](*field) for field in cloud.fields]
        packed = np.frombuffer(zstandard.compress(cloud.data.tobytes()), np.uint8)
        body = 1, len(xyz), fields, False, 16, cloud.row_step, packed, True, transport
    return bytes(STORE.serialize_cdr(make[kind](header, *body), kind, little_endian=little_endian))


@given(KINDS, st.integers(0, 9), st.text("abé/", max_size=9), st.booleans(), st.integers(0, 3))
def test_each_type_gives_its_points(kind, count, frame, little_endian, padding):
    cloud = decode_cloud(kind, encode(kind, XYZ[:count], frame, little_endian) + bytes(padding))
    assert cloud.header == Header(7 * 10**9 + 5, frame)
    np.testing.assert_array_equal(cloud.xyz, XYZ[:count])
    np.testing.assert_array_equal(cloud.intensities(), np.arange(count))


@given(KINDS, st.data())
def test_a_cut_message_is_refused_and_an_altered_one_does_no_harm(kind, data):
    wire = bytearray(encode(kind, XYZ))
    place = data.draw(st.integers(0, len(wire) - 1))
    with pytest.raises(CloudError):
        decode_cloud(kind, bytes(wire[:place]))
    wire[place] ^= data.draw(st.integers(1, 255))
    with suppress(CloudError):
        assert len(decode_cloud(kind, bytes(wire)).xyz) <= len(XYZ)


def test_another_transport_is_named():
    with pytest.raises(CloudError, match="'draco': republish it as zstd"):
        decode_cloud(COMPRESSED, encode(COMPRESSED, XYZ, transport="draco"))
