"""The network that tells which noise was added to an object."""

import torch
from torch import Tensor, nn

from pointsec_ros import kernels
from pointsec_ros.bundle import Network
from pointsec_ros.kernels.packing import Packing
from pointsec_ros.layers import Ascent, Features, Pyramid, dense
from pointsec_ros.purify.distortion import fit_patches

_SCALES = (6, 16)  # neighbours in the two patches fitted around each point
_PATCH_FEATURES = 13


class Denoiser(nn.Module):
    """Local plane fits, corrected by coarser levels and a code of the whole shape."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        width = network.width
        self.stem = dense(_PATCH_FEATURES * len(_SCALES) + 4, width)
        self.pyramid = Pyramid(width, network.levels, network.summary)
        self.ascent = Ascent(width, network.levels, network.summary)
        self.head = nn.Sequential(dense(width, width), nn.Linear(width, 3 + 2 * len(_SCALES)))

    def forward(self, noisy: Tensor, packing: Packing, sigma: Tensor) -> Tensor:
        """The likeliest clean points behind `noisy` (rows, 3), given each row's noise level."""
        near = kernels.neighbours(noisy, packing, noisy, packing, max(_SCALES))
        inputs, pulls = [noisy.T, sigma[None] * 20], []
        with torch.autocast(noisy.device.type, enabled=False):
            for k in _SCALES:
                patch = fit_patches(noisy, near[..., :k])
                radius = patch.radius + sigma
                pulls += [patch.to_mean / radius, patch.to_plane / (sigma + 0.2 * radius)]
                inputs += [*pulls[-2:], patch.shape, (sigma / radius)[None]]
        finest = Features(packing, noisy, self.stem(torch.cat(inputs).T))
        outputs = self.head(self.ascent(*self.pyramid(finest))).T.float().contiguous()
        step = outputs[:3]
        for weight, pull in zip(outputs[3:], pulls, strict=True):
            step = torch.addcmul(step, weight, pull)
        return noisy + (step * sigma).T
