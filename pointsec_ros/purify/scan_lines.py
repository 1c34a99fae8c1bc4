"""Distortion as a LiDAR shows it: real returns lie on scan lines, and moved points leave them.

Nothing is known of the sensor. The ground of the same sweep shows how straight and how smooth
its lines are, and whether it has any.
"""

from dataclasses import dataclass, replace

from torch import Tensor

from pointsec_ros.compute.kernels.cpu.tampering import LEAST_REFERENCE, WIDEST_LINE
from pointsec_ros.compute.kernels.scan_lines import Rating, SensorView
from pointsec_ros.scene.ground import Ground
from pointsec_ros.scene.objects import Findings, Objects

# Lengths are in metres.
_LEAST_ON_LINES = 0.85  # of the ground, or else the sweep has no usable lines
_WIDEST_GAP = 0.075  # as voxels of 0.12 leave: larger ones blend lines together
_OFF_CENTRE = 0.3  # between the origin and the sensor does no harm
_ROOF = 1.8


@dataclass(frozen=True)
class Sighting:
    """The objects from one guess at the sensor's height. To make one never waits on a GPU."""

    height: float
    rating: Tensor
    findings: Findings

    @classmethod
    def of(cls, xyz: Tensor, ground: Ground, objects: Objects, height: float = 0) -> "Sighting":
        view = SensorView(xyz.detach(), height)
        rating, said = view.judge(ground.nodes, objects.points.detach(), objects.distinct)
        return cls(height, rating, Findings(*said))


def inspect(
    xyz: Tensor, ground: Ground, objects: Objects, first: Sighting | None = None
) -> Objects:
    """The objects with their findings, if the sweep has lines.

    `first` is the sighting from the origin, if it has been made.
    """
    if not objects:
        return objects

    def rated(height: float, made: Sighting | None = None) -> tuple[Sighting, Rating]:
        seen = made or Sighting.of(xyz, ground, objects, height)
        return seen, Rating(*seen.rating.tolist())

    sightings = [rated(0, first)]
    if (rating := sightings[0][1]).ground_points < LEAST_REFERENCE:
        return objects
    # A frame such as base_link has its origin on the ground, far below the sensor.
    if abs(rating.floor) < _OFF_CENTRE:
        sightings.append(rated(rating.floor + _ROOF))
    sightings += [rated(s.height + r.rise) for s, r in sightings if abs(r.rise) > _OFF_CENTRE]
    seen, rating = min(sightings, key=lambda pair: pair[1].crookedness)
    straight = rating.on_lines >= _LEAST_ON_LINES and rating.tolerance <= WIDEST_LINE
    if not (straight and rating.voxel_gap < _WIDEST_GAP):
        return objects
    findings = replace(seen.findings, sensor_height=seen.height + rating.rise)
    return replace(objects, findings=findings)
