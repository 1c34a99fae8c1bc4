"""Add noise to a given depth, and denoise. A schedule decides how deep, and how often."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from pointsec_ros.compute.graphs import GraphedByObject, Step
from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.networks.bundle import DEPTHS, Config
from pointsec_ros.networks.layers import packing_for
from pointsec_ros.purify.denoiser import Denoiser
from pointsec_ros.purify.noise import noise_levels

SIZE_BANDS = 4  # sparse objects look rougher, so each doubling of points has its own scale


class Purifier(nn.Module):
    """The denoiser, and what clean objects look like. It works on normalised objects."""

    sigmas: Tensor
    quartiles: Tensor  # of the distortion by plane fits, in each size band
    usual_shifts: Tensor  # by the probe, in each size band

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.size = config.points
        self.denoiser = Denoiser(config.denoiser)
        self.register_buffer("quartiles", torch.zeros(SIZE_BANDS, len(DEPTHS) - 1))
        self.register_buffer("sigmas", torch.tensor(noise_levels()), persistent=False)
        stored = bool(config.denoiser.depth_schedules)
        self.register_buffer("usual_shifts", torch.ones(SIZE_BANDS), stored)
        self._graphs: Step | None = None

    def forward(self, points: Tensor, distinct: Tensor, depth: Tensor, noise: Tensor) -> Tensor:
        """One round of one step, on objects (B, N, 3) that each have their own `depth`."""
        return (self._graphs or self._round)(points, distinct, depth, noise)[0]

    def capture_graphs(self, points: Tensor, distinct: Tensor) -> None:
        """From one object."""
        self._graphs = GraphedByObject(
            self._round, (points, distinct, torch.ones_like(distinct), points)
        )

    def _round(
        self, points: Tensor, distinct: Tensor, depth: Tensor, noise: Tensor
    ) -> tuple[Tensor]:
        packing = packing_for(self, points, distinct)
        rows, depth = packing.pack(points), packing.spread(depth)
        return (packing.unpack(self.diffuse(rows, packing, depth, 1, lambda: packing.pack(noise))),)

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

    def size_band(self, distinct: Tensor) -> Tensor:
        return (self.size / distinct).log2().long().clamp(0, SIZE_BANDS - 1)
