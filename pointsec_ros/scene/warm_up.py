"""A sweep to warm up on, so that the first real one is as quick as the rest."""

from functools import cache

import numpy as np

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import Header


@cache
def warm_up_sweep() -> Cloud:
    """Level ground with a hundred posts on it."""
    rng = np.random.default_rng(0)
    ground = rng.uniform((-25, -25, -1.7), (25, 25, -1.68), (60_000, 3))
    bases = np.mgrid[-18:19:4, -18:19:4, 0:1].reshape(3, -1, 1).transpose(1, 2, 0)
    posts = bases + rng.uniform((0, 0, -1.7), (0.4, 0.4, 0), (100, 150, 3))
    return Cloud.from_xyz(Header(), np.vstack([ground, *posts]).astype(np.float32))
