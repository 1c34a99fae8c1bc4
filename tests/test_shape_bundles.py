import json

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

from pointsec_ros import PointSecError, load_model, read_clouds
from pointsec_ros.cli.main import main
from pointsec_ros.offline.attacks.adaptive import estimates


@pytest.fixture(scope="module")
def table():
    """With y up: 700 points of its top, then 324 of its legs."""
    rng = np.random.default_rng(0)
    top = rng.uniform((-0.5, 0.72, -0.8), (0.5, 0.76, 0.8), (700, 3))
    feet = np.repeat([(x, 0, z) for x in (-0.42, 0.42) for z in (-0.7, 0.7)], 81, axis=0)
    legs = feet + rng.uniform((-0.03, 0, -0.03), (0.03, 0.72, 0.03), (324, 3))
    return np.vstack([top, legs]).astype(np.float32)


def test_a_table_is_one_at_any_scale_and_place(table):
    model, upright = load_model("modelnet40", seed=0), table[:, [0, 2, 1]]
    classes = model.classify([upright, upright * 50 + 300])
    assert [model.classes[index] for index in classes] == ["table"] * 2
    assert np.linalg.norm(model.purify([upright * 50]) - upright * 50, axis=2).mean() < 5
    with pytest.raises(PointSecError, match="no parts"):
        model.segment([upright])


def with_strays(table):
    """A thirtieth of its points moved by a sixth of its radius."""
    shifts = np.random.default_rng(1).normal(size=table.shape).astype(np.float32)
    shifts[np.arange(len(table)) % 30 > 0] = 0
    return table + 0.1 * shifts


def test_a_damaged_shape_gets_more_rounds_than_its_clean_neighbour(table):
    model, objects = load_model("modelnet40", "cpu", seed=0), []
    model.purifier.denoiser.register_forward_hook(
        lambda _, inputs, __: objects.append(len(inputs[1].distinct))
    )
    shapes = np.array([table, with_strays(table)])[..., [0, 2, 1]]
    purified = model.purify(shapes)
    assert objects == [2, 2, 1, 1]
    before, after = (KDTree(shapes[0]).query(x[1, ::30])[0].mean() for x in (shapes, purified))
    assert after < 0.6 * before
    moved = np.linalg.norm(purified - shapes, axis=2).mean(1)
    assert moved[0] < 0.6 * moved[1]


@pytest.mark.parametrize("size", [1024, 512, 256])
def test_a_sparse_shape_is_not_taken_for_a_damaged_one(table, size):
    torch.manual_seed(0)
    model = load_model("modelnet40", "cpu")
    thinned = np.random.default_rng(0).permutation(table)[None, :size, [0, 2, 1]]
    assert estimates(model, torch.tensor(thinned))[1] == model.schedule.choices[0].depths[0]


def test_its_top_and_legs_are_told_apart(table):
    (parts,) = load_model("shapenetpart").segment([np.vstack([table, table + 0.001])])
    assert (parts[:700] == 47).mean() > 0.9
    assert (parts[700:1024] == 48).mean() > 0.8
    assert (parts[:1024] == parts[1024:]).mean() > 0.95


def test_parts_are_read_from_a_protected_shape_without_a_key(table, keys, tmp_path, capsys):
    np.savez(tmp_path / "table.npz", xyz=table, scale=1)
    source, bag, back = (str(tmp_path / name) for name in ("table.npz", "bag", "back"))
    assert (
        main(["protect", source, bag, "--keys", f"{keys}/vehicle", "--model", "shapenetpart"]) == 0
    )
    assert main(["classify", bag, "--json"]) == 0
    read = json.loads(capsys.readouterr().out)
    (parts,) = read["parts"]
    assert read["labels"] == ["table"]
    assert parts == sorted(parts)
    assert 600 < parts.count(47) < 850
    assert main(["decrypt", bag, back, "--keys", f"{keys}/reader", "--purified"]) == 0
    np.testing.assert_allclose(next(read_clouds(back)).xyz.mean(0), table.mean(0), atol=0.03)


def test_on_real_shapes(shared_data):
    shapes = np.load(shared_data / "objects/modelnet40_train.npz")
    said = load_model("modelnet40", seed=0).classify(shapes["points"][::40] / 2047)
    assert (said == shapes["label"][::40]).mean() > 0.85
    shapes = np.load(shared_data / "objects/shapenetpart_train.npz")
    said = load_model("shapenetpart").segment(shapes["points"][::40] / 2047)
    assert (said == shapes["part"][::40]).mean() > 0.89
