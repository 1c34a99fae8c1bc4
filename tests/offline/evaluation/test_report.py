import json
import sys
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from pointsec_ros.clouds.files import read_file
from pointsec_ros.clouds.records import POINTS, Record, Topic
from pointsec_ros.clouds.sources import open_recording, read_clouds
from pointsec_ros.offline.datasets.sweeps import DriveLabels
from pointsec_ros.offline.simulator.drives import many_streets
from pointsec_ros.offline.simulator.layout import random_street
from pointsec_ros.offline.simulator.scanner import SENSORS, scan

HOSTILE = '<script>alert("$\\x$")<\x2fscript>&amp;'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_a_bag_with_no_labels(run, write, sweeps, tmp_path, capsys):
    name, topic = "<b onclick=x>&lt;", replace(POINTS, name=f"/{HOSTILE}")
    bag = write(tmp_path / name, [replace(Record.of(cloud), topic=topic) for cloud in sweeps])
    assert run("evaluate", bag, "--out", tmp_path, "--sweeps", 2) == 0

    page = Page(tmp_path / f"{name}.html")
    figures = json.loads((tmp_path / f"{name}.json").read_text())
    assert not {"script", "b", "link", "a"} & {tag for tag, _ in page.tags}
    assert HOSTILE in page.text
    assert name in page.text
    images = {facts["alt"]: facts["src"] for tag, facts in page.tags if tag == "img"}
    assert list(images) == ["Tracks", "Over time", "Sweep 2"]
    assert all(source.startswith("data:image/png") for source in images.values())
    assert figures["Rate"][0]["recorded (Hz)"] == 10
    assert figures["Restoring"][0]["originals byte for byte"] == "3 of 3"
    assert 0 < figures["Restoring"][0]["largest error of an object's point (mm)"] < 2
    assert min(figures["Over time"]["vehicle"]) > 0
    assert "an audit needs" in figures["Attacks without the key"][0]["not run"]
    assert figures["Road users"][0]["passed"] > 0
    verdict = list(figures["verdict"].values())
    assert [finding["answer"] for finding in verdict[1:3]] == ["Yes.", "Not tested."]
    assert all(page.text.index(finding["detail"]) < page.text.index("Rate") for finding in verdict)
    assert (tmp_path / f"{name}.json").stat().st_mode & 0o077 == 0
    assert all(title in page.text for title, value in figures.items() if isinstance(value, list))

    assert run("evaluate", bag, "--out", tmp_path) == 1
    assert "exists already" in capsys.readouterr().err


def test_a_longer_bag_is_audited(run, write, tmp_path):
    bag = write(tmp_path / "bag", list(map(Record.of, many_streets(6))))
    assert run("evaluate", bag, "--out", tmp_path, "--sweeps", 1) == 0
    figures = json.loads((tmp_path / "bag.json").read_text())
    (title,) = (title for title in figures if title.startswith("Attacks without the key"))
    assert "in 12 sweeps" in title
    assert len([row["verdict"] for row in figures[title]]) >= 9
    assert figures["verdict"]["Does anything leak?"]["answer"] == "No leak found."


@pytest.fixture
def labelled(tmp_path):
    rng, folder = np.random.default_rng(3), tmp_path / "sequences/08"
    seen = scan(random_street(rng), SENSORS[32], rng)
    for name in ("velodyne", "labels"):
        (folder / name).mkdir(parents=True)
    np.column_stack([seen.xyz, seen.labels]).astype("<f4").tofile(folder / "velodyne/0.bin")
    ids = np.where(seen.is_ground, 40, np.array([10, 30, 31, 50])[seen.labels])
    ids.astype("<u4").tofile(folder / "labels/0.label")
    return folder


def test_labels_add_accuracy_and_a_detector_is_tried(run, labelled, tmp_path, monkeypatch, capsys):
    (tmp_path / "oracle.py").write_text("def find(points, intensities):\n    return intensities\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    assert run("evaluate", labelled, "--out", tmp_path, "--detector", "oracle:find") == 0
    figures = json.loads((tmp_path / "08.json").read_text())
    assert figures["Ground, F1 per point (%)"][0]["PointSec"] > 90
    accuracy = figures["Your detector's accuracy, IoU per labelled point (%)"]
    assert [row["vehicle"] for row in accuracy] == [100] * 4
    assert "The attack did not move it." in capsys.readouterr().out


def test_labels_of_other_classes_are_refused(run, labelled, tmp_path, capsys):
    (tmp_path / "classes.yaml").write_text("classes: {deer: [10]}")
    assert run("evaluate", labelled, "--out", tmp_path) == 1
    assert "the labels name deer" in capsys.readouterr().err
    assert not (tmp_path / "08.html").exists()


@pytest.mark.parametrize("as_bag", [False, True])
def test_labels_stay_with_their_sweeps_past_a_bad_one(write, tmp_path, as_bag):
    (tmp_path / "labels").mkdir()
    (path := tmp_path / "velodyne").mkdir()
    for index, semantic in enumerate([10, 50, 30]):
        np.full(4, semantic, "<u4").tofile(tmp_path / f"labels/{index}.label")
        np.save(path / f"{index}.npy", np.full((4, 3 if index != 1 else 2), index + 1.0))
    if as_bag:
        first, last = (Record.of(read_file(path / f"{index}.npy", index)) for index in (0, 2))
        path = write(tmp_path / "bag.mcap", [first, replace(first, wire=b"bad"), last])
    with open_recording(path) as recording:
        sweeps = list(DriveLabels(path, tmp_path / "labels", recording, POINTS.name))
    assert [(sweep.xyz[0, 0], sweep.labels[0]) for sweep in sweeps] == [(1, 0), (3, 1)]


def test_attack_writes_a_bag_within_its_budget(run, write, sweeps, tmp_path):
    other = Record(Topic("/note", "std_msgs/msg/String"), 5, b"\0\1\0\0\1\0\0\0\0")
    bag = write(tmp_path / "bag", [other, Record.of(sweeps[0])])
    assert run("attack", bag, tmp_path / "out", "--kind", "jitter", "--budget", 0.05) == 0
    (cloud,) = read_clouds(tmp_path / "out")
    shifts = np.linalg.norm(cloud.xyz - sweeps[0].xyz, axis=1)
    assert shifts.max() == pytest.approx(0.05, abs=1e-4)
    assert 0 < np.mean(shifts > 0) < 0.5
    np.testing.assert_array_equal(cloud.intensities(), sweeps[0].intensities())
    with open_recording(tmp_path / "out") as recording:
        assert [bytes(record.wire) for record in recording.read(["/note"])] == [other.wire]
