"""The consumer of the latent cloud. tests/nodes runs the other one beside a live node."""

import runpy
from pathlib import Path

import pytest

from pointsec_ros.clouds.messages import CLASSES, deserialise
from pointsec_ros.seal import topics


def test_sensor_msgs_py_reads_the_classes_from_the_latent_cloud(publication):
    pytest.importorskip("sensor_msgs_py", reason="it comes with ROS 2, and has no wheel")
    from rclpy.serialization import deserialize_message

    example = runpy.run_path(str(Path(__file__).parents[1] / "examples/read_latent.py"))
    cloud = deserialize_message(bytes(publication[topics.LATENT]), example["PointCloud2"])
    labels = deserialise(CLASSES, publication[topics.CLASSES]).labels
    assert len({*labels}) > 2
    assert example["labels_of"](cloud) == labels
