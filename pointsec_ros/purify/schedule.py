"""How much noise each depth adds, and in how many steps it is taken out again."""

from dataclasses import dataclass

import numpy as np

from pointsec_ros.errors import PointSecError

DEPTHS = (5, 10, 15, 20)  # one for each quartile of the clean data's distortion


@dataclass(frozen=True)
class Schedule:
    rounds: int
    steps: int  # at most, in each round

    @property
    def single_pass(self) -> bool:
        return self.rounds == self.steps == 1


SCHEDULES = {"fast": Schedule(rounds=1, steps=1), "paper": Schedule(rounds=4, steps=max(DEPTHS))}


def find_schedule(name: str) -> Schedule:
    if name not in SCHEDULES:
        raise PointSecError(f"schedule must be one of {', '.join(SCHEDULES)}, not '{name}'")
    return SCHEDULES[name]


def noise_levels() -> list[float]:
    """Sigma at each depth from 0, for the 1,000-step linear schedule of DDPM.

    Points are kept at their own scale (x_t / sqrt(alpha_t)), so diffusing only adds noise.
    """
    kept = np.cumprod(1 - np.linspace(1e-4, 0.02, 1000)[: max(DEPTHS)])
    return [0.0, *np.sqrt((1 - kept) / kept).tolist()]
