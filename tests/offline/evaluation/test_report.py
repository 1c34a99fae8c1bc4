import json
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import Header
from pointsec_ros.clouds.records import POINTS, Record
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
    assert list(images) == ["Over time", "Sweep 2"]
    assert all(source.startswith("data:image/png") for source in images.values())
    assert figures["Rate"][0]["recorded (Hz)"] == 10
    assert figures["Restoring"][0]["originals byte for byte"] == "3 of 3"
    assert 0 < figures["Restoring"][0]["largest error of an object's point (mm)"] < 2
    assert min(figures["Over time"]["vehicle"]) > 0
    assert "an audit needs" in figures["Attacks without the key"][0]["not run"]
    assert all(title in page.text for title, value in figures.items() if isinstance(value, list))

    assert run("evaluate", bag, "--out", tmp_path) == 1
    assert "exists already" in capsys.readouterr().err


def test_a_longer_bag_is_audited(run, write, tmp_path):
    bag = write(tmp_path / "bag", list(map(Record.of, many_streets(6))))
    assert run("evaluate", bag, "--out", tmp_path, "--sweeps", 1) == 0
    figures = json.loads((tmp_path / "bag.json").read_text())
    (title,) = (title for title in figures if title.startswith("Attacks without the key"))
    assert "in 12 sweeps" in title
    assert len([row["verdict"] for row in figures[title]]) == 9


def test_labels_beside_the_sweeps_add_accuracy(run, tmp_path):
    rng = np.random.default_rng(3)
    seen = scan(random_street(rng), SENSORS[32], rng)
    for folder in ("velodyne", "labels"):
        (tmp_path / "08" / folder).mkdir(parents=True)
    Cloud.from_xyz(Header(), seen.xyz, intensity=seen.xyz[:, 0] * 0).data.tofile(
        tmp_path / "08/velodyne/0.bin"
    )
    ids = np.where(seen.is_ground, 40, np.array([10, 30, 31, 50])[seen.labels])
    ids.astype("<u4").tofile(tmp_path / "08/labels/0.label")
    assert run("evaluate", tmp_path / "08", "--out", tmp_path) == 0
    assert (
        json.loads((tmp_path / "08.json").read_text())["Ground, F1 per point (%)"][0]["PointSec"]
        > 90
    )
