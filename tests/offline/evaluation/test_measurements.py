import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from pointsec_ros.cli.main import main
from pointsec_ros.compute import kernels
from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.offline.evaluation import peers, plain_torch
from pointsec_ros.offline.evaluation.paper.privacy import distances
from pointsec_ros.offline.simulator.layout import random_street
from pointsec_ros.offline.simulator.scanner import SENSORS, scan
from pointsec_ros.scene.objects import sample_batch


def figures(tmp_path, *arguments):
    assert main([*map(str, arguments), "--json", str(tmp_path / "figures.json")]) == 0
    return json.loads((tmp_path / "figures.json").read_text())


def test_the_benchmark_gives_every_table(tmp_path, sweeps):
    sweeps[0].data.reshape(-1, 16)[::24].tofile(tmp_path / "sweep.bin")
    tables = figures(tmp_path, "bench", tmp_path / "sweep.bin", "--repeats", 2)
    (row,) = tables["Protection, message in to messages out (ms)"]
    assert row["points"] == len(sweeps[0].xyz[::24])
    assert 0 < row["median"] <= row["99th percentile"]
    assert row["every object attacked"] > 0 < row["public bytes (% of input)"]
    assert ("x" in row) == peers.installed()
    assert any(title.startswith("Beside the peers") for title in tables) == peers.installed()
    assert len(tables["Beside plain Torch (ms, median)"]) == 5
    assert [list(row) for row in list(tables.values())[-1]] == [["fast", "paper", "x"]]


def test_the_plain_torch_peers_do_the_same_work():
    points = torch.randn(2, 60, 3, generator=torch.Generator().manual_seed(0))
    both = (points.flatten(0, 1), Packing.whole(points)) * 2
    assert torch.equal(plain_torch.neighbours(*both, 4), kernels.neighbours(*both, 4))
    chosen = plain_torch.farthest_points(points, 9)
    assert torch.equal(points[torch.arange(2)[:, None], chosen], sample_batch(points, 9).points)


def test_distances_of_a_known_shift():
    points = np.random.default_rng(0).uniform(0, 100, (2, 30, 3))
    assert distances(points + np.array([0, 0.01, 0]), points) == pytest.approx(
        {"Chamfer": 0.01, "earth mover's": 0.01}
    )


def test_a_road_set_gets_its_tables_from_the_test_split_alone(tmp_path):
    (tmp_path / "sweeps").mkdir()
    rng = np.random.default_rng(0)
    for split, beams in (("test", 16), ("test", 32), ("train", 64)):
        seen = scan(random_street(rng), replace(SENSORS[beams], azimuths=900), rng)
        semantic = np.where(seen.is_ground, 40, np.array([10, 30, 31, 70])[seen.labels])
        labels = {"semantic": semantic, "instance": seen.things + 1, "sensor": f"{beams} beams"}
        path = tmp_path / f"sweeps/{beams}"
        np.savez(path, xyz=seen.xyz, scale=1, split=split, scene=f"road/{beams}", **labels)
    tables = figures(tmp_path, "evaluate", tmp_path)
    whole = tables["Road users within 40 m, counted as objects"]
    by_sensor = tables["Road users, for each sensor"]
    assert {row["sensor"] for row in by_sensor} == {"16 beams", "32 beams"}
    assert sum(r["labelled"] for r in whole) == sum(r["labelled"] for r in by_sensor) > 10
    assert tables["Ground, F1 per point (%)"][-1]["PointSec"] > 95
    assert len(tables["Sweeps bent or made wet"]) > 4
