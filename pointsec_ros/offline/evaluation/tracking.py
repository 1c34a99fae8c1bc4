"""The tracker's totals and settled classes, on runs of consecutive labelled sweeps."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice

import numpy as np

from pointsec_ros.arrays import Ints
from pointsec_ros.clouds.files import PERIOD_NS
from pointsec_ros.offline.datasets.census import Census
from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.offline.evaluation.road import score_rows
from pointsec_ros.offline.evaluation.tables import Cell, Table, percent
from pointsec_ros.pipeline import Perceiver, Scene
from pointsec_ros.scene.tracking import Tracker, Tracks
from pointsec_ros.scene.tracking.filters import COUNTED_SWEEPS

SHORTEST_RUN = 10  # sweeps, which are taken as 10 Hz
_ALONE, _TRACKED = "each sweep alone", "tracked"


def tracking_tables(perceive: Perceiver, sweeps: Iterable[Sweep]) -> Iterator[Table]:
    """None, if the sweeps hold no run whose labels tell individuals apart."""
    scores = TrackingScores(perceive.model.classes)
    for run in _runs(sweeps):
        scores.add_run((sweep, perceive(sweep.xyz)) for sweep in run)
    return scores.tables()


def _runs(sweeps: Iterable[Sweep]) -> Iterator[Iterator[Sweep]]:
    for _, group in groupby(
        enumerate(sweeps), lambda pair: (pair[1].scene, pair[1].number - pair[0])
    ):
        run = (sweep for _, sweep in group)
        start = list(islice(run, SHORTEST_RUN))
        # Boxes without tracks are numbered anew in each sweep.
        followed = any(s.tracks if s.is_ground is None else s.instances is not None for s in start)
        if len(start) == SHORTEST_RUN and followed:
            yield chain(start, run)


class TrackingScores:
    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = list(classes)
        self._totals: list[dict[str, Cell]] = []
        self._tallies = {way: np.zeros((len(classes) - 1, 3), int) for way in (_ALONE, _TRACKED)}
        self._changes, self._sightings = Counter[str](), 0
        self._milliseconds: list[float] = []

    def add_run(self, run: Iterable[tuple[Sweep, Scene]]) -> None:
        tracker, last_classes = Tracker(self._classes), dict[tuple[str, str], int]()
        labelled, judged, counted = Counter[tuple[str, int]](), Counter[int](), dict[int, int]()
        for count, (sweep, scene) in enumerate(run, 1):
            start = time.thread_time()
            tracks = tracker.update(scene, count * PERIOD_NS)
            self._milliseconds.append(1e3 * (time.thread_time() - start))
            census = Census(sweep, len(self._classes))
            names = _names(sweep, census)
            users = census.match(scene.point_object, len(scene.labels))[0]
            labelled.update(
                (names[n], census.labels[n]) for n in np.flatnonzero(census.counted).tolist()
            )
            judged.update(tracks.ids[_where_labelled(sweep, scene)].tolist())
            counted = _counted(tracks) | counted
            alone = np.array([*map(self._classes.index, scene.labels)], int)
            for way, said in ((_ALONE, alone), (_TRACKED, tracks.classes)):
                self._tallies[way] += census.tally(scene.point_object, said)
                for user, label in zip(users[users >= 0], said[users >= 0], strict=True):
                    self._changes[way] += last_classes.get((way, names[user]), label) != label
                    last_classes[way, names[user]] = label
            self._sightings += int(np.count_nonzero(users >= 0))
        true = Counter(label for (_, label), seen in labelled.items() if seen >= COUNTED_SWEEPS)
        ours = Counter(label for track, label in counted.items() if judged[track] >= COUNTED_SWEEPS)
        self._totals += [
            {
                "run": f"{sweep.scene}, {count} sweeps",
                "class": name,
                "labelled": true[index],
                "counted where labelled": ours[index],
                "counted all around": total,
            }
            for index, (name, total) in enumerate(tracker.totals.items())
        ]

    def tables(self) -> Iterator[Table]:
        if not self._totals:
            return
        yield Table("Distinct road users in consecutive runs", self._totals)
        rows: list[dict[str, Cell]] = [
            {
                "classes": way,
                **{f"{row['class']} F1": row["F1"] for row in score_rows(tally, self._classes)},
                "changes of class": int(self._changes[way]),
                "% of sightings": percent(self._changes[way], self._sightings),
            }
            for way, tally in self._tallies.items()
        ]
        rows[-1]["ms a sweep"] = float(np.median(self._milliseconds))
        yield Table(f"Tracking, over {self._sightings} sightings of labelled road users", rows)


def _names(sweep: Sweep, census: Census) -> dict[int, str]:
    """For each of the sweep's road users, a name that it keeps in the next."""
    if sweep.instances is None:
        return dict.fromkeys(range(len(census.labels)), "")
    users, rows = np.unique(census.instances, return_index=True)
    pairs = zip(users.tolist(), sweep.instances[rows].tolist(), strict=True)
    return {user: sweep.tracks[n] if sweep.tracks else str(n) for user, n in pairs if user >= 0}


def _where_labelled(sweep: Sweep, scene: Scene) -> Ints:
    """The objects that lie mostly where no road user went unlabelled."""
    votes = None if sweep.complete is None else np.where(sweep.complete, 1, -1)
    return np.flatnonzero(np.bincount(scene.point_object + 1, votes, len(scene.labels) + 1)[1:] > 0)


def _counted(tracks: Tracks) -> dict[int, int]:
    ids, classes = tracks.ids[tracks.counted], tracks.classes[tracks.counted]
    return dict(zip(ids.tolist(), classes.tolist(), strict=True))
