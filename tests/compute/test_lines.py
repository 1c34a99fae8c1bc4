import numpy as np

from pointsec_ros.compute.kernels.scan_lines import LineMeasures, SensorView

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
    np.testing.assert_allclose(found.behind, np.minimum(left, right), atol=1e-4)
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
