"""The same street in each driver's layout gives the same objects, and comes back the same."""

import json
from dataclasses import replace

import numpy as np
import pytest

from pointsec_ros import Perceiver
from pointsec_ros.clouds.cloud import Cloud, Field
from pointsec_ros.clouds.messages import Header
from pointsec_ros.clouds.records import Record
from pointsec_ros.protection import Protector
from pointsec_ros.scene import clusters
from pointsec_ros.scene.warm_up import warm_up_sweep
from pointsec_ros.seal import topics
from pointsec_ros.seal.restoration import Restoration

XYZ = (Field("x", 0, 7), Field("y", 4, 7), Field("z", 8, 7))
AWKWARD = (
    Field("t", 0, 8),
    Field("z", 21, 7),
    Field("_", 8, 2, 3),
    Field("x", 11, 7, 0),
    Field("_", 15, 2, 2),
    Field("y", 17, 7),
    Field("normal", 25, 3, 3),
)
DOUBLES = (Field("intensity", 0, 2), Field("x", 1, 8), Field("y", 9, 8), Field("z", 17, 8))


def laid_out(xyz, fields=XYZ, step=12, height=1, gap=0, big=False, row_step=None):
    width = len(xyz) // height
    row = width * step + gap
    data = np.random.default_rng(0).integers(256, size=height * row, dtype=np.uint8)
    cloud = Cloud(Header(7, "lidar"), height, width, tuple(fields), step, row, data, big, True)
    cloud = cloud.with_moved(np.arange(len(xyz)), xyz)
    return cloud if row_step is None else replace(cloud, row_step=row_step)


@pytest.fixture(scope="module")
def street(tampered_street):
    return tampered_street[: len(tampered_street) // 32 * 32]


@pytest.fixture(scope="module")
def protect(vehicle):
    return Protector(vehicle, Perceiver(device="cpu"))


def check(cloud, plain, protect, reader):
    scene = Perceiver(device="cpu", seed=0)(cloud)
    assert scene.labels == plain.labels
    for ours, theirs in zip(scene.objects, plain.objects, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    record = Record.of(cloud)
    assert Restoration(reader, protect(record)[topics.PROTECTED]).original().wire == record.wire
    purified, rows = protect.perceiver.purify(cloud), np.flatnonzero(scene.point_object >= 0)
    assert not len(rows) or not np.array_equal(purified.data, cloud.data)
    assert purified.with_moved(rows, cloud.coordinates()[rows]).to_wire() == record.wire


@pytest.fixture(scope="module")
def plain(street):
    scene = Perceiver(device="cpu", seed=0)(street)
    assert len(scene.labels) > 10
    return scene


@pytest.mark.parametrize(
    "layout",
    [
        {"fields": AWKWARD, "step": 33},
        {"fields": DOUBLES, "step": 27, "big": True},
        {"height": 32, "gap": 13, "step": 16},
        {"height": 32, "row_step": 0},
        {"height": 32, "row_step": 1 << 31},
    ],
)
def test_layout(layout, street, plain, protect, reader):
    check(laid_out(street, **layout), plain, protect, reader)


def test_real_drivers(shared_data, street, plain, protect, reader):
    layouts = json.loads((shared_data / "recordings/layouts.json").read_text())["layouts"]
    assert len(layouts) > 10
    for layout in layouts:
        fields = [Field(*field.values()) for field in layout["fields"]]
        if "x" not in (field.name for field in fields):
            cloud = replace(laid_out(street, step=layout["point_step"]), fields=tuple(fields))
            complaints = []
            assert list(protect(Record.of(cloud), complaints.append)) == [topics.PROTECTED]
            assert "no field 'x'" in str(complaints[0])
            continue
        check(
            laid_out(street, fields, layout["point_step"], 32 if layout["organised"] else 1),
            plain,
            protect,
            reader,
        )


@pytest.mark.parametrize("missing", [np.nan, np.inf, 0])
def test_missing_returns(missing, street, plain, protect, reader):
    xyz = np.full((len(street), 2, 3), missing, np.float32)
    xyz[:, 0] = street
    check(laid_out(xyz.reshape(-1, 3)), plain, protect, reader)


def test_dual_returns(street, plain):
    scene = Perceiver(device="cpu", seed=0)(street.repeat(2, 0))
    np.testing.assert_array_equal(scene.point_object[::2], plain.point_object)
    assert scene.labels == plain.labels


LINE = np.linspace(1, 20, 50_000)[:, None] * (1, 0.5, 0.1)


@pytest.mark.parametrize(
    ("change", "most"),
    [
        (lambda xyz, ground: xyz[:0], 0),
        (lambda xyz, ground: xyz[:1], 0),
        (lambda xyz, ground: xyz[ground], 2),
        (lambda xyz, ground: xyz[~ground], 200),
        (lambda xyz, ground: xyz[np.abs(xyz[:, 1]) < 0.4 * xyz[:, 0]], 200),
        (lambda xyz, ground: xyz * 0 + 3, 0),
        (lambda xyz, ground: LINE, 9),
        (lambda xyz, ground: np.vstack([xyz, [(1e30, -3e38, 1e20)]]), 200),
    ],
)
def test_odd_scenes_are_sealed_whole(change, most, street, plain, protect, reader):
    record = Record.of(laid_out(change(street, plain.is_ground)))
    published = protect(record)
    assert Cloud.from_wire(published[topics.LATENT]).height <= most
    assert Restoration(reader, published[topics.PROTECTED]).original().wire == record.wire


def test_no_fields_at_all(protect, reader):
    record = Record.of(Cloud(Header(), 0, 0, (), 0, 0, np.empty(0, np.uint8)))
    assert Restoration(reader, protect(record)[topics.PROTECTED]).original().wire == record.wire
    assert protect.perceiver.purify(Cloud.from_wire(record.wire)).to_wire() == record.wire


def test_more_objects_than_the_limit_are_still_sealed_whole(protect, reader, monkeypatch, caplog):
    monkeypatch.setattr(clusters, "MAX_OBJECTS", 30)
    published = protect(record := Record.of(warm_up_sweep()))
    assert Cloud.from_wire(published[topics.LATENT]).height == 30
    assert Restoration(reader, published[topics.PROTECTED]).original().wire == record.wire
    assert "over the limit of 30 objects" in caplog.text
