"""One sweep as it was recorded, attacked and purified."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.clouds.cloud import Cloud, usable_points
from pointsec_ros.offline.attacks.kinds import DESCRIPTIONS
from pointsec_ros.offline.attacks.sweeps import attack_sweep
from pointsec_ros.pipeline import Perceiver

CLEAN, PURIFIED = "clean", "clean and purified"
ATTACKED, DEFENDED = "attacked, not purified", "attacked and purified"


@dataclass(frozen=True)
class Attack:
    kind: str
    budget: float  # metres

    def __str__(self) -> str:
        return (
            f"the attack '{self.kind}' ({DESCRIPTIONS[self.kind]}; budget {100 * self.budget:g} cm)"
        )


def versions_of(perceiver: Perceiver, cloud: Cloud, attack: Attack, seed: int) -> dict[str, Cloud]:
    attacked = attack_sweep(perceiver, cloud, attack.kind, attack.budget, seed)
    return {
        CLEAN: cloud,
        PURIFIED: perceiver.purify(cloud),
        ATTACKED: attacked,
        DEFENDED: perceiver.purify(attacked),
    }


def counterparts(clean: Floats, changed: Floats) -> Ints:
    """For each clean point, its own row; or the nearest, if points were added or dropped."""
    if len(clean) == len(changed):
        return np.arange(len(clean))
    rows, found = np.flatnonzero(usable_points(changed)), np.zeros(len(clean), int)
    usable = usable_points(clean)
    found[usable] = rows[cKDTree(changed[rows]).query(clean[usable])[1]]
    return found
