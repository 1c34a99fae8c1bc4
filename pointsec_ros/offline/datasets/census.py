"""Road users counted as objects, as a subscriber counts them, against human labels."""

import numpy as np

from pointsec_ros.arrays import Bools, Floats, Ints
from pointsec_ros.offline.datasets.instances import road_user_instances
from pointsec_ros.offline.datasets.labelling import UNKNOWN
from pointsec_ros.offline.datasets.sweeps import Sweep

RANGE, LEAST_POINTS = 40.0, 20  # metres and points, for a road user to count


class Census:
    """The road users that count in one sweep. The last of the `classes` is the background."""

    def __init__(self, sweep: Sweep, classes: int) -> None:
        self._sweep, self._background = sweep, classes - 1
        self.instances, self.labels = road_user_instances(sweep, self._background)
        self._sizes, near = _measure(sweep.xyz, self.instances, len(self.labels))
        self.counted = near & (self._sizes >= LEAST_POINTS) & (self.labels != UNKNOWN)

    def match(self, point_object: Ints, objects: int) -> tuple[Ints, Bools]:
        """For each object, the counted road user that it is or -1, and whether it can be false."""
        sizes, near = _measure(self._sweep.xyz, point_object, objects)
        both = (point_object >= 0) & (self.instances >= 0)
        shared = np.zeros((objects, len(self.labels)))
        np.add.at(shared, (point_object[both], self.instances[both]), 1)
        same = (2 * shared > sizes[:, None] + self._sizes - shared) & self.counted
        judged = near & (2 * shared[:, ~self.counted].sum(1) <= sizes)
        if self._sweep.complete is not None:
            labelled = point_object[(point_object >= 0) & self._sweep.complete]
            judged &= 2 * np.bincount(labelled, minlength=objects) > sizes
        return same @ np.arange(1, len(self.labels) + 1) - 1, judged

    def tally(self, point_object: Ints, said: Ints) -> Ints:
        """(road-user classes, 3): how many were found, how many are false, and how many count."""
        matched, judged = self.match(point_object, len(said))
        found = np.append(self.labels, UNKNOWN)[matched] == said
        groups = said[found], said[judged & ~found], self.labels[self.counted]
        return np.stack([np.bincount(g, minlength=self._background + 1)[:-1] for g in groups], 1)


def _measure(xyz: Floats, owners: Ints, count: int) -> tuple[Ints, Bools]:
    """Each group's number of points, and whether their mean is in range."""
    rows = np.flatnonzero(owners >= 0)
    sizes = np.bincount(owners[rows], minlength=count)
    x, y = (np.bincount(owners[rows], xyz[rows, axis], count) for axis in range(2))
    return sizes, np.hypot(x, y) <= RANGE * sizes
