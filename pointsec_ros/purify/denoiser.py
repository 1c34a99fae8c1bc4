"""The network that tells which noise was added to an object."""

import torch
from torch import Tensor, nn

from pointsec_ros import kernels
from pointsec_ros.bundle import Network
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

    def forward(self, noisy: Tensor, distinct: Tensor, sigma: Tensor) -> Tensor:
        """The likeliest clean points behind `noisy` (B, N, 3), given its noise levels (B,)."""
        count, size, _ = noisy.shape
        sigma = sigma[:, None].expand(count, size).flatten()
        near = kernels.neighbours(noisy, noisy, distinct, max(_SCALES))
        inputs, pulls = [noisy.flatten(0, 1).T, sigma[None] * 20], []
        with torch.autocast(noisy.device.type, enabled=False):
            for k in _SCALES:
                patch = fit_patches(noisy, near[..., :k])
                radius = patch.radius + sigma
                pulls += [patch.to_mean / radius, patch.to_plane / (sigma + 0.2 * radius)]
                inputs += [*pulls[-2:], patch.shape, (sigma / radius)[None]]
        finest = Features(noisy, self.stem(torch.cat(inputs).T).unflatten(0, (count, size)))
        values = self.ascent(*self.pyramid(finest, distinct), distinct)
        outputs = self.head(values).flatten(0, 1).T.float().contiguous()
        step = outputs[:3]
        for weight, pull in zip(outputs[3:], pulls, strict=True):
            step = torch.addcmul(step, weight, pull)
        return noisy + (step * sigma).T.unflatten(0, (count, size))
