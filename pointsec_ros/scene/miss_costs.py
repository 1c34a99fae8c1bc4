"""What a wrong class costs. The segmenter and the tracker both choose the cheapest class."""

import math
from collections.abc import Sequence

from pointsec_ros.clouds.boxes import BACKGROUND

# Of a miss, where a ghost costs 1.
_COSTS, _USUAL_COST = {"pedestrian": 3.0, "cyclist": 3.0, BACKGROUND: 1.0}, 1.5


def leans(names: Sequence[str]) -> list[float]:
    """Added to each class's calibrated logit, they make the largest the cheapest to report."""
    return [math.log(_COSTS.get(name, _USUAL_COST)) for name in names]
