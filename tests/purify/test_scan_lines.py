from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from pointsec_ros import Perceiver
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import Header
from pointsec_ros.latent.recognition import tampered
from pointsec_ros.offline.simulator.layout import random_street
from pointsec_ros.offline.simulator.scanner import SENSORS, scan
from pointsec_ros.scene.objects import Findings

SENSOR = SENSORS[32]
SECOND = replace(SENSOR, height=1.6, azimuths=1700)
BASE_LINK = np.float32([1, 0, SENSOR.height])


def street(sensor=SENSOR, along=0.0):
    rng = np.random.default_rng(3)
    return scan(random_street(rng), sensor, rng, along).xyz


def voxels(xyz, size):
    owners = np.unique(np.floor(xyz / size), axis=0, return_inverse=True)[1].ravel()
    sums = np.stack([np.bincount(owners, column) for column in xyz.T], 1)
    return (sums / np.bincount(owners)[:, None]).astype(np.float32)


def thrown(xyz, rows, reach=0.1):
    shifts = np.random.default_rng(0).normal(size=xyz.shape).astype(np.float32)
    return xyz + reach * rows[:, None] * shifts / np.linalg.norm(shifts, axis=1, keepdims=True)


def of_points(scene, values):
    return np.append(values, False)[scene.point_object]


def road_users(scene):
    return of_points(scene, np.array(scene.labels) != "other")


@pytest.fixture(scope="module")
def clean():
    return street()


CLEAN_CLOUDS = {
    "16 beams": lambda: street(SENSORS[16]),
    "64 beams": lambda: street(SENSORS[64]),
    "in millimetres": lambda: street().round(3),
    "shuffled": lambda: np.random.default_rng(0).permutation(street()),
    "two returns": lambda: street().repeat(2, 0),
    "voxels": lambda: voxels(street(SENSORS[64]), 0.1),
    "coarse voxels": lambda: voxels(street(SENSORS[64]), 0.25),
    "merged": lambda: np.vstack([street(), street(SECOND, 0.5) + np.array([0.5, 0, -0.15])]),
    "no lines": lambda: street(replace(SENSOR, scattered=True)),
    "base_link": lambda: street() + BASE_LINK,
    "pitched": lambda: Rotation.from_euler("y", 12, degrees=True).apply(street()),
}


@pytest.mark.parametrize("name", CLEAN_CLOUDS)
def test_clean_objects_are_neither_flagged_nor_moved(perceiver, name):
    xyz = CLEAN_CLOUDS[name]().astype(np.float32)
    scene = perceiver(xyz)
    assert len(scene.labels) > 20
    assert scene.tampered.mean() <= 0.03
    moved = np.linalg.norm(perceiver.purify(Cloud.from_xyz(Header(), xyz)).xyz - xyz, axis=1)
    assert np.median(moved[scene.point_object >= 0]) == 0
    assert np.quantile(moved[scene.point_object >= 0], 0.95) < 0.05


@pytest.mark.parametrize("origin", [0, BASE_LINK], ids=["sensor", "base_link"])
@pytest.mark.parametrize("everything", [False, True])
def test_thrown_points_are_flagged(perceiver, clean, origin, everything):
    before = perceiver(clean + origin)
    rows = before.point_object >= 0 if everything else road_users(before)
    after = perceiver(thrown(clean + origin, rows))
    flagged = of_points(after, after.tampered)
    assert flagged[rows].mean() > 0.8
    assert flagged[~rows].mean() < 0.05


def test_a_road_user_with_jumping_ranges_is_flagged_and_stays_on_its_rays(perceiver, clean):
    rows, ranges = road_users(perceiver(clean)), np.linalg.norm(clean, axis=1, keepdims=True)
    jumps = np.random.default_rng(0).choice([-0.1, 0, 0.1], ranges.shape) * rows[:, None]
    attacked = (clean * (1 + jumps / ranges)).astype(np.float32)
    scene = perceiver(attacked)
    flagged = of_points(scene, scene.tampered) & rows
    assert flagged[rows & road_users(scene)].mean() > 0.7
    purified = perceiver.purify(Cloud.from_xyz(Header(), attacked)).xyz[flagged]
    assert np.abs(np.cross(purified, (clean / ranges)[flagged])).max() < 1e-3
    assert np.abs(purified - clean[flagged]).mean() < np.abs(attacked - clean)[flagged].mean()


def test_thrown_points_come_a_quarter_nearer(perceiver, clean):
    rows = road_users(perceiver(clean))
    attacked, tree = thrown(clean, rows), KDTree(clean[rows])
    purified = perceiver.purify(Cloud.from_xyz(Header(), attacked)).xyz
    assert tree.query(purified[rows])[0].mean() < 0.75 * tree.query(attacked[rows])[0].mean()


def test_a_clean_sweep_gives_the_same_classes_on_every_run(clean):
    first, second = (Perceiver(device="cpu")(clean) for _ in range(2))
    assert first.labels == second.labels
    np.testing.assert_allclose(first.scores, second.scores, atol=0.02)


def test_without_lines_the_probe_finds_thrown_points(perceiver):
    clean = street(replace(SENSORS[64], scattered=True))
    rows = road_users(perceiver(clean))
    attacked, tree = thrown(clean, rows), KDTree(clean[rows])
    purified = perceiver.purify(Cloud.from_xyz(Header(), attacked)).xyz
    assert (purified != attacked).any(1)[rows].mean() > 0.8
    assert tree.query(purified[rows])[0].mean() < 0.95 * tree.query(attacked[rows])[0].mean()


def test_rounds_grow_with_distortion(perceiver, clean):
    rows, passes, rounds = road_users(perceiver(clean)), [], []

    def count(_denoiser, inputs, _output):
        passes.append(len(inputs[1].distinct))

    with perceiver.model.purifier.denoiser.register_forward_hook(count):
        for reach in (0, 0.05, 0.25):
            passes.clear()
            perceiver(thrown(clean, rows, reach))
            rounds.append(sum(passes) / passes[0] if passes else 0)
    assert rounds[0] == 0
    assert 1 <= rounds[1] < 1.5 < rounds[2]


def test_a_doubtful_object_that_has_left_its_lines_is_taken_for_a_road_user(perceiver):
    marks, chances = torch.tensor([False, True, True]), torch.tensor([[0, 0.2, 0, 0.8]] * 3)
    chances[2] = torch.tensor([0, 0, 0, 1])
    findings = Findings(marks, ~marks, marks.float())
    logits = perceiver.model.class_logits(torch.zeros(3, 4), chances, findings)[1]
    assert logits.argmax(1).tolist() == [3, 1, 3]
    assert tampered(findings, logits, perceiver.model.classes).all()
    rough = Findings(marks & False, marks, marks.float())
    logits = perceiver.model.class_logits(torch.zeros(3, 4), chances, rough)[1]
    assert tampered(rough, logits, perceiver.model.classes).tolist() == [False, True, False]
