"""A schedule that goes by how far the shallowest round moves each shape.

Plane fits take an attacked shape for a curved one; the denoiser knows what shapes are like.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from pointsec_ros.networks.bundle import DepthSchedule
from pointsec_ros.purify.noise import Draw
from pointsec_ros.purify.purifier import SIZE_BANDS, Purifier
from pointsec_ros.scene.domains import SingleShapes
from pointsec_ros.scene.objects import Objects, sample_batch

_USUAL_SHARE = 0.8


@dataclass(frozen=True)
class ProbeSchedule:
    choices: tuple[DepthSchedule, ...]  # the mildest is first

    def purify(self, purifier: Purifier, objects: Objects, draw: Draw) -> Tensor:
        distinct = objects.distinct
        points, shifts = _probe(purifier, objects, draw(objects.points))
        for depth in self._depths(purifier, shifts, distinct):
            if len(some := depth.nonzero()[:, 0]):
                treated = purifier(points[some], distinct[some], depth[some], draw(points)[some])
                points = points.index_copy(0, some, treated)
        return points

    def distortions(self, purifier: Purifier, objects: Objects) -> Tensor:
        return _probe(purifier, objects, torch.randn_like(objects.points))[1]

    def first_depths(self, purifier: Purifier, distortions: Tensor, distinct: Tensor) -> Tensor:
        return self._depths(purifier, distortions, distinct)[0]

    @torch.no_grad()
    def calibrate(self, purifier: Purifier, clean: Objects) -> None:
        """The shapes are thinned at random for each smaller size band."""
        points, size = clean.points[:: len(clean) // 500 + 1], purifier.size
        order = torch.randperm(size, device=points.device)
        for band in range(SIZE_BANDS):
            thinned = (
                sample_batch(some, size) for some in points[:, order[: size >> band]].split(32)
            )
            shifts = [self.distortions(purifier, SingleShapes().normalise(s)[0]) for s in thinned]
            purifier.usual_shifts[band] = torch.cat(shifts).quantile(_USUAL_SHARE)

    def _depths(self, purifier: Purifier, shifts: Tensor, distinct: Tensor) -> Tensor:
        """(rounds, B), which are 0 once an object's rounds are over."""
        usual = purifier.usual_shifts[purifier.size_band(distinct)]
        bounds = shifts.new_tensor([choice.least_shift for choice in self.choices[1:]])
        depths = pad_sequence([distinct.new_tensor(choice.depths) for choice in self.choices])
        return depths[:, torch.bucketize(shifts.detach() / usual, bounds)]


def _probe(purifier: Purifier, objects: Objects, noise: Tensor) -> tuple[Tensor, Tensor]:
    """The objects after the shallowest round, and how far that moved each.

    The mean is of fourth powers, since an attack may move only a few points.
    """
    probed = purifier(objects.points, objects.distinct, torch.ones_like(objects.distinct), noise)
    return probed, (probed - objects.points).square().sum(2).square().mean(1) ** 0.25
