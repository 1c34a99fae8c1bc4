"""The schedule for road objects: leave the clean alone, and give the rest the rounds they need."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pointsec_ros.purify.noise import Draw
from pointsec_ros.purify.purifier import Purifier
from pointsec_ros.scene.objects import Objects


@dataclass(frozen=True)
class RoadSchedule:
    """It goes by the scan lines, or where there are none by how far the denoiser moves a point."""

    depth: int = 20
    rounds: int = 3  # at most
    noise: float = 0.15  # of the depth's own, since the distortion is most of the noise already
    usual_shift: float = 0.006  # metres, by the probe: 19 in 20 clean objects stay below it
    settled: float = 0.075  # metres: a round that moves the points less than this is the last

    def needing_work(self, purifier: Purifier, objects: Objects) -> Tensor:
        with torch.no_grad():
            return self.distortions(purifier, objects) > 1

    def purify(self, purifier: Purifier, objects: Objects, draw: Draw) -> Tensor:
        points, some = objects.points, self.needing_work(purifier, objects).nonzero()[:, 0]
        for _ in range(self.rounds):
            if not len(some):
                break
            before, distinct = points[some], objects.distinct[some]
            depth = torch.full_like(distinct, self.depth)
            after = purifier(before, distinct, depth, self.noise * draw(points)[some])
            points = points.index_copy(0, some, after)
            some = some[(after - before).norm(dim=2).mean(1) > self.settled]
        return points

    def distortions(self, purifier: Purifier, objects: Objects) -> Tensor:
        """Above 1 for an object that needs work."""
        if objects.findings:
            return 2.0 * objects.findings.off_lines
        points, distinct = objects.points, objects.distinct
        probed = purifier(points, distinct, torch.ones_like(distinct), torch.zeros_like(points))
        return (probed - points).norm(dim=2).mean(1) / self.usual_shift

    def first_depths(self, _purifier: Purifier, distortions: Tensor, _distinct: Tensor) -> Tensor:
        return (distortions > 1) * self.depth

    def calibrate(self, _purifier: Purifier, _clean: Objects) -> None:
        """Nothing is stored: each sweep calibrates itself, and the probe's scale is the metre."""
