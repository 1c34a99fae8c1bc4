import numpy as np
import torch

from pointsec_ros.compute.kernels.columns import find_columns
from pointsec_ros.compute.kernels.cpu import columns as c
from pointsec_ros.compute.kernels.cpu.columns import BANDS
from pointsec_ros.compute.rooms import reserving
from pointsec_ros.networks.sparse import SparseUNet


def scattered(count=600):
    rng = np.random.default_rng(0)
    xyz = rng.uniform(-1.5, 1.5, (count, 3)).astype(np.float32)
    xyz[:4, :2] = (81.9, 81.9), (-81.9, -81.9), (90, 0), (np.nan, 0)
    nodes = np.where(np.arange(count) % 7 == 6, -2, 0).astype(np.int32)
    return xyz, rng.uniform(-0.1, 6, count).astype(np.float32), nodes


def test_each_point_is_in_the_voxel_that_holds_it(put):
    xyz, heights, nodes = scattered()
    found = find_columns(*map(put, (xyz, heights, nodes)))
    rows, bands = np.divmod(found.voxels.cpu().numpy(), c.BANDS)
    inside = (nodes >= 0) & (np.abs(xyz[:, :2]) < c.SIDE * c.PITCH / 2).all(1)
    assert ((rows > 0) == inside).all()
    middles = found.middles.cpu().numpy()
    assert np.abs(middles[rows] - xyz[:, :2])[inside].max() < c.PITCH / 2 + 1e-4
    edges = [*np.arange(1, 13) * 0.2, 3.3, 4.2]
    assert (bands == np.digitize(heights, edges))[inside].all()
    counts = np.bincount(found.voxels.cpu()[inside], minlength=len(middles) * c.BANDS)
    halves = found.traits.cpu().numpy()[:, : 4 * BANDS].reshape(-1, 4)[:, :2]
    parts = (halves**4).round().sum(1)
    assert ((parts > 0) == (counts > 0)).all()
    assert (parts <= counts).all()


def test_links_join_neighbours_parents_and_children(put):
    found = find_columns(*map(put, scattered()))
    middles, finest = found.middles.cpu().numpy(), found.levels[0]
    cells = {tuple(np.floor(m / c.PITCH).astype(int)): r for r, m in enumerate(middles) if m.any()}
    for (u, v), row in cells.items():
        around = [cells.get((u + a, v + b), 0) for a in (-1, 0, 1) for b in (-1, 0, 1)]
        assert finest.near[row].tolist() == around
    for finer, coarser in zip(found.levels, found.levels[1:], strict=False):
        rows = finer.near[:, 4].nonzero()[:, 0]
        assert coarser.children.flatten()[finer.parents[rows]].tolist() == rows.tolist()
        assert coarser.children.count_nonzero() == len(rows)


def test_order_and_repeats_change_no_column(put):
    arrays, order = scattered(), np.random.default_rng(1).permutation(1200) % 600
    once = find_columns(*map(put, arrays))
    twice = find_columns(*(put(array[order]) for array in arrays))
    torch.testing.assert_close(
        twice.traits[twice.voxels // c.BANDS], once.traits[once.voxels // c.BANDS][order]
    )


def test_a_voxel_tells_where_its_points_lie(put):
    xyz = np.float32([(8.01, 0.15, 0), (8.05, 0.15, 0), (8.05, 0.15, 0)])
    found = find_columns(put(xyz), put(np.float32([0.25, 0.25, 0.35])), put(np.zeros(3, np.int32)))
    expected, distance = np.zeros(found.traits.shape), np.hypot(8.08, 0.08)
    expected[1, 4:8] = 2**0.25, 1, -2 / 3, 1
    expected[1, -4:] = 8.08 / distance, 0.08 / distance, distance**0.5 / 2 - 2, 0
    np.testing.assert_allclose(found.traits.cpu(), expected, atol=1e-5)


def test_columns_that_overflow_a_graphs_room_stay_within_its_tables(put):
    xyz, heights, nodes = scattered()
    with reserving() as made:
        found = find_columns(*map(put, (30 * xyz, heights, nodes)))
    assert all(reservation.need > reservation.room for reservation in made)
    assert found.voxels.max() < len(found.traits) * BANDS
    for finer, coarser in zip(found.levels, found.levels[1:], strict=False):
        assert max(finer.near.max(), coarser.children.max()) < len(finer.near)
        assert finer.parents.max() < coarser.children.numel()


def test_the_sparse_networks_gradient_is_that_of_finite_differences():
    torch.manual_seed(0)
    found = find_columns(*map(torch.tensor, scattered(60)))
    network = SparseUNet(c.TRAITS, [3] * c.DEPTH, 2).double()
    names, weights = zip(*network.named_parameters(), strict=True)

    def outputs(*values):
        inputs = found.traits.double(), found.levels
        rows = torch.func.functional_call(network, dict(zip(names, values, strict=True)), inputs)
        return rows[found.levels[0].near[:, 4] > 0]

    assert torch.autograd.gradcheck(outputs, weights, fast_mode=True)


def test_clouds_on_sheets_of_their_own_get_the_columns_that_they_get_alone(put):
    rng = np.random.default_rng(0)
    xyz = rng.uniform(-3, 3, (3, 400, 3)).astype(np.float32)
    xyz[:, :100, 0] = rng.choice([-81.9, 81.9], (3, 100))  # where the sheets meet

    def surroundings(points, *sheets):
        nodes = put(np.zeros(len(points), np.int32))
        columns = find_columns(put(points), put(points[:, 2] + 3), nodes, *sheets)
        rows, finest = columns.voxels // BANDS, columns.levels[0]
        cousins = columns.levels[1].children[finest.parents[rows] // 4]
        return columns.traits[torch.cat([finest.near[rows], cousins], 1)]

    owners = put(np.arange(3, dtype=np.int32).repeat(400))
    together = surroundings(xyz.reshape(-1, 3), owners, 3)
    assert torch.equal(together, torch.cat([surroundings(cloud) for cloud in xyz]))
