"""Each kernel against plain NumPy and SciPy, on every backend."""

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from pointsec_ros.compute.kernels import terrain
from pointsec_ros.compute.kernels.cpu import grid as g
from pointsec_ros.compute.kernels.groups import Groups, add_clusters, list_points, object_sized


@pytest.fixture(scope="module")
def xyz():
    """Blobs near and far, low and high, on a sloping floor, and some missing returns."""
    rng = np.random.default_rng(0)
    centres = rng.uniform((-25, -25, 0), (25, 25, 4), (90, 3))
    blobs = [centre + rng.normal(0, 0.3, (rng.integers(1, 60), 3)) for centre in centres]
    floor = rng.uniform((-25, -25, -0.05), (25, 25, 0.1), (1500, 3))
    odd = [(np.nan, 1, 1), (1, np.inf, 1), (1, 1, np.nan), (0, 0, 0), (3e38, 0, 0), (-1e9, 1e9, 0)]
    return np.vstack([odd, floor, *blobs]).astype(np.float32)


def numpy(tensors):
    return [tensor.cpu().numpy() for tensor in tensors]


def stack(put, xyz):
    """Over level ground at z = 0."""
    heights = put(np.where(np.arange(len(xyz)) < 5, np.float32(np.nan), xyz[:, 2]))
    return terrain.stack_columns(put(xyz), heights)


def clustered(xyz, nodes, masks):
    groups = Groups.none(xyz)
    repeats = terrain.find_repeats(xyz, terrain.place_points(xyz)[0])
    add_clusters(groups, xyz, nodes, masks, repeats)
    return groups


def test_stack_columns(put, xyz):
    nodes, masks = numpy(stack(put, xyz))
    assert (nodes[:5] == g.UNUSABLE).all()
    points, heights, nodes = xyz[5:].astype(float), xyz[5:, 2], nodes[5:]
    distance = np.hypot(points[:, 0], points[:, 1])
    place = points[:, :2] / (g.CELL + distance / g.HALF)[:, None] + g.HALF
    columns = ((place * g.SPLIT).astype(int) + g.MARGIN) @ (g.COLUMNS, 1)
    bits = 1 << (heights / g.SLAB).clip(0, g.SLABS - 1).astype(int)
    standing = heights > g.GROUND_BAND + g.GROUND_BAND_GROWTH * distance
    expected = np.zeros(len(masks), int)
    np.bitwise_or.at(expected, columns[standing], bits[standing])
    np.testing.assert_array_equal(masks, expected)
    foot = (heights > g.FOOT_BAND) & (expected[columns] & g.FOOT_SLABS > 0)
    own = 2 * columns + (bits > g.LOW_SLABS)
    np.testing.assert_array_equal(nodes, np.where(standing | foot, own, g.GROUND))


def test_connected_clusters(put, xyz):
    nodes, masks = stack(put, xyz)
    clusters, counts, roots, bounds = numpy(clustered(put(xyz), nodes, masks)[:4])
    extents = -bounds[:, :3] - bounds[:, 3:]
    nodes, masks = numpy([nodes, masks])

    standing = nodes >= 0
    used, point_node = np.unique(nodes[standing], return_inverse=True)
    high, where = used & 1, np.column_stack(np.divmod(used >> 1, g.COLUMNS))
    slabs = masks[used >> 1] & np.where(high, ~g.LOW_SLABS, g.LOW_SLABS)
    cells = np.linalg.norm(where + 0.5 - g.COLUMNS / 2, axis=1) / g.SPLIT
    distance = g.CELL * cells / (1 - cells / g.HALF).clip(0.01)
    gap, reach = (1 + distance * g.SLAB_GAP_GROWTH).astype(int).clip(max=g.MAX_SLAB_GAP), slabs
    for step in range(g.MAX_SLAB_GAP):
        reach = np.where(step < gap, reach | reach << 1 | reach >> 1, reach)
    level, squared = reach[:, None] & slabs > 0, ((where[:, None] - where) ** 2).sum(2)
    wide = (high | (distance > g.NEAR))[:, None] | high
    linked = level & (squared <= np.where(wide, 5, 2))
    component = connected_components(linked, directed=False)[1]
    large = np.bincount(component[point_node])[component] >= g.MIN_POINTS
    adopters = np.where(level & large & (high[:, None] == high), squared, np.inf)
    adopted = np.where(adopters.min(1) <= g.MARGIN**2, component[adopters.argmin(1)], -1)
    component_root = [used[component == index].min() for index in range(component.max() + 1)]
    expected = np.array([*component_root, -1])[np.where(large, component, adopted)][point_node]

    assert (~large & (adopted >= 0)).any()
    assert (clusters[~standing] == -1).all()
    np.testing.assert_array_equal(np.append(roots, -1)[clusters[standing]], expected)
    assert np.count_nonzero(counts) == len(set(expected) - {-1}) > 20
    for index in np.flatnonzero(counts):
        assert counts[index] == (clusters == index).sum()
        np.testing.assert_allclose(
            extents[index], np.ptp(xyz[clusters == index], axis=0), atol=1e-5
        )


def test_a_dual_return_counts_once(put):
    post = np.array([(5, 0, 0.05 * step) for step in range(10)], np.float32)
    xyz = put(np.vstack([post[:9]] * 3 + [post + np.float32([0, 4, 0])] * 2))
    nodes, masks = terrain.stack_columns(xyz, xyz[:, 2] + 1)
    clusters = clustered(xyz, nodes, masks).point_group
    assert clusters.tolist() == [-1] * 27 + [0] * 20


@pytest.mark.parametrize("layout", ["beside", "after", "none"])
def test_repeats_are_found_wherever_they_lie(put, layout):
    once = np.random.default_rng(0).uniform(-20, 20, (4000, 3)).astype(np.float32)
    xyz = put({"beside": once.repeat(2, 0), "after": np.tile(once, (2, 1)), "none": once}[layout])
    firsts = xyz[~terrain.find_repeats(xyz, terrain.place_points(xyz)[0])].cpu().numpy()
    np.testing.assert_array_equal(np.sort(firsts[:, 0]), np.sort(once[:, 0]))


def test_clusters_of_an_objects_size_are_kept_in_the_order_of_their_places(put):
    walls = [np.linspace((x, 0, 1), (x, y, 1), 300) for x, y in ((9, 24), (5, 26), (-5, 3))]
    xyz = put(np.vstack(walls).astype(np.float32))
    groups = clustered(xyz, *terrain.stack_columns(xyz, xyz[:, 2].clone()))
    kept = object_sized(groups)
    assert kept.rows(int(kept.total)).tolist() == groups.point_group[[600, 0]].tolist()


def test_list_points(put):
    point_group = np.random.default_rng(0).integers(-1, 5, 500, dtype=np.int32)
    counts = np.bincount(point_group + 1)[1:].astype(np.int32)
    groups = Groups.none(put(np.zeros((500, 3))))._replace(
        point_group=put(point_group), counts=put(counts)
    )
    owners, members, starts = numpy(
        list_points(groups, put(np.int32([2, 3, 0])), put(np.int32([3])))
    )
    np.testing.assert_array_equal(owners, np.array([2, -1, 0, 1, -1, -1])[point_group])
    for index, listed in enumerate(np.split(members, starts[1:])[:3]):
        np.testing.assert_array_equal(listed, np.flatnonzero(owners == index))
