"""The noise that diffusion adds: how much at each depth, and where it comes from."""

import secrets
from collections.abc import Callable
from random import Random

import numpy as np
import torch
from torch import Tensor

from pointsec_ros.networks.bundle import DEPTHS

Draw = Callable[[Tensor], Tensor]  # standard Gaussian noise in the shape of its argument


def noise_source(seed: int | None) -> Draw:
    """Without a seed it is unpredictable, whatever Torch's own generator was seeded with."""
    seeds = secrets.SystemRandom() if seed is None else Random(seed)

    def draw(like: Tensor) -> Tensor:
        generator = torch.Generator(like.device).manual_seed(seeds.getrandbits(63))
        return torch.randn(like.shape, generator=generator, device=like.device)

    return draw


def noise_levels() -> list[float]:
    """Sigma at each depth from 0, for the 1,000-step linear schedule of DDPM.

    Points are kept at their own scale (x_t / sqrt(alpha_t)), so diffusing only adds noise.
    """
    kept = np.cumprod(1 - np.linspace(1e-4, 0.02, 1000)[: max(DEPTHS)])
    return [0.0, *np.sqrt((1 - kept) / kept).tolist()]
