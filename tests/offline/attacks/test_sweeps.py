import numpy as np
import pytest
import torch

from pointsec_ros import Perceiver, PointSecError
from pointsec_ros.offline.attacks.kinds import KINDS
from pointsec_ros.offline.attacks.returns import MOST_SPOOFED
from pointsec_ros.offline.attacks.road import Search
from pointsec_ros.offline.attacks.sweeps import attack, attack_sweep, road_users
from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.offline.evaluation.robustness.effort import EFFORTS
from pointsec_ros.offline.evaluation.robustness.road import attacked_sweep_tables, point_verdicts

BUDGET = 0.1


@pytest.fixture(scope="module")
def victims(perceiver, sweeps):
    return road_users(perceiver, torch.tensor(sweeps[0].xyz))


@pytest.mark.parametrize("kind", KINDS)
def test_each_attack_keeps_to_its_rules(perceiver, victims, kind):
    torch.manual_seed(0)
    before = victims.xyz.numpy()
    after = attack(perceiver, victims, kind, BUDGET, Search(2, 2)).numpy()
    changed, own = (after != before).any(1), np.isin(range(len(before)), victims.rows)
    assert changed.any()
    before, after = before[changed], after[changed]
    ranges = np.linalg.norm([before, after], axis=2)
    if kind in ("spoof", "ghost"):
        assert changed.sum() <= MOST_SPOOFED * (len(victims.labels) if kind == "spoof" else 1)
        assert kind == "ghost" or not own[changed].any()
    elif kind == "remove":
        assert np.isnan(after).all()
        assert own[changed].all()
    elif kind != "rain":
        assert own[changed].all()
        assert 0.5 * BUDGET < np.linalg.norm(after - before, axis=1).max() < BUDGET + 1e-4
    if kind in ("rays", "spoof", "ghost", "rain"):
        np.testing.assert_allclose(
            after / ranges[1, :, None], before / ranges[0, :, None], atol=1e-5
        )
    if kind == "smooth":
        assert np.mean(np.abs(np.diff(ranges[1] - ranges[0])) < 0.01) > 0.5
    if kind == "lines":
        np.testing.assert_allclose(after[:, 2] / ranges[1], before[:, 2] / ranges[0], atol=2e-4)
    if kind == "sparse":
        assert changed.sum() < 0.2 * own.sum()


def test_the_defence_wins_back_classes_and_flags_the_rest(sweeps):
    """Without a segmenter, whose say would hide what the purifier does."""
    torch.manual_seed(0)
    perceiver, verdicts = Perceiver(device="cpu"), []
    perceiver.model.drop_segmenter()
    for cloud in sweeps:
        victims = road_users(perceiver, torch.tensor(cloud.xyz))
        said = point_verdicts(perceiver, attack(perceiver, victims, "shift", 0.2, Search(15)))
        members = np.split(victims.rows.numpy(), victims.starts.numpy())[1:-1]
        for rows, label in zip(members, victims.labels.tolist(), strict=True):
            plain, right = said.undefended[rows] == label, said.defended[rows] == label
            verdicts.append([v.mean() > 0.5 for v in (plain, right, right | said.flagged[rows])])
    undefended, defended, noticed = np.mean(verdicts, 0)
    assert undefended < defended < noticed


def test_an_attacked_cloud_keeps_its_fields_and_follows_its_seed(perceiver, sweeps):
    cloud = sweeps[0]
    first, again, other = (attack_sweep(perceiver, cloud, "jitter", seed=s) for s in (1, 1, 2))
    assert first.to_wire() == again.to_wire() != other.to_wire()
    np.testing.assert_array_equal(first.column("intensity"), cloud.column("intensity"))
    fewer = attack_sweep(perceiver, cloud, "remove")
    assert fewer.fields == cloud.fields
    assert len(fewer.xyz) == len(fewer) < len(cloud)
    with pytest.raises(PointSecError, match="must be one of jitter"):
        attack_sweep(perceiver, cloud, "laser")


def test_the_tables_hold_every_attack(perceiver, sweeps, victims):
    labels = np.full(len(victims.xyz), 3)
    labels[victims.rows] = victims.labels[victims.owners]
    labelled = Sweep("street", sweeps[0].xyz, labels, None)
    tables = attacked_sweep_tables(perceiver, [labelled], EFFORTS["smoke"])
    points, attacks, classes, curve, ghosts = tables
    assert points.rows[0]["their points moved, median (cm)"] == 0
    assert len(attacks.rows) == len(KINDS)  # less the ghost, and with the worst of the shifts
    shares = [[float(cell.split()[0]) for cell in list(row.values())[1:]] for row in attacks.rows]
    assert all(0 <= defended <= noticed <= 100 for _, defended, noticed in shares)
    assert (np.array(shares[-1]) <= np.min(shares[:8], 0)).all()
    assert sum(row["road users"] for row in classes.rows) <= len(victims.labels)
    assert [row["budget (cm)"] for row in curve.rows] == [2, 5, 10, 20, 30]
    assert ghosts.rows[0]["ghosts"] == 1
