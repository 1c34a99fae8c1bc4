import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats

from pointsec_ros import load_model
from pointsec_ros.offline.attacks import shifting
from pointsec_ros.offline.datasets.forms import shape_set
from pointsec_ros.offline.evaluation.intervals import difference, share
from pointsec_ros.offline.evaluation.robustness import adaptive, baselines
from pointsec_ros.offline.evaluation.robustness.effort import EFFORTS
from pointsec_ros.offline.evaluation.robustness.study import Study
from pointsec_ros.offline.victims.catalogue import Victim


def test_every_table_is_made_and_a_rerun_resumes(run, shapes, tmp_path, monkeypatch):
    victim, bundle = tmp_path / "victim", tmp_path / "bundle"
    assert run("train", "pointnet", shapes, victim, "--length", 0.02, "--width", 0.125) == 0
    sources = ["--start-from", "modelnet40", "--denoiser-from", "modelnet40"]
    assert run("train", "modelnet40", shapes, bundle, "--length", 0.0002, *sources) == 0
    ours, theirs = (load_model(name).purifier.denoiser.head[1] for name in (bundle, "modelnet40"))
    assert torch.equal(ours.weight, theirs.weight)
    arguments = [
        "evaluate",
        shapes,
        "--model",
        bundle,
        "--victim",
        victim,
        "--attack",
        "--objects",
        2,
    ]
    arguments += ["--effort", "smoke", "--work", tmp_path, "--json", tmp_path / "figures.json"]
    assert run(*arguments, "--picture", tmp_path / "attacks.png") == 0
    figures = json.loads((tmp_path / "figures.json").read_text())
    strength, losses, defences, *_ = figures.values()
    assert len(figures) == 10
    assert strength[0]["accuracy"].startswith("100.0 ±")
    assert [row["objects"] for row in losses] == [4] + [2] * 7
    assert [row["defence"] for row in defences][1:6] == [
        "SRS",
        "SOR",
        "DUP-Net",
        "IF-Defense",
        "Fixed depth",
    ]
    assert (tmp_path / "attacks.png").stat().st_size > 50_000

    monkeypatch.setattr(shifting, "descend", lambda *_: pytest.fail("it attacked again"))
    assert run(*arguments, "--tables", "losses") == 0
    assert next(iter(json.loads((tmp_path / "figures.json").read_text()).values())) == strength


def test_every_defence_meets_the_same_attack_at_each_budget(shapes, tmp_path, monkeypatch):
    """The victim's score is its shape's mean height, so that each step of the attack counts."""
    monkeypatch.setattr(adaptive, "BUDGETS", (0.001, 0.18))
    monkeypatch.setattr(adaptive, "PAPER", replace(adaptive.PAPER, rounds=1, steps=2))
    data = shape_set(shapes, "test")
    data = data.only(data.labels == 0)
    effort = replace(EFFORTS["smoke"], bpda=12, if_defense=(1, 0.001))
    study = Study(load_model("modelnet40", "cpu", seed=0), data, data, effort, tmp_path, 0)

    def height(points):
        return torch.stack([points[..., 2].mean(1), torch.full((len(points),), -0.06)], 1)

    victim = Victim(height, "height", 2, "")
    (table,) = adaptive.budget_tables(study, victim, 2)
    assert len(table.rows) == 7
    assert {row[key][:5] for row in table.rows for key in ("clean", "0.001")} == {"100.0"}
    assert table.rows[0]["0.18"].startswith("0.0")
    monkeypatch.setattr(shifting, "project", lambda *_, **__: pytest.fail("it attacked again"))
    for opponent in adaptive.opponents(study, victim):
        attack = replace(opponent.bpda, budgets=adaptive.BUDGETS)
        slight, full = study.attacked(victim, attack, 1) - study.points[0]
        assert slight.norm(dim=1).max() == pytest.approx(0.001, rel=0.01), opponent.name
        # It rests once the class is wrong, short of the 0.145 that its steps could go.
        assert -0.12 < full[:, 2].mean() < -0.03, opponent.name


def test_sor_removes_strays_and_srs_half():
    points = torch.rand(2, 1024, 3, generator=torch.Generator().manual_seed(0)) * torch.tensor(
        [1, 1, 0]
    )
    points[:, :5, 2] = torch.arange(1, 6) * 0.2
    for cloud in baselines.sor(points):
        assert cloud[:, 2].max() == 0
        assert len(cloud.unique(dim=0)) > 1000
    assert [len(cloud.unique(dim=0)) for cloud in baselines.srs(points)] == [524] * 2


@pytest.mark.parametrize("right", [0, 7, 430, 500])
def test_a_share_has_wilsons_interval(right):
    low, high = stats.binomtest(right, 500).proportion_ci(method="wilson")
    half = 100 * max(right / 500 - low, high - right / 500)
    assert share(np.arange(500) < right) == f"{right / 5:.1f} ± {half:.1f}"


def test_a_difference_is_paired():
    before = np.arange(500) < 400
    assert difference(before, np.arange(500) < 390) == "2.0 ± 1.3"
    assert difference(before, np.arange(500) >= 110) == "2.0 ± 5.7"
