"""What a schedule must do, and which one a bundle runs on."""

from typing import Protocol

from torch import Tensor

from pointsec_ros.errors import PointSecError
from pointsec_ros.networks.bundle import Config
from pointsec_ros.purify.noise import Draw
from pointsec_ros.purify.plane_fits import PAPER, PlaneFitSchedule
from pointsec_ros.purify.probe import ProbeSchedule
from pointsec_ros.purify.purifier import Purifier
from pointsec_ros.purify.road import RoadSchedule
from pointsec_ros.scene.objects import Objects


class Schedule(Protocol):
    """One way to estimate distortion, and the rounds that follow. Of normalised objects."""

    def purify(self, purifier: Purifier, objects: Objects, draw: Draw) -> Tensor:
        """(B, N, 3)."""

    def distortions(self, purifier: Purifier, objects: Objects, /) -> Tensor:
        """(B,): the estimate that it goes by."""

    def first_depths(self, purifier: Purifier, distortions: Tensor, distinct: Tensor, /) -> Tensor:
        """(B,), of the round that follows the estimate."""

    def calibrate(self, purifier: Purifier, clean: Objects, /) -> None:
        """Store in the purifier what the estimate is on clean objects."""


def find_schedule(name: str, config: Config) -> Schedule:
    if name not in ("fast", "paper"):
        raise PointSecError(f"schedule must be fast or paper, not '{name}'")
    if name == "paper":
        return PAPER
    if choices := config.denoiser.depth_schedules:
        return ProbeSchedule(tuple(sorted(choices, key=lambda choice: choice.least_shift)))
    return RoadSchedule() if config.metric else PlaneFitSchedule(1, 1, config.denoiser.depths)
