import json
from dataclasses import replace

import numpy as np
import pytest

from pointsec_ros import Perceiver
from pointsec_ros.clouds.messages import Header
from pointsec_ros.clouds.records import Record
from pointsec_ros.protection import Protector
from pointsec_ros.seal import topics


@pytest.fixture(scope="module")
def records(sweeps):
    """Standing still for four sweeps."""
    stamps = range(10**8, 5 * 10**8, 10**8)
    return [Record.of(replace(sweeps[0], header=Header(stamp, "lidar"))) for stamp in stamps]


@pytest.fixture(scope="module")
def public(vehicle, records):
    protect = Protector(vehicle, Perceiver(device="cpu", seed=0), "position")
    return [Record(t, r.time_ns, wire) for r in records for t, wire in protect(r).items()]


@pytest.fixture
def classify(run, write, tmp_path, capsys):
    def classify(records, *options):
        bag = write(tmp_path / f"{len([*tmp_path.iterdir()])}.mcap", records)
        return run("classify", bag, *options), *capsys.readouterr()

    return classify


def test_a_protected_bag_has_the_totals_of_its_clear_one(classify, records, public):
    status, printed, _ = classify(public, "--totals", "--json")
    totals = json.loads(printed)
    assert (status, list(totals)) == (0, ["vehicle", "pedestrian", "cyclist"])
    assert totals["vehicle"] > 0
    assert json.loads(classify(records, "--totals", "--json", "--seed", 0)[1]) == totals
    assert classify(public, "--totals")[1].startswith(f"{totals['vehicle']} vehicle, ")


def test_totals_are_checked_against_the_vehicle(classify, public, other_keys):
    stranger = other_keys / "vehicle/vehicle.pub"
    status, printed, complaint = classify(public, "--totals", "--vehicle", stranger)
    assert (status, printed) == (1, "")
    assert "unknown signer" in complaint


def test_a_bag_without_totals_says_so(classify, public):
    status, _, complaint = classify([r for r in public if r.topic != topics.TOTALS], "--totals")
    assert status == 1
    assert "no signed totals" in complaint


def test_one_of_two_lidars_is_chosen_by_its_namespace(classify, public):
    rear = [replace(r, topic=replace(r.topic, name=f"/rear{r.topic.name}")) for r in public[:4]]
    assert "several LiDARs" in classify(rear + public, "--totals")[2]
    assert classify(rear + public, "--totals", "--topic", "rear")[1].startswith("0 vehicle")
    assert not classify(rear + public, "--totals", "--topic", "/")[1].startswith("0 vehicle")


def test_a_position_bag_shows_its_cells(classify, public, perceiver, records):
    line = json.loads(classify(public, "--json")[1].splitlines()[0])
    places = perceiver.encode(records[0].cloud()).places[:, :2]
    gaps = np.abs(2 * np.array(line["cells"])[:, None] + 1 - places).max(2).min(1)
    assert len(line["cells"]) == len(line["labels"]) == len(places)
    assert gaps.max() < 1.1
    x, y = line["cells"][0]
    assert f"({x},{y})" in classify(public)[1]
