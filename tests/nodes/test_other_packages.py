"""What the nodes do with message packages that the pip wheels of ROS do not have."""

from dataclasses import replace

import pytest
import torch
from geometry_msgs.msg import TransformStamped
from rclpy.serialization import deserialize_message, serialize_message

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import Header
from pointsec_ros.clouds.records import POINTS, Record
from pointsec_ros.nodes import annotations
from pointsec_ros.nodes.dds.session import LATCHED
from pointsec_ros.protection import Protector
from pointsec_ros.seal import topics
from pointsec_ros.seal.restoration import Restoration
from tests.nodes.conftest import WAIT


def test_livox_clouds_are_sealed_classified_and_restored(bench, keys, sweeps):
    livox = pytest.importorskip("livox_ros_driver2.msg")
    decrypt = bench.start("decrypt_node", "", keys=keys / "reader", max_age=600)
    bench.start("protect_node", keys=keys / "vehicle")
    decrypt.wait_for("ready")
    classes, restored = bench.hear(topics.CLASSES), bench.hear(topics.RESTORED)
    driver = bench.publisher(replace(POINTS, type="livox_ros_driver2/msg/CustomMsg"))
    points = [livox.CustomPoint(x=x, y=y, z=z) for x, y, z in sweeps[0].xyz.tolist()]
    driver.publish(livox.CustomMsg(points=points, point_num=len(points)))
    assert "vehicle" in classes.get(timeout=WAIT).labels
    cloud = Cloud.from_wire(serialize_message(restored.get(timeout=WAIT)))
    assert (cloud.xyz == sweeps[0].xyz).all()


@pytest.mark.parametrize(
    ("name", "output"), [("protect_node", topics.CLASSES), ("purify_node", topics.PURIFIED)]
)
def test_the_mount_comes_from_tf_static(name, output, bench, keys, sweeps):
    """Without the transform, an inverted sweep gets no answer."""
    tf2 = pytest.importorskip("tf2_msgs.msg")
    mount = TransformStamped(child_frame_id="hanging")
    mount.header.frame_id, turn = "base_link", mount.transform.rotation
    turn.x, turn.w = 1.0, 0.0
    bench.node.create_publisher(tf2.TFMessage, "/tf_static", LATCHED).publish(
        tf2.TFMessage(transforms=[mount])
    )
    bench.start(name, keys=keys / "vehicle")
    answers, driver = bench.hear(output), bench.publisher(POINTS)
    upside_down = Cloud.from_xyz(Header(1, "hanging"), sweeps[0].xyz * (1, -1, -1))
    driver.publish(bytes(upside_down.to_wire()))
    assert answers.get(timeout=WAIT).header.frame_id == "hanging"


def test_detections_carry_tracks_scores_and_velocities(vehicle, reader, perceiver, sweeps):
    vision = pytest.importorskip("vision_msgs.msg")
    protect, seen = Protector(vehicle, perceiver), []
    for cloud in sweeps:
        message = Restoration(reader, protect(Record.of(cloud))[topics.PROTECTED])
        made = annotations.annotate(
            [topics.DETECTIONS], message, message.objects(torch.device("cpu"))
        )
        seen.append(deserialize_message(made[topics.DETECTIONS], vision.Detection3DArray))
    assert {d.id for d in seen[0].detections} & {d.id for d in seen[-1].detections} - {""}
    found, velocity, *_ = seen[-1].detections[0].results
    assert found.hypothesis.class_id in perceiver.model.classes
    assert 0 < found.hypothesis.score <= 1
    assert velocity.hypothesis.class_id == "velocity"
