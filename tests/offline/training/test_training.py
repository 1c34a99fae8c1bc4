import json
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import torch

from pointsec_ros import Perceiver, PointSecError, load_model
from pointsec_ros.cli.main import main
from pointsec_ros.offline.datasets.forms import shape_set
from pointsec_ros.offline.datasets.sweeps import read_sweeps
from pointsec_ros.offline.simulator.layout import (
    CYCLIST,
    OTHER,
    PEDESTRIAN,
    VEHICLE,
    Street,
    Thing,
    random_street,
)
from pointsec_ros.offline.simulator.scanner import SENSORS, Sensor, scan
from pointsec_ros.offline.simulator.solids import box, rod
from pointsec_ros.offline.training import loop

SQUARE = "0 0 0\n{w} 0 0\n{w} 1 0\n0 1 0\n3 0 1 2\n3 0 2 3\n"


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content.tobytes())


def with_intensity(xyz):
    return np.column_stack([xyz, np.zeros(len(xyz))]).astype("<f4")


@pytest.fixture
def semantic_kitti(tmp_path):
    rng = np.random.default_rng(0)
    for sequence in ("00", "01", "08"):
        seen = scan(random_street(rng), SENSORS[16], rng)
        ids = np.where(seen.is_ground, 40, np.array([252, 30, 31, 70])[seen.labels]) | 7 << 16
        put(tmp_path / f"kitti/sequences/{sequence}/velodyne/000000.bin", with_intensity(seen.xyz))
        put(tmp_path / f"kitti/sequences/{sequence}/labels/000000.label", ids.astype("<u4"))
    return tmp_path / "kitti"


def test_rays_stop_at_the_surfaces_of_solids():
    things = [
        Thing(OTHER, [box((10, 0, 1), (2, 2, 2), 1)]),
        Thing(OTHER, [rod((-5, 0, 0), (-5, 0, 3), 0.5)]),
    ]
    seen = scan(Street(np.inf, things), Sensor(noise=0, height=1), np.random.default_rng(0))
    np.testing.assert_allclose(
        np.linalg.norm(seen.xyz[seen.things == 0] - (10, 0, 0), axis=1), 1, atol=1e-4
    )
    np.testing.assert_allclose(
        np.linalg.norm(seen.xyz[seen.things == 1, :2] - (-5, 0), axis=1), 0.5, atol=1e-4
    )
    np.testing.assert_allclose(seen.xyz[seen.is_ground, 2], -1, atol=1e-4)
    assert set(seen.things) == {-1, 0, 1}


def test_semantic_kitti_keeps_its_test_sequence_apart(semantic_kitti):
    assert [s.scene[-2:] for s in read_sweeps(semantic_kitti, "train")] == ["00", "01"]
    (sweep,) = read_sweeps(semantic_kitti, "test")
    assert set(sweep.labels) == {VEHICLE, PEDESTRIAN, CYCLIST, OTHER}
    assert sweep.xyz[sweep.is_ground, 2].max() < -1.5


def test_kitti_boxes_move_from_the_camera_to_the_lidar(tmp_path):
    put(
        tmp_path / "training/calib/0.txt",
        "R0_rect: 1 0 0 0 1 0 0 0 1\nTr_velo_to_cam: 0 -1 0 0 0 0 -1 0 1 0 0 -0.3\n\n",
    )
    put(tmp_path / "training/label_2/0.txt", "Car 0 0 0 0 0 9 9 1.5 1.6 4.0 -2 1.7 9.7 0\n")
    xyz = [(10, 2, -1), (10, 3.9, -1), (11.9, 2, -1), (10, 2, 0.2)]  # it faces the camera's +x
    put(tmp_path / "training/velodyne/0.bin", with_intensity(xyz))
    assert next(read_sweeps(tmp_path, "train")).labels.tolist() == [
        VEHICLE,
        VEHICLE,
        OTHER,
        OTHER,
    ]


@pytest.fixture
def modelnet(tmp_path):
    for name, width in (("plank", 9), ("tile", 1)):
        for split, gap in (("train", "\n"), ("test", "")):
            for index in range(6):
                put(
                    tmp_path / f"net/{name}/{split}/{index}.off",
                    f"OFF{gap}4 2 0\n" + SQUARE.format(w=width),
                )
    return tmp_path / "net"


def test_modelnet_meshes_are_sampled_evenly(modelnet):
    data = shape_set(modelnet, "test")
    assert (data.classes, data.labels.tolist()) == (("plank", "tile"), [0] * 6 + [1] * 6)
    np.testing.assert_allclose(data.examples[0].xyz.mean(0), (4.5, 0.5, 0), rtol=0.1)


def test_shapenet_parts_are_numbered_across_categories(tmp_path):
    put(tmp_path / "synsetoffset2category.txt", "Airplane\t02691156\nCap\t02954340\n")
    put(tmp_path / "train_test_split/shuffled_test_file_list.json", '["shape_data/02954340/a"]')
    put(tmp_path / "02954340/points/a.pts", "0 0 1\n0 0 2\n")
    put(tmp_path / "02954340/points_label/a.seg", "1\n2\n")
    data = shape_set(tmp_path, "test")
    (cap,) = data.examples
    assert (data.classes[cap.label], len(data.parts)) == ("cap", 50)
    assert (cap.parts - cap.xyz[:, 2]).tolist() == [5, 5]


def test_scanobjectnn_is_turned_upright(tmp_path):
    with h5py.File(tmp_path / "training_objectdataset.h5", "w") as file:
        file["data"], file["label"] = np.tile([0.0, 1, 0], (2, 2048, 1)), [4, 14]
    data = shape_set(tmp_path, "train")
    assert [data.classes[label] for label in data.labels] == ["chair", "toilet"]
    assert data.examples[0].xyz.tolist() == [[0, 0, 1]] * 1024
    with pytest.raises(PointSecError, match="no data set"):
        shape_set(tmp_path, "test")


def test_an_interrupted_run_ends_where_a_whole_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_SAVE_EVERY", 0)

    def run(name, calls):
        torch.manual_seed(0)
        network, inputs, left = torch.nn.Linear(16, 16), torch.randn(8, 16), iter(range(calls))
        loop.optimise(
            network, lambda: network(inputs).square().mean() + 0 * next(left), 9, tmp_path / name
        )
        return network.weight

    with pytest.raises(StopIteration):
        run("cut", 4)
    torch.testing.assert_close(run("cut", 5), run("whole", 9))


def test_the_command_trains_a_bundle_that_the_pipeline_takes(semantic_kitti, tmp_path, sweeps):
    arguments = [
        "train",
        "lidar",
        str(semantic_kitti),
        str(tmp_path / "mine"),
        "--length",
        "0.0005",
    ]
    assert main([*arguments, "--hold-out", "semantickitti/01"]) == 0
    assert "counted as objects" in (tmp_path / "mine/card.md").read_text()
    assert Perceiver(tmp_path / "mine")(sweeps[0].xyz).labels
    assert main(arguments) == 1
    (tmp_path / "mine/weights.safetensors").write_bytes(b"damaged")
    with pytest.raises(PointSecError, match="damaged"):
        load_model(tmp_path / "mine")


def test_a_users_own_shapes_are_trained_on_and_evaluated(modelnet, tmp_path):
    bundle, figures, picture = (str(tmp_path / name) for name in ("mine", "figures.json", "a.png"))
    assert main(["train", "modelnet40", str(modelnet), bundle, "--length", "0.002"]) == 0
    assert (
        main(
            ["evaluate", str(modelnet), "--model", bundle, "--json", figures, "--picture", picture]
        )
        == 0
    )
    classes, _, restoring, *_ = json.loads((tmp_path / "figures.json").read_text()).values()
    assert classes[0]["overall"] == classes[1]["overall"] == 100
    worst = {row["key"]: row["worst point"] for row in restoring}
    assert (
        max(worst["mask, right key"], worst["right Rc, right Rp"]) < 1e-3 < worst["mask, wrong key"]
    )
    assert (tmp_path / "a.png").stat().st_size > 10_000


def test_a_timed_run_ends_with_its_minutes_however_often_it_is_resumed(tmp_path, monkeypatch):
    network, steps = torch.nn.Linear(16, 16), []
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: 10.0 * len(steps)))

    def loss():
        steps.append(None)
        return network.weight.square().mean()

    for _ in range(2):
        loop.optimise(network, loss, 1, tmp_path / "timed", minutes=2)
    assert len(steps) == 12


def test_networks_of_separate_runs_are_joined_as_they_are(semantic_kitti, tmp_path):
    parts = [
        "--segmenter-from",
        "lidar",
        "--denoiser-from",
        "lidar",
        "--encoder-from",
        "lidar-open",
    ]
    assert main(["train", "lidar", str(semantic_kitti), str(tmp_path / "joined"), *parts]) == 0
    joined, default, other = (
        load_model(name, "cpu") for name in (tmp_path / "joined", "lidar", "lidar-open")
    )
    torch.testing.assert_close(joined.segmenter.state_dict(), default.segmenter.state_dict())
    torch.testing.assert_close(joined.encoder.state_dict(), other.encoder.state_dict())
    torch.testing.assert_close(joined.point_flow.state_dict(), other.point_flow.state_dict())
