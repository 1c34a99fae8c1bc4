import numpy as np
import pytest

from pointsec_ros.compute.kernels.cpu.grid import GROUND
from pointsec_ros.compute.kernels.scan_lines import LineMeasures, Rating, SensorView

AZIMUTHS, HEIGHT = 1000, 1.5
PITCH = 2 * np.pi / AZIMUTHS


def rings(ranges):
    """Three lines all the way round. The second comes between the points of the first."""
    azimuth, rise = np.meshgrid((np.arange(AZIMUTHS) + 0.3) * PITCH, [-0.1, -0.097, 0.02])
    azimuth[1] += PITCH / 2
    flat = np.sqrt(1 - rise**2)
    rays = np.stack([flat * np.cos(azimuth), flat * np.sin(azimuth), rise], 2)
    return rays * ranges[..., None] + np.array([0, 0, HEIGHT])


def measured(put, lines, asked, height=HEIGHT, distinct=AZIMUTHS):
    missing = [[0, 0, 0], [np.nan] * 3, [np.inf, 0, 0]]
    sweep = np.random.default_rng(0).permutation(np.vstack([*lines, missing]))
    view, counts = SensorView(put(np.float32(sweep)), height), np.int32([distinct] * len(asked))
    found = view.measure(put(np.float32(asked)), put(counts), put(np.float32(PITCH)))
    return LineMeasures(*(values.cpu().numpy() for values in found))


def test_each_point_is_compared_with_its_own_line(put):
    ranges = np.random.default_rng(0).uniform(20, 20.3, (3, AZIMUTHS))
    found = measured(put, rings(ranges), rings(ranges))
    left, right = (np.roll(ranges, shift, 1) - ranges for shift in (1, -1))
    np.testing.assert_allclose(found.ranges, ranges, atol=1e-4)
    np.testing.assert_allclose(found.gaps, PITCH, rtol=0.25)
    np.testing.assert_allclose(found.jumps, np.minimum(abs(left), abs(right)), atol=1e-4)
    np.testing.assert_allclose(found.roughness, abs(left + right) / 2, atol=0.005)
    assert np.max([found.offsets, found.kinks]) < 1e-4


def test_a_lifted_point_is_off_its_line_and_a_lone_one_has_no_neighbours(put):
    lines = rings(np.full((3, AZIMUTHS), 20.0))
    asked = lines[2:] + np.array([0, 0, 0.02])
    asked[0, :3] = [5, 0, 5], [0, 0, 0], [np.nan] * 3
    found = measured(put, lines, asked, distinct=500)
    np.testing.assert_allclose(found.offsets[0, 3:500], 0.02, atol=1e-3)
    assert np.isnan(np.array(found)[1:, 0, :3]).all()
    assert np.isnan(np.array(found)[:, 0, 500:]).all()


def test_the_lines_show_how_high_the_sensor_is(put):
    lines = rings(np.random.default_rng(0).uniform(20, 20.3, (3, AZIMUTHS)))[2:]
    assert abs(np.nanmedian(measured(put, lines, lines, 0).sensor_heights) - HEIGHT) < 0.05


def judged(put, lines, asked, distinct):
    """With the first line as the ground."""
    nodes = np.repeat(np.int32([GROUND, 0, 0]), AZIMUTHS)
    view = SensorView(put(np.float32(lines.reshape(-1, 3))), HEIGHT)
    rating, said = view.judge(put(nodes), put(np.float32(asked)), put(np.int32(distinct)))
    return view, Rating(*rating.tolist()), said


def test_lines_are_rated_by_their_ground(put):
    rng = np.random.default_rng(0)
    lines = rings(rng.uniform(20, 20.3, (3, AZIMUTHS)))
    lines[0, :, 2] += rng.normal(0, 0.002, AZIMUTHS)
    view, rating, _ = judged(put, lines, lines[2:], [AZIMUTHS])

    def lower(values, share=0.5):
        return pytest.approx(np.nanquantile(values.cpu(), share, method="lower"), rel=1e-5)

    ground, count = put(np.float32(lines[:1, ::3])), put(np.int32([334]))
    nearest, pitched = (view.measure(ground, count, put(np.float32(p))) for p in (0, rating.pitch))
    assert (rating.ground_points, rating.on_lines, rating.voxel_gap) == (334, 1, 0)
    assert (rating.pitch, rating.floor) == (lower(nearest.gaps), lower(ground[..., 2]))
    assert rating.tolerance / 1.5 == lower(pitched.offsets, 0.9)
    assert rating.range_noise == lower(pitched.roughness)
    assert abs(rating.rise) < 0.01


def test_the_gaps_of_a_voxel_filter_are_noticed(put):
    lines = rings(np.tile(np.linspace(10, 20, AZIMUTHS), (3, 1)))
    lines[0, :666:2] = lines[1] = 0
    rating = judged(put, lines, lines[2:], [AZIMUTHS])[1]
    assert rating.voxel_gap == pytest.approx(2 * PITCH * 13.3, rel=0.25)


def test_objects_are_off_their_lines_or_rough_but_not_for_a_few_points(put):
    ranges = np.full((3, AZIMUTHS), 20.0)
    ranges[2, 200:300:2] += 0.1
    lines = rings(ranges)
    asked = lines[2].reshape(-1, 100, 3)[:4].copy()
    asked[0, [0, 5], 2] += 0.03
    asked[1, :, 2] += 0.03
    said = judged(put, lines, asked, [8, 100, 100, 0])[2]
    assert said.off_lines.tolist() == [False, True, False, False]
    assert said.rough.tolist() == [False, False, True, False]
    np.testing.assert_allclose(said.scatter.cpu(), [0, 0, 0.1, 0], atol=0.005)
