"""A sweep to warm up on, so that the first real one is as quick as the rest."""

from functools import cache

import numpy as np

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import Header

_BEAMS, _AZIMUTHS, _THINGS, _GROUND = 24, 960, 24, -1.7
# Two boxes each, by their corners: a car's body and its cabin, and a hedge and a post.
_SHAPES = np.array(
    [
        [[(-2.1, -0.9, 0.25), (2.1, 0.9, 0.9)], [(-1.5, -0.75, 0.9), (0.8, 0.75, 1.45)]],
        [[(-0.6, -0.6, 0), (0.6, 0.6, 0.7)], [(1.5, 1.5, 0), (1.7, 1.7, 3)]],
    ]
)


@cache
def warm_up_sweep() -> Cloud:
    """A scan of level ground with a ring of things on it, of which one has been shaken."""
    rng, turns = np.random.default_rng(0), (np.arange(_AZIMUTHS) + 0.5) / _AZIMUTHS
    things, headings = (turns * _THINGS).astype(int), np.exp(2j * np.pi * turns)
    places = (17 + things % 3) * np.exp(2j * np.pi * (things + 0.5) / _THINGS)
    centres = np.column_stack([places.real, places.imag, np.full(_AZIMUTHS, _GROUND)])
    slopes = np.linspace(-0.18, -0.01, _BEAMS)[:, None]
    rays = np.array(np.broadcast_arrays(headings.real, headings.imag, slopes), np.float32)
    ranges = _GROUND / rays[2]
    for corners in (_SHAPES[things % 2] + centres[:, None, None]).transpose(1, 2, 3, 0):
        one, other = corners[:, :, None].astype(np.float32) / rays
        entry, leaving = np.minimum(one, other).max(0), np.maximum(one, other).min(0)
        ranges = np.where(entry < leaving, np.minimum(entry, ranges), ranges)
    xyz = (rays * (ranges + rng.normal(0, 0.01, ranges.shape).astype(np.float32))).T
    shaken = (things == 0)[:, None] & (xyz[..., 2] > _GROUND + 0.1)
    xyz[shaken] += rng.normal(0, 0.04, (shaken.sum(), 3))
    return Cloud.from_xyz(Header(), xyz.reshape(-1, 3))
