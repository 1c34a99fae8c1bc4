import re
from itertools import islice

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from pointsec_ros import Perceiver, PointSecError
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import TYPES, Header
from pointsec_ros.clouds.records import Record
from pointsec_ros.offline.datasets.sweeps import read_sweeps
from pointsec_ros.offline.evaluation.rough_roads import SHAPES
from pointsec_ros.offline.simulator.layout import Street, Thing
from pointsec_ros.offline.simulator.scanner import Sensor, scan
from pointsec_ros.offline.simulator.solids import box
from pointsec_ros.protection import Protector
from pointsec_ros.scene import static_transforms
from pointsec_ros.scene.mount import SAMPLE, Mount
from pointsec_ros.scene.static_transforms import TF_MESSAGE, StaticTransforms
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
        (lambda xyz: xyz + np.float32([0, 50, 0]), "odom frame: set origin to middle"),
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


def test_results_come_back_in_the_clouds_own_frame(tampered_street, vehicle, reader):
    xyz = tampered_street @ OPTICAL.T + MAP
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


def some(xyz):
    return Cloud.from_xyz(Header(), np.float32(xyz)).some_points(SAMPLE)


def complaint(xyz, caplog):
    """What a new mount refuses the cloud with or warns of, if anything."""
    caplog.clear()
    try:
        Mount().frame(some(xyz))
    except PointSecError as error:
        return str(error)
    return caplog.text


def narrow(xyz, degrees=30):
    return xyz[np.abs(np.arctan2(xyz[:, 1], xyz[:, 0])) < np.radians(degrees)]


def bent(xyz, shape):
    return xyz + np.outer(SHAPES[shape](xyz[:, 0], xyz[:, 1]), (0, 0, 1))


def seen_by_mid360(height, *solids):
    """It looks from 7° below the horizon to 52° above it."""
    sensor = Sensor(40, 500, -7, 52, height, scattered=True)
    return scan(Street(np.inf, [Thing(3, list(solids))]), sensor, np.random.default_rng(0)).xyz


def room(length, width, height):
    walls = [box((s * length / 2, 0, height / 2), (0.2, width, height)) for s in (-1, 1)]
    walls += [box((0, s * width / 2, height / 2), (length, 0.2, height)) for s in (-1, 1)]
    return [*walls, box((0, 0, height), (length, width, 0.2))]


HOUSES = [box((0, side, 6), (80, 2, 12)) for side in (-4, 5)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("view", [180, 30, 8])
def test_no_shape_of_road_has_an_upright_sweep_refused(shape, view, street):
    frame = Mount().frame(some(narrow(bent(street, shape), view)))
    assert frame is None or frame.rotation[2, 2] > 0.9


@pytest.mark.parametrize("height", [0.3, 0.6, 1.2, 2.4])
@pytest.mark.parametrize(
    "place",
    [room(30, 20, 2.6), room(36, 30, 7), room(7, 6, 2.5), room(60, 3, 3), HOUSES, HOUSES[:1]],
    ids=["garage", "hall", "room", "corridor", "houses", "house"],
)
def test_a_sensor_that_looks_up_is_taken_as_it_is(height, place):
    assert Mount().frame(some(seen_by_mid360(height, *place))) is None


@pytest.mark.parametrize("ceiling", [2.6, 8])
def test_a_sensor_that_hangs_in_a_hall_is_not_passed_in_silence(ceiling, caplog):
    """It sees a floor 2 m away just as an upright one sees a ceiling."""
    hanging = seen_by_mid360(ceiling - 2, *room(30, 20, ceiling))
    assert re.search("(upside down|inverted)", said := complaint(hanging, caplog))
    assert "set up to -z" in said


def test_a_doubt_is_voiced_once_and_settled_by_the_parameter(caplog):
    sample, mount = some(seen_by_mid360(0.6, *room(30, 20, 2.6))), Mount()
    for each in (mount, mount, Mount(up="z")):
        assert each.frame(sample) is None
    assert len(caplog.records) == 1


@pytest.mark.parametrize("shape", SHAPES)
def test_an_inverted_sweep_is_named_on_any_road(shape, street, caplog):
    assert "upside down" in complaint(turned(bent(street, shape), "x", 180), caplog)


@pytest.mark.parametrize(("factor", "unit"), [(100, "centimetres"), (1000, "millimetres")])
def test_a_wrong_unit_is_named(factor, unit, street, caplog):
    for xyz in (street, narrow(street), seen_by_mid360(0.6, *room(16, 12, 2.6))):
        with pytest.raises(PointSecError, match=f"seems to be in {unit} .* by {factor} "):
            Mount(up="z").frame(some(xyz * factor))
    Mount(origin="middle").frame(some(street * factor))
    assert unit in caplog.text


def test_a_long_narrow_view_is_not_taken_for_a_map(street):
    far = narrow(street, 10)
    assert Mount().frame(some(far[far[:, 0] > 22])) is None


def static(*transforms):
    """Each is a parent, a child, and the child's roll, pitch and yaw in degrees."""

    def made(name, *fields):
        return TYPES.types[name.replace("/", "/msg/")](*fields)

    def stamped(parent, child, angles):
        turn = made("geometry_msgs/Quaternion", *Rotation.from_euler("xyz", angles, True).as_quat())
        pose = made("geometry_msgs/Transform", made("geometry_msgs/Vector3", 1, 0, 2), turn)
        header = made("std_msgs/Header", made("builtin_interfaces/Time", 0, 0), parent)
        return made("geometry_msgs/TransformStamped", header, child, pose)

    message = TYPES.types[TF_MESSAGE]([stamped(*each) for each in transforms])
    return TYPES.serialize_cdr(message, TF_MESSAGE)


@pytest.mark.parametrize(
    "messages",
    [
        [[("base_link", "lidar", (180, -60, 0))]],
        [[("mast", "/lidar", (180, 0, 0))], [("/car/base_link", "mast", (0, -60, 0))]],
        [[("lidar", "base_footprint", (180, -60, 0))]],
        [[("rig", "lidar", (180, -60, 0))]],
        [[("base_link", "lidar", (0, 0, 0))], [("base_link", "lidar", (180, -60, 0))]],
    ],
    ids=["direct", "chain", "reversed", "no body", "replaced"],
)
def test_the_mount_is_taken_from_tf(messages, street):
    into_body, mount = Rotation.from_euler("xyz", (180, -60, 0), True), Mount()
    sample = some(into_body.inv().apply(street))
    with pytest.raises(PointSecError, match="set up to"):
        mount.frame(sample, "lidar")
    for transforms in messages:
        mount.transforms.add(static(*transforms))
    up = mount.frame(sample, "lidar").rotation[2]
    np.testing.assert_allclose(up, into_body.as_matrix()[2], atol=1e-6)


def test_tf_gives_way_to_the_parameter_and_to_plain_evidence(street):
    wrong, told = Mount(), Mount(up="z")
    for mount in (wrong, told):
        mount.transforms.add(static(("base_link", "lidar", (180, 0, 0))))
    assert told.frame(some(street), "lidar") is None
    with pytest.raises(PointSecError, match=r"upright, though TF .* set up to z"):
        wrong.frame(some(street), "lidar")


def test_a_tilt_that_tf_leaves_out_is_still_levelled(street):
    mount = Mount()
    mount.transforms.add(static(("base_link", "lidar", (0, 0, 0))))
    frame = mount.frame(some(turned(street, "y", 15)), "lidar")
    assert np.degrees(np.arccos(frame.rotation[2, 2])) == pytest.approx(15, abs=1)


def test_broken_transforms_tell_nothing(monkeypatch):
    transforms = StaticTransforms()
    transforms.add(static(("a", "b", (90, 0, 0)), ("b", "a", (0, 0, 0))))
    transforms.add(bytes(static(("base_link", "c", (0, 0, 0))))[:-8] + np.float64("nan").tobytes())
    assert [transforms.up(name) for name in ("a", "c", "unknown")] == [None] * 3
    with pytest.raises(PointSecError, match="cut short"):
        transforms.add(bytes(static(("base_link", "d", (0, 0, 0))))[:-9])
    monkeypatch.setattr(static_transforms, "MAX_FRAMES", 3)
    with pytest.raises(PointSecError, match="more than 3 frames"):
        transforms.add(static(("a", "e", (0, 0, 0)), ("a", "f", (0, 0, 0))))


def test_real_sweeps_pass_upright_on_any_road_and_are_named_inverted(shared_data, caplog):
    for sweep in islice(read_sweeps(shared_data / "lidar", "train"), 0, None, 4):
        sample = some(sweep.xyz)
        for shape in SHAPES:
            Mount().frame(some(bent(sample, shape)))
        assert not complaint(sample, caplog)
        assert re.search("upside down|inverted", complaint(turned(sample, "x", 180), caplog))
