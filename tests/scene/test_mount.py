import re

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from pointsec_ros import Perceiver, PointSecError
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import Header
from pointsec_ros.clouds.records import Record
from pointsec_ros.clouds.sources import read_clouds
from pointsec_ros.protection import Protector
from pointsec_ros.scene.mount import SAMPLE, Mount
from pointsec_ros.seal import topics
from pointsec_ros.seal.restoration import Restoration

OPTICAL = np.array([(0, -1, 0), (0, 0, -1), (1, 0, 0)])
MAP = np.array([690_000.0, 5_330_000, 520])


def turned(xyz, axes, degrees):
    return Rotation.from_euler(axes, degrees, degrees=True).apply(xyz).astype(np.float32)


def point_labels(scene):
    return np.array([*scene.labels, "other"])[scene.point_object]


@pytest.fixture(scope="module")
def street(sweeps):
    return sweeps[0].xyz


@pytest.fixture(scope="module")
def agrees(street, perceiver):
    plain, *again = (point_labels(perceiver(street)) for _ in range(10))
    users = (plain != "other") & (plain == again).all(0)  # not those that the noise decides
    assert users.sum() > 500
    return lambda scene: np.mean(point_labels(scene)[users] == plain[users]) > 0.9


@pytest.mark.parametrize(
    "change",
    [
        lambda xyz: turned(xyz, "y", 4),
        lambda xyz: turned(xyz, "y", 15),
        lambda xyz: turned(xyz, "xy", (-20, 22)),
        lambda xyz: xyz + np.float32([1.5, 0, 1.8]),
        lambda xyz: Cloud.from_xyz(
            Header(1, "camera_depth_optical_frame"), xyz @ OPTICAL.T.astype("f4")
        ),
    ],
)
def test_frames_that_need_no_parameter(change, street, perceiver, agrees):
    assert agrees(perceiver(change(street)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda xyz: turned(xyz, "x", 180), "upside down: set up to -z"),
        (lambda xyz: xyz @ OPTICAL.T, "optical frame: set up to -y"),
        (lambda xyz: turned(xyz, "y", 55), "steeply tilted: set up to 0.8"),
        (lambda xyz: turned(xyz, "x", 160), "set up to"),
        (lambda xyz: xyz + np.float32([120, -40, 3]), "odom frame: set origin to middle"),
        (lambda xyz: xyz + MAP, "map or odom frame: set origin to middle"),
    ],
)
def test_the_message_names_the_parameter_that_fixes_it(change, cause, street, perceiver, agrees):
    with pytest.raises(PointSecError, match=cause) as caught:
        perceiver(change(street))
    name, value = re.search(r"set (\w+) to (\S+),", str(caught.value)).groups()
    assert agrees(Perceiver(device="cpu", **{name: value})(change(street)))


def test_float32_cannot_hold_map_coordinates(street):
    with pytest.raises(PointSecError, match=r"float32 rounds to 0\.5 m"):
        Perceiver(device="cpu", origin="middle")((street + MAP).astype(np.float32))


def test_results_come_back_in_the_clouds_own_frame(street, vehicle, reader):
    xyz = street @ OPTICAL.T + MAP
    perceive = Perceiver(device="cpu", up="-y", origin="middle")
    cloud = Cloud.from_xyz(Header(), xyz)
    sealed = Protector(vehicle, perceive)(Record.of(cloud))[topics.PROTECTED]
    restored = Restoration(reader, sealed).objects(torch.device("cpu")).coordinates(np.float64)
    for points in (restored[::40], np.vstack(perceive(cloud).objects)[::40]):
        assert np.median(np.linalg.norm(points[:, None] - xyz, axis=2).min(1)) < 0.1
    shifts = np.linalg.norm(perceive.purify(cloud).coordinates(np.float64) - xyz, axis=1)
    assert 0 < shifts.max() < 1


def test_a_wrong_frame_is_sealed_whole_and_discloses_nothing(
    street, vehicle, reader, perceiver, caplog
):
    record = Record.of(Cloud.from_xyz(Header(), turned(street, "x", 180)))
    published = Protector(vehicle, perceiver)(record)
    assert list(published) == [topics.PROTECTED]
    assert Restoration(reader, published[topics.PROTECTED]).original().wire == record.wire
    assert "upside down" in caplog.text


@pytest.mark.parametrize(
    "options", [{"up": "w"}, {"up": "0,0,0"}, {"origin": "1,2"}, {"origin": "nan,0,0"}]
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises(PointSecError, match=f"{next(iter(options))} must be"):
        Mount(**options)


def test_real_sweeps_pass_upright_and_are_caught_otherwise(shared_data):
    files = sorted((shared_data / "lidar/sweeps").glob("*/*.npz"))
    caught = 0
    for path in files:
        sample = next(read_clouds(path)).some_points(SAMPLE)
        Mount().frame(sample)
        for wrong in (turned(sample, "x", 180), sample @ OPTICAL.T):
            try:
                Mount().frame(wrong)
            except PointSecError:
                caught += 1
    assert caught >= 0.95 * 2 * len(files)
