"""Ada3Diff's own schedule: each round's depth follows the points' distance from local planes."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from pointsec_ros.networks.bundle import DEPTHS
from pointsec_ros.networks.layers import packing_for
from pointsec_ros.purify.distortion import estimate_distortion
from pointsec_ros.purify.noise import Draw
from pointsec_ros.purify.purifier import SIZE_BANDS, Purifier
from pointsec_ros.scene.objects import Objects


@dataclass(frozen=True)
class PlaneFitSchedule:
    rounds: int
    steps: int  # at most, in each round
    depths: tuple[int, ...]  # for each quartile of the clean data's distortion

    def purify(self, purifier: Purifier, objects: Objects, draw: Draw) -> Tensor:
        points, distinct = objects.points, objects.distinct
        packing = packing_for(purifier, points, distinct)
        rows, radii = packing.pack(points), _radii(points)
        for _ in range(self.rounds):
            distortions = estimate_distortion(rows.detach(), packing) / radii
            depth = packing.spread(self.first_depths(purifier, distortions, distinct))
            rows = purifier.diffuse(
                rows, packing, depth, self.steps, lambda: packing.pack(draw(points))
            )
        return packing.unpack(rows)

    def distortions(self, purifier: Purifier, objects: Objects) -> Tensor:
        packing = packing_for(purifier, objects.points, objects.distinct)
        return estimate_distortion(packing.pack(objects.points), packing) / _radii(objects.points)

    def first_depths(self, purifier: Purifier, distortions: Tensor, distinct: Tensor) -> Tensor:
        passed = distortions[:, None] > purifier.quartiles[purifier.size_band(distinct)]
        # Sums of plain numbers: a tensor of the depths would be an upload, which waits on a GPU.
        rises = (passed[:, i] * (b - a) for i, (a, b) in enumerate(pairwise(self.depths)))
        return sum(rises, torch.full_like(distinct, self.depths[0], dtype=torch.long))

    def calibrate(self, purifier: Purifier, clean: Objects) -> None:
        """A size band with few objects takes the quartiles of all."""
        distortions, bands = self.distortions(purifier, clean), purifier.size_band(clean.distinct)
        shares = distortions.new_tensor([0.25, 0.5, 0.75])
        for band in range(SIZE_BANDS):
            own = distortions[bands == band]
            purifier.quartiles[band] = (own if len(own) >= 20 else distortions).quantile(shares)


PAPER = PlaneFitSchedule(rounds=4, steps=max(DEPTHS), depths=DEPTHS)


def _radii(points: Tensor) -> Tensor:
    """Distortion counts in radii, as in the paper: in metres it would follow size alone."""
    return points.square().sum(2).amax(1).sqrt().clamp_min(1e-6)
