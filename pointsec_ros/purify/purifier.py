"""Estimate each object's distortion, add noise to match, and denoise."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from pointsec_ros.bundle import Config
from pointsec_ros.purify.denoiser import Denoiser
from pointsec_ros.purify.distortion import estimate_distortion
from pointsec_ros.purify.schedule import DEPTHS, Schedule, noise_levels
from pointsec_ros.scene.objects import repeat_distinct

_SIZE_BANDS = 4  # sparse objects look rougher, so each doubling of points has its own quartiles


class Purifier(nn.Module):
    """Works on centred objects: in metres for a metric bundle, else in the unit ball."""

    quartiles: Tensor
    sigmas: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.size = config.points
        self.denoiser = Denoiser(config.denoiser)
        self.register_buffer("quartiles", torch.zeros(_SIZE_BANDS, len(DEPTHS) - 1))
        self.register_buffer("sigmas", torch.tensor(noise_levels()), persistent=False)

    def forward(
        self,
        points: Tensor,
        distinct: Tensor,
        schedule: Schedule,
        draw: Callable[[Tensor], Tensor] = torch.randn_like,
    ) -> Tensor:
        """`draw` gives standard Gaussian noise in the shape of its argument."""
        for _ in range(schedule.rounds):
            depth = self.choose_depth(points, distinct)
            points = self.diffuse(points, distinct, depth, schedule.steps, draw)
        return points

    def choose_depth(self, points: Tensor, distinct: Tensor) -> Tensor:
        quartiles = self.quartiles[self._size_band(distinct)]
        passed = (estimate_distortion(points, distinct)[:, None] > quartiles).sum(1)
        return (passed + 1) * DEPTHS[0]

    def diffuse(
        self,
        points: Tensor,
        distinct: Tensor,
        depth: Tensor,
        steps: int,
        draw: Callable[[Tensor], Tensor],
    ) -> Tensor:
        """Forward to `depth` (B,), then back by ancestral sampling in at most `steps` steps."""

        def noise(sigma: Tensor) -> Tensor:
            return repeat_distinct(draw(points), distinct) * sigma[:, None, None]

        stride = (depth + steps - 1) // steps
        noisy = points + noise(self.sigmas[depth])
        for step in range(1, steps + 1):
            sigma = self.sigmas[depth.clamp_min(1)]
            clean = self.denoiser(noisy, distinct, sigma)
            points = torch.where(depth[:, None, None] > 0, clean, points)
            depth = (depth - stride).clamp_min(0)
            if step == steps or not depth.any():  # in this order, one step never waits on a GPU
                break
            kept = (self.sigmas[depth] / sigma) ** 2
            noisy = torch.lerp(clean, noisy, kept[:, None, None])
            noisy = noisy + noise(self.sigmas[depth] * (1 - kept).sqrt())
        return points

    def calibrate(self, distortions: Tensor, distinct: Tensor) -> None:
        """Take the quartiles from clean objects. A size band with few takes those of all."""
        shares, bands = torch.tensor([0.25, 0.5, 0.75]).to(distortions), self._size_band(distinct)
        for band in range(_SIZE_BANDS):
            own = distortions[bands == band]
            self.quartiles[band] = (own if len(own) >= 20 else distortions).quantile(shares)

    def _size_band(self, distinct: Tensor) -> Tensor:
        return (self.size / distinct).log2().long().clamp(0, _SIZE_BANDS - 1)
