"""Each track's class, from what its sightings were said to be.

Sightings of one object are too alike for their odds to be multiplied, so these are averaged. The
class is then chosen as a single sweep's is, by the cost of a miss: a person is reported at a chance
of a quarter, and would be outvoted in any count of classes or scores.
"""

import math

from numba import njit

from pointsec_ros.arrays import Floats, Ints
from pointsec_ros.scene.tracking.filters import Rows

_FADING = 0.85  # what each sighting leaves of the weight of the earlier ones
_OWN_SAY = 0.35  # of the newest sighting, beside its share in the mean
_LEAST_DOUBT = 0.007  # so that no one sighting outweighs many
_MARGIN, _LEAD = 0.3, 1.2  # to change a class: in log-odds, and as a ratio of votes
_MOST_POINTS = 128


@njit
def settle(
    tracks: Rows,
    rows: Ints,
    classes: Ints,
    scores: Floats,
    points: Ints,
    leans: Floats,
    background: int,
) -> None:
    """First which road user each track would be, and then whether it is one."""
    for index, row in enumerate(rows):
        track, said = tracks[row], classes[index]
        score = min(max(scores[index], _LEAST_DOUBT), 1 - _LEAST_DOUBT)
        odds = math.log(score / (1 - score)) * (-1 if said == background else 1)
        weight = math.sqrt(min(max(points[index], 1), _MOST_POINTS))  # a near view tells more
        track.weight = _FADING * track.weight + weight
        track.odds += (odds - track.odds) * weight / track.weight
        votes, total = track.votes, 0.0
        for label in range(len(votes)):
            votes[label] = _FADING * votes[label] + score * weight * (label == said != background)
            total += votes[label]
        if votes[said] > _LEAD * votes[track.road_user]:
            track.road_user = said

        odds = _OWN_SAY * odds + (1 - _OWN_SAY) * track.odds
        margin = -_MARGIN if track.label == background else _MARGIN
        if track.sightings == 1 or not total:
            track.label = said
        elif background < 0 or odds + leans[track.road_user] + margin > 0:
            track.label = track.road_user
        else:
            track.label = background

        if track.label == said:
            track.score = scores[index]
        elif track.label == background:
            track.score = 1 / (1 + math.exp(odds))
        else:
            track.score = votes[track.label] / total / (1 + math.exp(-odds))
