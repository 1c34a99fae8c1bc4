"""Estimate each object's distortion, add noise to match, and denoise."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from pointsec_ros.bundle import DEPTHS, Config
from pointsec_ros.kernels.packing import Packing
from pointsec_ros.layers import packing_for
from pointsec_ros.purify.denoiser import Denoiser
from pointsec_ros.purify.distortion import estimate_distortion
from pointsec_ros.purify.schedule import Schedule, noise_levels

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
        """Of (B, N, 3). `draw` gives standard Gaussian noise in the shape of its argument."""
        packing = packing_for(self, points, distinct)
        rows, radii = packing.pack(points), _radii(points)
        for _ in range(schedule.rounds):
            distortions = estimate_distortion(rows.detach(), packing) / radii
            depth = packing.spread(self.choose_depth(distortions, distinct, schedule))
            rows = self.diffuse(
                rows, packing, depth, schedule.steps, lambda: packing.pack(draw(points))
            )
        return packing.unpack(rows)

    def choose_depth(self, distortions: Tensor, distinct: Tensor, schedule: Schedule) -> Tensor:
        passed = distortions[:, None] > self.quartiles[self._size_band(distinct)]
        ladder = schedule.depths
        # Sums of plain numbers: a tensor of the ladder would be an upload, which no graph can hold.
        rises = (passed[:, i] * (b - a) for i, (a, b) in enumerate(pairwise(ladder)))
        return sum(rises, torch.full_like(distinct, ladder[0], dtype=torch.long))

    def diffuse(
        self, rows: Tensor, packing: Packing, depth: Tensor, steps: int, noise: Callable[[], Tensor]
    ) -> Tensor:
        """Forward to each row's `depth`, then back by ancestral sampling in at most `steps`."""
        stride = (depth + steps - 1) // steps
        noisy = rows + noise() * self.sigmas[depth, None]
        for step in range(1, steps + 1):
            sigma = self.sigmas[depth.clamp_min(1)]
            clean = self.denoiser(noisy, packing, sigma)
            rows = torch.where(depth[:, None] > 0, clean, rows)
            depth = (depth - stride).clamp_min(0)
            if step == steps or not depth.any():  # in this order, one step never waits on a GPU
                break
            lower = self.sigmas[depth, None]
            kept = (lower / sigma[:, None]) ** 2
            noisy = torch.lerp(clean, noisy, kept) + noise() * lower * (1 - kept).sqrt()
        return rows

    def distortions(self, points: Tensor, distinct: Tensor) -> Tensor:
        packing = packing_for(self, points, distinct)
        return estimate_distortion(packing.pack(points), packing) / _radii(points)

    def calibrate(self, points: Tensor, distinct: Tensor) -> None:
        """Take the quartiles from clean objects. A size band with few takes those of all."""
        distortions = self.distortions(points, distinct)
        shares, bands = torch.tensor([0.25, 0.5, 0.75]).to(distortions), self._size_band(distinct)
        for band in range(_SIZE_BANDS):
            own = distortions[bands == band]
            self.quartiles[band] = (own if len(own) >= 20 else distortions).quantile(shares)

    def _size_band(self, distinct: Tensor) -> Tensor:
        return (self.size / distinct).log2().long().clamp(0, _SIZE_BANDS - 1)


def _radii(points: Tensor) -> Tensor:
    """Distortion counts in radii, as in the paper: in metres it would follow size alone."""
    return points.square().sum(2).amax(1).sqrt().clamp_min(1e-6)
