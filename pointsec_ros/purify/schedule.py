"""How much noise each depth adds, and in how many steps it is taken out again."""

from dataclasses import dataclass

import numpy as np

from pointsec_ros.errors import PointSecError
from pointsec_ros.networks.bundle import DEPTHS, Course, Denoising


@dataclass(frozen=True)
class Schedule:
    rounds: int
    steps: int  # at most, in each round
    depths: tuple[int, ...]  # for each quartile of distortion
    courses: tuple[Course, ...] = ()  # if any, they replace the rounds; the mildest is first

    @property
    def single_pass(self) -> bool:
        return self.rounds == self.steps == 1 and not self.courses


PAPER = Schedule(rounds=4, steps=max(DEPTHS), depths=DEPTHS)


def find_schedule(name: str, denoiser: Denoising) -> Schedule:
    if name not in ("fast", "paper"):
        raise PointSecError(f"schedule must be fast or paper, not '{name}'")
    courses = tuple(sorted(denoiser.courses, key=lambda course: course.least_shift))
    return PAPER if name == "paper" else Schedule(1, 1, denoiser.depths, courses)


def noise_levels() -> list[float]:
    """Sigma at each depth from 0, for the 1,000-step linear schedule of DDPM.

    Points are kept at their own scale (x_t / sqrt(alpha_t)), so diffusing only adds noise.
    """
    kept = np.cumprod(1 - np.linspace(1e-4, 0.02, 1000)[: max(DEPTHS)])
    return [0.0, *np.sqrt((1 - kept) / kept).tolist()]
