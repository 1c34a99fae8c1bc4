import json

import numpy as np
import pytest

from pointsec_ros import Perceiver, PointSecError
from pointsec_ros.offline.datasets.labelling import own_labelling

CLASSES = "classes:\n  crate: [7]\n  no: [8]\nground: [1]\ntest: [08]\n"


def yard(rng):
    """Crates and tall posts on level ground."""
    parts, ids = [rng.uniform((-15, -15, -1.5), (15, 15, -1.49), (20_000, 3))], [[1] * 20_000]
    for index, place in enumerate(np.mgrid[-10:11:5, -10:11:5].reshape(2, -1).T):
        size = [(1.2, 1.2, 0.8), (0.2, 0.2, 2), (0.3, 2.5, 1.2)][index % 3]
        parts.append(rng.uniform(0, size, (150, 3)) + np.array([*place, -1.4]))
        ids.append([7 + index % 3] * 150)
    return np.vstack(parts).astype(np.float32), np.concatenate(ids).astype("<u4")


def test_one_command_trains_on_own_sweeps_and_classes(run, tmp_path):
    (tmp_path / "classes.yaml").write_text(CLASSES)
    for sequence in ("yard", "08"):
        xyz, ids = yard(np.random.default_rng(len(sequence)))
        for folder in ("velodyne", "labels"):
            (tmp_path / "sequences" / sequence / folder).mkdir(parents=True)
        np.save(tmp_path / "sequences" / sequence / "velodyne/0.npy", xyz)
        ids.tofile(tmp_path / "sequences" / sequence / "labels/0.label")
    assert (
        run(
            "train", "lidar", tmp_path, tmp_path / "own", "--length", 0.015, "--start-from", "lidar"
        )
        == 0
    )
    assert Perceiver(tmp_path / "own").model.classes == ["crate", "no", "other"]
    assert (
        run("evaluate", tmp_path, "--model", tmp_path / "own", "--json", tmp_path / "f.json") == 0
    )
    rows = next(iter(json.loads((tmp_path / "f.json").read_text()).values()))
    assert [(row["class"], row["F1"] > 0.7) for row in rows] == [("crate", True), ("no", True)]
    assert run("evaluate", tmp_path) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLASSES.replace("[8]", "[1]"), "id 1 two meanings"),
        (CLASSES.replace("ground", "gruond"), "gruond"),
        ("a: [", "cannot read"),
    ],
)
def test_a_bad_classes_file_is_named(tmp_path, text, cause):
    (tmp_path / "classes.yaml").write_text(text)
    with pytest.raises(PointSecError, match=cause):
        own_labelling(tmp_path)
