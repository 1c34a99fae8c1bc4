import json

import numpy as np
import pytest
import torch

from pointsec_ros.cli.main import main
from pointsec_ros.compute import kernels
from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.offline.evaluation import peers, plain_torch
from pointsec_ros.offline.evaluation.paper.privacy import distances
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


@pytest.fixture(scope="module")
def road_figures(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("road")
    return list(figures(folder, "evaluate", shared_data / "lidar", "--seed", 0).values())


def test_the_targets_on_real_sweeps(road_figures):
    ground, classes, _ = road_figures
    assert ground[-1]["PointSec"] >= ground[-1].get("Patchwork++", 95)
    assert classes[0]["IoU"] >= 80


@pytest.mark.xfail(strict=True, reason="this target is missed: see docs/results.md")
def test_the_target_on_real_objects(road_figures):
    assert road_figures[2][-1]["accuracy"] >= 90
