"""An attack's result, with its confidence interval."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from pointsec_ros.arrays import Bools, Floats

CONFIDENCE = 0.9999  # high, because one audit makes many comparisons and must not cry wolf


@dataclass(frozen=True)
class Score:
    value: float
    low: float
    high: float
    chance: float = 0.0

    @property
    def beats_chance(self) -> bool:
        return self.low > self.chance

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


def share(successes: Bools, chance: float) -> Score:
    if not len(successes):
        return Score(np.nan, 0, 1, chance)
    low, high = stats.binomtest(int(successes.sum()), len(successes)).proportion_ci(CONFIDENCE)
    return Score(successes.mean(), low, high, chance)


def mean(values: Floats) -> Score:
    reach = stats.t.ppf((1 + CONFIDENCE) / 2, len(values) - 1) * stats.sem(values)
    return Score(values.mean(), values.mean() - reach, values.mean() + reach)


def distance_from(law: stats.rv_continuous, values: Floats) -> Score:
    """The Kolmogorov-Smirnov distance, give or take what sampling alone can cause."""
    gap = stats.kstest(values, law.cdf).statistic
    reach = stats.kstwobign.ppf(CONFIDENCE) / len(values) ** 0.5
    return Score(gap, max(gap - reach, 0), gap + reach)
