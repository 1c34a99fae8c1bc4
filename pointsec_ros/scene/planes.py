"""Wide planes with nearly everything on one side, in a sample of points that may lie any way up."""

from functools import cache

import numpy as np
import torch

from pointsec_ros.arrays import Floats

LEVEL = np.cos(np.radians(6))  # a tilt that does no harm
LEAST_SHARE, _LEAST_POINTS = 0.12, 30
_LEAST_SPREAD = 2.0  # metres, each way
_THICKNESS, _DEPTH = 0.15, 1.0  # metres: of a plane, and behind it, where next to nothing may lie
_LOWEST_MOUNT, _HIGHEST_MOUNT = 0.5, 5.0


def triples(points: Floats, count: int) -> Floats:
    """(3, count, 3), the same on every call."""
    return points[(_draws(count) * len(points)).astype(int)]


def ground_like(points: Floats, sensor: Floats, corners: Floats) -> tuple[Floats, Floats]:
    """The normal of each triple's plane, and its share of the points if it could be the ground."""
    first, second, third = corners
    normals = np.cross(second - first, third - first)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9
    heights = product(normals, points.T) - (normals * first).sum(1, keepdims=True)
    above, below = ((side > _DEPTH).mean(1) for side in (heights, -heights))
    more, fewer = np.maximum(above, below), np.minimum(above, below)
    on = np.abs(heights) < _THICKNESS
    shares = on.mean(1)
    ground = (shares > max(LEAST_SHARE, _LEAST_POINTS / len(points))) & normals.any(1)
    ground &= fewer <= 0.2 * more + 0.01
    ground[ground] = _narrower_spreads(points, on[ground]) > _LEAST_SPREAD

    # One beam's points can make a plane too, through the sensor itself. So does level ground, but
    # only in a frame that stands on it.
    mounted = ((sensor - first) * normals).sum(1)
    level, apart = np.abs(normals[:, 2]) > LEVEL, np.abs(mounted) > _LOWEST_MOUNT
    ground &= apart if np.any(ground & level & apart) else apart | level
    # Over bare ground the sensor tells which side is up, if it is at a likely height.
    guess = np.where(apart & (np.abs(mounted) < _HIGHEST_MOUNT), mounted, normals[:, 2])
    flipped = np.where(more > 0.05, below > above, guess < 0)
    return np.where(flipped[:, None], -normals, normals), shares * ground


def product(left: Floats, right: Floats) -> Floats:
    """By Torch: NumPy's own threads would go on spinning, against those of the next stages."""
    return (torch.from_numpy(left) @ torch.from_numpy(right)).numpy()


def _narrower_spreads(points: Floats, members: np.ndarray) -> Floats:
    weights = (members / members.sum(1, keepdims=True)).astype(np.float32)
    means, powers = product(weights, points), points[:, :, None] * points[:, None]
    squares = product(weights, powers.reshape(-1, 9)).reshape(-1, 3, 3)
    return np.sqrt(np.linalg.eigvalsh(squares - means[:, :, None] * means[:, None])[:, 1].clip(0))


@cache
def _draws(count: int) -> Floats:
    return np.random.default_rng(0).random((3, count))
