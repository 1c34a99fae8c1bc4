"""An endless supply of wedges, real and simulated."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Generic, TypeVar

import numpy as np
from numpy.random import Generator

from pointsec_ros.arrays import Floats
from pointsec_ros.offline.datasets.examples import SIMULATED, Example
from pointsec_ros.offline.datasets.forms import RoadData
from pointsec_ros.offline.datasets.labelling import UNKNOWN
from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.offline.simulator import places
from pointsec_ros.offline.simulator.layout import CLASSES
from pointsec_ros.offline.simulator.terrain import random_sweep
from pointsec_ros.offline.training.harvest import harvest
from pointsec_ros.offline.training.segmenter.batches import Wedges
from pointsec_ros.offline.training.segmenter.pasting import Built, Donor, Scanned, Spoofed, paste
from pointsec_ros.offline.training.segmenter.wedges import Rays, Standing, vary

_REAL_SHARE = 0.65  # of the wedges
_BUILT_SHARE = 0.45  # of the pasted objects
_SPOOFED_SHARE = 0.3  # of the real wedges
_MOST_SWEEPS = 600  # that are kept in memory
_DENSE = 80_000  # points, of a sweep that can spare some beams
_LEAST_POINTS, _LARGEST_LOOK_ALIKE = 40, 7.0  # of a real donor; metres
_BUILT = [
    (share * weight, maker, label)
    for weight, mix in [
        (5, places.PEOPLE),
        (8, places.PEOPLE[1:]),
        (1, places.CARS),
        (3.5, places.LORRIES),
        (2.6, places.FITTINGS),
        (0.3, places.SURROUNDS[:-1]),
    ]
    for share, maker, label in mix
]


_T = TypeVar("_T")


class Stock(Generic[_T]):
    """Things that cost more to make than to learn from, so that each is used several times."""

    def __init__(self, make: Callable[[], _T], uses: float, room: int, rng: Generator) -> None:
        self._make, self._uses, self._rng = make, uses, rng
        self._kept: deque[_T] = deque(maxlen=room)

    def draw(self) -> _T:
        if self._rng.random() * min(self._uses, len(self._kept) / 4) < 1:
            self._kept.append(self._make())
            return self._kept[-1]
        return self._kept[self._rng.integers(len(self._kept))]


class Lessons:
    """The simulator knows only the shipped classes, so it can be left out."""

    def __init__(
        self,
        sweeps: Sequence[Sweep],
        objects: Sequence[Example],
        classes: int,
        rng: Generator,
        *,
        simulate: bool,
    ) -> None:
        self._rng, self.background, self._simulate = rng, classes - 1, simulate
        self._real = [Rays.of(sweep, self.background) for sweep in sweeps]
        self._bearings = [_bearings(rays, rng) for rays in self._real]
        # Sweeps of one drive are much alike, and many are labelled only in part.
        drives = Counter(sweep.scene for sweep in sweeps)
        labelled = np.array([np.mean(r.labels[r.standing] != UNKNOWN) for r in self._real])
        self._real_odds = np.cumsum(labelled**0.7 * [drives[s.scene] ** -0.7 for s in sweeps])
        objects = [example for example in objects if self._is_donor(example)]
        self._scanned, self._scanned_odds = [*map(Scanned, objects)], self._donor_odds(objects)
        self._pasted = Stock(self._paste, 2.5, 1500, rng)
        self._simulated = Stock(self._scan, 24, 500, rng)
        self._built = Stock(lambda: Built(*places.draw(_BUILT, rng)), 6, 3000, rng)

    def draw(self) -> Standing:
        rng = self._rng
        if self._real and (not self._simulate or rng.random() < _REAL_SHARE):
            return vary(self._pasted.draw(), rng, self.background)
        rays = self._simulated.draw()
        wedge = rays.wedge(rng.choice(_bearings(rays, rng)), rng, thin=False)
        return vary(wedge, rng, self.background)

    def _paste(self) -> Rays:
        rng, index = self._rng, self._pick(self._real_odds)
        rays, bearing = self._real[index], rng.choice(self._bearings[index]) + rng.normal(0, 0.1)
        wedge = rays.wedge(bearing, rng, thin=len(rays.ranges) > _DENSE)
        donors = [self._donor() for _ in range(rng.integers(10))]
        if rng.random() < _SPOOFED_SHARE:
            donors.append(Spoofed(self.background, rng))
        paste(wedge, [donor for donor in donors if donor], rng, self.background)
        return wedge.only(np.flatnonzero(wedge.standing))

    def _scan(self) -> Rays:
        rays = Rays.of(random_sweep(self._rng), self.background)
        return rays.only(np.flatnonzero(rays.standing))

    def _donor(self) -> Donor | None:
        rng = self._rng
        if not self._simulate or (self._scanned and rng.random() > _BUILT_SHARE):
            return self._scanned[self._pick(self._scanned_odds)] if self._scanned else None
        return self._built.draw()

    def _pick(self, odds: Floats) -> int:
        return int(odds.searchsorted(self._rng.random() * odds[-1]))

    def _is_donor(self, example: Example) -> bool:
        if example.scene == SIMULATED or len(example.xyz) < _LEAST_POINTS:
            return False
        size, distance = np.ptp(example.xyz, axis=0), np.hypot(*example.xyz[:, :2].mean(0))
        odd = size.max() > _LARGEST_LOOK_ALIKE or size[2] < 0.6 or example.clearance > 0.6
        return bool(distance > 3 and not (odd and example.label == self.background))

    def _donor_odds(self, objects: Sequence[Example]) -> Floats:
        """Individuals count about alike, as do classes. Lorries and look-alikes count more."""
        views = Counter(example.individual for example in objects)
        odds = np.array(
            [views[e.individual] ** -0.7 if e.individual else 1 for e in objects], float
        )
        labels = np.array([example.label for example in objects])
        narrow = np.array([np.ptp(e.xyz[:, :2], axis=0).max() < 2 for e in objects], bool)
        odds[narrow & (labels == self.background)] *= 3
        tall = np.array([np.ptp(e.xyz[:, 2]) > 2.1 for e in objects], bool)
        odds[tall & ~narrow & (labels != self.background)] *= 4
        for label in np.unique(labels):
            share = 1.5 if label == self.background else 1
            odds[labels == label] *= share / odds[labels == label].sum()
        return odds.cumsum()


def lessons(data: RoadData, size: int, rng: Generator) -> Iterator[Wedges]:
    """Endless batches of `size` wedges."""
    sweeps, donors, count = _at_most(data.sweeps(), rng), data.objects().examples, len(data.classes)
    wanted = {count - 1} if donors else range(count)
    for sweep in sweeps[:: len(sweeps) // 100 + 1]:
        donors += [example for example in harvest(sweep, rng) if example.label in wanted]
    source = Lessons(sweeps, donors, count, rng, simulate=data.classes == CLASSES)
    del sweeps
    while True:
        yield Wedges.of([source.draw() for _ in range(size)])


def _at_most(sweeps: Iterable[Sweep], rng: Generator) -> list[Sweep]:
    """A reservoir sample."""
    kept = list(islice(rest := iter(sweeps), _MOST_SWEEPS))
    for seen, sweep in enumerate(rest, _MOST_SWEEPS + 1):
        if (slot := rng.integers(seen)) < _MOST_SWEEPS:
            kept[slot] = sweep
    return kept


def _bearings(rays: Rays, rng: Generator) -> Floats:
    """Of some labelled things that stand."""
    rows = np.flatnonzero(rays.standing & (rays.labels != UNKNOWN))
    return rays.azimuths[rng.choice(rows, 200)] if len(rows) else np.zeros(1, np.float32)
