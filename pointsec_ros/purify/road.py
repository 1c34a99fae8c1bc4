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
    noise: float = 0.15  # of the depth's own, since the distortion is most of the noise already
    # What calls for each round. Points thrown by 10, 20 and 30 cm are given one, two and three.
    scatters: tuple[float, ...] = (0, 0.15, 0.18)  # metres, of an object off its lines
    shifts: tuple[float, ...] = (0.007, 0.025, 0.035)  # metres; few clean objects pass the first

    def purify(self, purifier: Purifier, objects: Objects, draw: Draw) -> Tensor:
        with torch.no_grad():
            points, distortions = objects.points, self.distortions(purifier, objects)
        for bound in self.scatters if objects.findings else self.shifts:
            if not len(some := (distortions > bound).nonzero()[:, 0]):
                break
            distinct, noise = objects.distinct[some], self.noise * draw(points)[some]
            purified = purifier(
                points[some], distinct, torch.full_like(distinct, self.depth), noise
            )
            points = points.index_copy(0, some, purified)
        return points

    def distortions(self, purifier: Purifier, objects: Objects) -> Tensor:
        if objects.findings:
            return objects.findings.scatter.clamp_min(1e-3) * objects.findings.off_lines
        points, distinct = objects.points, objects.distinct
        probed = purifier(points, distinct, torch.ones_like(distinct), torch.zeros_like(points))
        return (probed - points).norm(dim=2).mean(1)

    def first_depths(self, _purifier: Purifier, distortions: Tensor, _distinct: Tensor) -> Tensor:
        return (distortions > self.shifts[0]) * self.depth

    def calibrate(self, _purifier: Purifier, _clean: Objects) -> None:
        """Nothing is stored: each sweep calibrates itself, and the probe's scale is the metre."""
