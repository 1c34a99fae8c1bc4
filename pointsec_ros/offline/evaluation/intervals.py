"""Percentages with the half width of their 95% confidence intervals."""

import numpy as np

from pointsec_ros.arrays import Bools, Floats, Ints

_Z = 1.96


def share(right: Bools) -> str:
    """The longer side of Wilson's interval, which does not shrink to nothing at 0 or 100."""
    mean, pull = right.mean(), _Z**2 / len(right)
    half = np.sqrt(pull * mean * (1 - mean) + pull**2 / 4) + abs(0.5 - mean) * pull
    return _text(mean, half / (1 + pull))


def difference(before: Bools, after: Bools) -> str:
    """Of the same objects, by Bonett and Price's adjusted interval."""
    lost, gained = (
        (np.sum(a & ~b) + 1) / (len(a) + 2) for a, b in ((before, after), (after, before))
    )
    variance = (lost + gained - (lost - gained) ** 2) / (len(before) + 2)
    return _text(before.mean() - after.mean(), _Z * np.sqrt(variance))


def class_mean(right: Floats, labels: Ints) -> str:
    """By the normal approximation, as if the objects were independent."""
    groups = [right[labels == label] for label in np.unique(labels)]
    error = np.sqrt(sum(group.var() / len(group) for group in groups)) / len(groups)
    return _text(np.mean([group.mean() for group in groups]), _Z * error)


def _text(mean: float, half: float) -> str:
    return f"{100 * mean:.1f} ± {100 * half:.1f}"
