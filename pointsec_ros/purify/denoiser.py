"""The network that finds the clean object behind a noisy one, which may have been attacked too."""

from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pointsec_ros.compute import kernels
from pointsec_ros.compute.kernels.packing import Packing
from pointsec_ros.networks.bundle import Denoising
from pointsec_ros.networks.fused import Linear
from pointsec_ros.networks.layers import Ascent, Features, Hop, Mix, Pyramid, dense
from pointsec_ros.purify.distortion import PATCH_FEATURES, fit_patches

_SCALES = (6, 16)  # neighbours in the two patches fitted around each point
_INPUTS = PATCH_FEATURES * len(_SCALES) + 4
_OUTPUTS = 3 + 2 * len(_SCALES)


class Estimates(NamedTuple):
    rough: Tensor
    polished: Tensor
    summary: Tensor  # (B, C) of each whole shape


class Surroundings:
    """Plane fits around each point: as a network's inputs, and as ways in which to move it."""

    def __init__(self, points: Tensor, packing: Packing, sigma: Tensor) -> None:
        self.points, self.sigma = points, sigma
        self.near = kernels.neighbours(points, packing, points, packing, max(_SCALES))
        with torch.autocast(points.device.type, enabled=False):
            patches = fit_patches(points, self.near, _SCALES)
        radius = patches.radius + sigma
        pulls = patches.to_mean / radius, patches.to_plane / sigma.add(radius, alpha=0.2)
        fits = [part.unbind(1) for part in (*pulls, patches.shape, (sigma / radius)[None])]
        self.pulls = list(chain(*zip(*fits[:2], strict=True)))
        self.inputs = torch.cat([points.T, sigma[None] * 20, *chain(*zip(*fits, strict=True))]).T

    def moved(self, outputs: Tensor) -> Tensor:
        outputs = outputs.T.float().contiguous()
        step = outputs[:3]
        for weight, pull in zip(outputs[3:], self.pulls, strict=True):
            step = torch.addcmul(step, weight, pull)
        return self.points + (step * self.sigma).T


class Polish(nn.Module):
    """A second look, once stray points are in and the neighbours are the surface's own."""

    def __init__(self, width: int, summary: int) -> None:
        super().__init__()
        self.stem = dense(_INPUTS + 3 + width, width)
        self.whole = Linear(summary, 2 * width)
        self.place = Linear(3, width)
        self.hop, self.mix = Hop(width, width), Mix(width)
        self.head = Linear(width, _OUTPUTS)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, before: Surroundings, rough: Features, summary: Tensor) -> Tensor:
        # Training gains nothing from the costly gradient of the fits, but an attack must have it.
        points = rough.points.detach() if self.training else rough.points
        around = Surroundings(points, rough.packing, before.sigma)
        travelled = (points - before.points) / before.sigma[:, None]
        values = self.stem(torch.cat([around.inputs, travelled, rough.values], 1))
        heard = self.hop(Features(rough.packing, points, values), points, around.near, values)
        # What the whole shape asks of a point depends on where the point is.
        shift, gain = rough.packing.spread(self.whole(summary)).chunk(2, 1)
        values = heard.add_(shift).addcmul_(gain, self.place(points))
        return around.moved(self.head(self.mix(values))) + (rough.points - points)


class Denoiser(nn.Module):
    """Local plane fits, corrected by coarser levels and a code of the whole shape."""

    def __init__(self, network: Denoising) -> None:
        super().__init__()
        width, self.damage = network.width, network.damage
        self.stem = dense(_INPUTS, width)
        self.pyramid = Pyramid(width, network.levels, network.summary)
        self.ascent = Ascent(width, network.levels, network.summary)
        self.head = nn.Sequential(dense(width, width), Linear(width, _OUTPUTS))
        self.polish = Polish(width, network.summary) if network.polish else None

    def forward(self, noisy: Tensor, packing: Packing, sigma: Tensor) -> Tensor:
        """The likeliest clean points behind `noisy` (rows, 3), given each row's noise level."""
        return self.estimate(noisy, packing, sigma).polished

    def estimate(self, noisy: Tensor, packing: Packing, sigma: Tensor) -> Estimates:
        around = Surroundings(noisy, packing, (sigma.square() + self.damage**2).sqrt())
        levels, summary = self.pyramid(Features(packing, noisy, self.stem(around.inputs)))
        values = self.ascent(levels, summary)
        rough = around.moved(self.head(values))
        polished = (
            self.polish(around, Features(packing, rough, values), summary) if self.polish else rough
        )
        return Estimates(rough, polished, summary)
