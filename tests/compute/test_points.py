"""Each kernel against plain NumPy, on every backend."""

import numpy as np
import pytest
import torch

from pointsec_ros.compute import kernels
from pointsec_ros.compute.kernels.cpu.sampling import CANDIDATES
from pointsec_ros.compute.kernels.packing import Packing


def random(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def test_unpack(put):
    layout = {"names": list("xyz"), "formats": ["<f4"] * 3, "offsets": [9, 1, 14], "itemsize": 19}
    records, xyz = np.zeros(301, layout), random(301, 3)
    records["x"], records["y"], records["z"] = xyz.T
    unpacked = kernels.unpack(put(records.view(np.uint8)), 301, 19, (9, 1, 14))
    np.testing.assert_array_equal(unpacked.cpu(), xyz)


def test_farthest_points(put):
    sizes, size = [1, 7, 30, 200, 3 * CANDIDATES], 24
    xyz = random(sum(sizes), 3)
    members = np.random.default_rng(1).permutation(len(xyz)).astype(np.int32)
    starts = np.cumsum([0, *sizes], dtype=np.int32)
    xyz[members[8:38]] = np.tile(xyz[members[8:13]], (6, 1))  # five points, six returns each
    chosen, distinct = kernels.farthest_points(put(xyz), put(members), put(starts), size)

    assert distinct.tolist() == [1, 7, 5, size, size]
    for rows, own, count in zip(
        chosen.cpu().numpy(), np.split(members, starts[1:-1]), distinct.tolist(), strict=True
    ):
        points = xyz[own[:: max(1, len(own) // CANDIDATES)]]
        expected = [points[0]]
        while len(expected) < count:
            gaps = np.linalg.norm(points[:, None] - expected, axis=2).min(1)
            expected.append(points[gaps.argmax()])
        np.testing.assert_array_equal(xyz[rows], np.resize(expected, (size, 3)))


@pytest.mark.parametrize(("asked", "size", "k"), [(5, 9, 3), (130, 300, 16), (40, 40, 20)])
@pytest.mark.parametrize("tight", [False, True])
def test_neighbours(put, asked, size, k, tight):
    points, distinct = random(3, size, 3), np.array([size, size // 2, 2], np.int32)
    among = Packing(put(distinct), size, tight=tight)
    (asking, rows), packed = among.first(asked), among.pack(put(points))
    found = asking.unpack(kernels.neighbours(packed[rows] + 0.1, asking, packed, among, k)).cpu()
    for index, count in enumerate(distinct):
        own = points[index, :count]
        distances = np.linalg.norm(np.resize(own, (asked, 3))[:, None] + 0.1 - own, axis=2)
        ranks = [rank if rank < count else 0 for rank in range(k)]
        ours = np.take_along_axis(distances, found[index].numpy() - int(among.starts[index]), 1)
        np.testing.assert_allclose(ours, np.sort(distances)[:, ranks], rtol=1e-4)


def test_gather_max_and_its_gradient(put):
    features, near = random(60, 19), np.random.default_rng(1).integers(60, size=(22, 5))
    source = put(features).requires_grad_()
    pooled = kernels.gather_max(source, put(near.astype(np.int32)))
    pooled.backward(torch.ones_like(pooled))

    gathered = features[near]
    np.testing.assert_array_equal(pooled.detach().cpu(), gathered.max(1))
    wins = np.zeros((60, 19))
    np.add.at(wins, (np.take_along_axis(near, gathered.argmax(1), 1), np.arange(19)), 1)
    np.testing.assert_array_equal(source.grad.cpu(), wins)


@pytest.mark.parametrize(("size", "width", "k"), [(21, 5, 20), (1001, 12, 20), (700, 3, 1)])
def test_neighbours_in_any_dimension(put, size, width, k):
    features = np.random.default_rng(0).normal(size=(2, size, width)).astype(np.float32)
    near = kernels.feature_neighbours(put(features), k).cpu().numpy().reshape(2, size, k)
    for index, (own, rows) in enumerate(zip(features, near, strict=True)):
        gaps = np.linalg.norm(own[:, None] - own, axis=2)
        found = np.take_along_axis(gaps, rows - index * size, 1)
        np.testing.assert_allclose(found, np.sort(gaps)[:, :k], atol=2e-3)


@pytest.mark.parametrize(("count", "width"), [(9, 3), (9, 16), (9, 37), (5001, 64)])
def test_the_rows_that_hold_each_maximum(put, count, width):
    rng = np.random.default_rng(0)
    features, near = (
        rng.normal(size=(50, width)).astype(np.float32),
        rng.integers(50, size=(count, 7)),
    )
    winners = kernels.gather_argmax(put(features), put(near)).cpu().numpy()
    np.testing.assert_array_equal(features[winners, np.arange(width)], features[near].max(1))
