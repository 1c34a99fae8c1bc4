from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from pointsec_ros import ClassesChecker, Perceiver, PointSecError
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import CLASSES, POINT_CLOUD, TOTALS, Header, deserialise
from pointsec_ros.clouds.records import Record
from pointsec_ros.latent.mask import from_gaussian
from pointsec_ros.latent.mixture import component_means
from pointsec_ros.latent.public import LatentReader
from pointsec_ros.protection import Protector, Sweep
from pointsec_ros.seal import topics
from pointsec_ros.seal.restoration import Restoration


def test_the_keyless_reader_gets_the_vehicles_classes(publication, sweeps):
    latent = Cloud.from_wire(publication[topics.LATENT])
    classes = deserialise(CLASSES, publication[topics.CLASSES])
    assert LatentReader()(latent).labels == classes.labels
    assert {"vehicle", "other"} <= set(classes.labels)
    assert latent.header == Header.of(classes) == sweeps[0].header
    assert len(classes.cell_x) == len(classes.cell_y) == 0


def test_the_latent_cloud_is_the_sealed_symbols_in_another_order(publication, reader):
    sealed = Restoration(reader, publication[topics.PROTECTED]).sealed_objects()[0]["symbols"]
    sealed = sealed[:, :8]
    points = Cloud.from_wire(publication[topics.LATENT]).xyz.reshape(sealed.shape)
    means = component_means(4)[np.linalg.norm(points[:, :1] - component_means(4), axis=2).argmin(1)]
    public = [row.tobytes() for row in from_gaussian(points - means[:, None])]
    assert public != [row.tobytes() for row in sealed]
    assert sorted(public) == sorted(row.tobytes() for row in sealed)


def test_no_point_is_in_any_public_message(publication, sweeps):
    public = b"".join(publication.values())
    assert not any(point.tobytes()[:8] in public for point in sweeps[0].xyz[::200])


def test_disclose_none_and_position(vehicle, sweeps):
    record = Record.of(sweeps[0])
    protect, twin = (
        Protector(vehicle, Perceiver(device="cpu", seed=0), d) for d in ("position", "none")
    )
    classes = deserialise(CLASSES, protect(record)[topics.CLASSES])
    scene = twin.perceiver(sweeps[0].xyz)
    centres = [np.resize(points, (128, 3)).mean(0) for points in scene.objects]
    cells = [
        (label, x // 2, y // 2) for label, (x, y, _) in zip(scene.labels, centres, strict=True)
    ]
    assert Counter(zip(classes.labels, classes.cell_x, classes.cell_y, strict=True)) == Counter(
        cells
    )
    assert list(twin(record)) == [topics.PROTECTED]
    with pytest.raises(PointSecError, match="disclose must be"):
        Protector(vehicle, twin.perceiver, "all")


def test_with_no_room_to_pad_no_length_tells_how_many_objects_are_undisclosed(
    vehicle, reader, perceiver, sweeps
):
    sweep, found = Sweep.read(Record.of(sweeps[0]), print), perceiver.encode(sweeps[0])

    def lengths(count):
        protect = Protector(vehicle, perceiver, "none")
        rows = {name: value[:count] for name, value in vars(found).items() if name != "frame"}
        for room in (300_000, 300_000, 420_000):
            locked = protect.lock(sweep, room)
            published = protect.publish(sweep, locked, replace(found, **rows), room=room)
            boxes = Restoration(reader, published[topics.PROTECTED]).envelope.boxes
            yield [len(box.ciphertext) for box in boxes]

    assert list(lengths(32)) == list(lengths(40))


def test_an_emptied_street_has_the_same_length_and_still_opens(
    vehicle, reader, perceiver, sweeps, caplog
):
    protect = Protector(vehicle, perceiver)
    empty = Cloud(sweeps[0].header, 0, 0, (), 0, 0, np.empty(0, np.uint8))
    busy, quiet = (protect(Record.of(cloud)) for cloud in (sweeps[0], empty))
    assert "the cloud is empty" in caplog.text
    assert len(busy[topics.PROTECTED]) == len(quiet[topics.PROTECTED])
    message = Restoration(reader, quiet[topics.PROTECTED])
    assert message.original().wire == empty.to_wire()
    assert len(message.objects(torch.device("cpu"))) == 0
    assert LatentReader()(Cloud.from_wire(quiet[topics.LATENT])).labels == []


def test_anyone_can_check_the_classes(publication, keys, other_keys):
    classes = deserialise(CLASSES, publication[topics.CLASSES])
    latent = Cloud.from_wire(publication[topics.LATENT])
    check = ClassesChecker(keys / "vehicle/vehicle.pub")
    assert check(classes, latent).sequence == 0
    stamp = classes.header.stamp
    respelt = replace(stamp, sec=stamp.sec - 1, nanosec=stamp.nanosec + 10**9)
    forgeries = [
        replace(classes, labels=["cyclist"] * len(classes.labels)),
        replace(classes, labels=classes.labels[1:]),
        replace(classes, cell_x=np.array([1], np.int32)),
        replace(classes, header=replace(classes.header, frame_id="other")),
        replace(classes, header=replace(classes.header, stamp=respelt)),
        replace(classes, proof=classes.proof[:0]),
    ]
    for forged in forgeries:
        with pytest.raises(PointSecError):
            check(forged)
    with pytest.raises(PointSecError, match="not the one"):
        check(classes, replace(latent, data=latent.data[::-1].copy()))
    x, y, z, legend = latent.fields
    for change in (
        {"fields": (x, y._replace(offset=z.offset), z._replace(offset=y.offset), legend)},
        {"height": latent.width, "width": latent.height},
        {"is_bigendian": True},
        {"header": Header(1, "elsewhere")},
    ):
        with pytest.raises(PointSecError, match="not the one"):
            check(classes, replace(latent, **change))
    assert check(classes, deserialise(POINT_CLOUD, publication[topics.LATENT]))
    with pytest.raises(PointSecError, match="not signed for the stream"):
        ClassesChecker(keys / "vehicle/vehicle.pub", "/rear/pointsec/protected")(classes)
    with pytest.raises(PointSecError, match="unknown signer"):
        ClassesChecker(other_keys / "reader/vehicles")(classes)


def test_a_foreign_or_altered_latent_cloud_is_not_classified(publication, sweeps):
    latent = Cloud.from_wire(publication[topics.LATENT])
    with pytest.raises(PointSecError, match="altered"):
        LatentReader()(latent.with_moved(np.array([3]), np.full((1, 3), 50)))
    with pytest.raises(PointSecError, match="unknown model"):
        LatentReader()(
            Cloud.from_xyz(Header(), latent.xyz, legend=np.zeros(len(latent), np.uint32))
        )
    with pytest.raises(PointSecError, match="no field 'legend'"):
        LatentReader()(sweeps[0])


def test_totals_are_signed_and_tracks_stay_sealed(vehicle, reader, keys, perceiver, sweeps):
    protect = Protector(vehicle, perceiver)
    *_, before, last = (protect(Record.of(cloud)) for cloud in sweeps)
    totals = deserialise(TOTALS, last[topics.TOTALS])
    assert totals.labels == ["vehicle", "pedestrian", "cyclist"]
    assert totals.counts[0] > 0
    check, message = ClassesChecker(keys / "vehicle/vehicle.pub"), last[topics.PROTECTED]
    assert check.totals(totals) == Restoration(reader, message).origin
    for forged in (
        replace(totals, counts=totals.counts + 1),
        replace(totals, labels=totals.labels[::-1]),
        replace(totals, proof=deserialise(CLASSES, last[topics.CLASSES]).proof),
    ):
        with pytest.raises(PointSecError):
            check.totals(forged)
    earlier, later = (
        Restoration(reader, p[topics.PROTECTED]).sealed_objects()[0] for p in (before, last)
    )
    assert set(earlier["tracks"]) & set(later["tracks"])
    assert later["velocities"].shape == (len(later["scores"]), 3)


@pytest.mark.parametrize("frame", ["utm", "optical"])
def test_cells_are_level_and_relative_to_the_sensor(frame, vehicle, sweeps):
    def cells(xyz, frame_id="lidar", **mount):
        protect = Protector(vehicle, Perceiver(device="cpu", seed=0, **mount), "position")
        published = protect(Record.of(Cloud.from_xyz(Header(0, frame_id), xyz)))
        classes = deserialise(CLASSES, published[topics.CLASSES])
        return np.sort(np.hypot(classes.cell_x + 0.5, classes.cell_y + 0.5))

    x, y, z = (xyz := sweeps[0].xyz).T
    if frame == "utm":
        found = cells(xyz + np.array([456e3, 5428e3, 115]), origin="456e3,5428e3,115")
    else:
        found = cells(np.stack([-y, -z, x], 1), "lidar_optical")
    quartiles = [np.percentile(ranges, [25, 50, 75]) for ranges in (found, cells(xyz))]
    np.testing.assert_allclose(*quartiles, atol=1.5)


def test_a_failing_network_or_a_malformed_cloud_costs_only_the_classes(
    vehicle, reader, perceiver, sweeps, monkeypatch, caplog
):
    monkeypatch.setattr(perceiver, "encode", lambda _: {}["a secret point"])
    whole, protect = Record.of(sweeps[0]), Protector(vehicle, perceiver)
    flat = Record.of(replace(sweeps[0], fields=sweeps[0].fields[:2]))
    for record in (replace(whole, wire=whole.wire[:-50]), whole, flat):
        (wire,) = protect(record).values()
        assert Restoration(reader, wire).original() == record
    assert Restoration(reader, wire).header == sweeps[0].header
    assert "unexpected KeyError" in caplog.text
    assert "secret" not in caplog.text
