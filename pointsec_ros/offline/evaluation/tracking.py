"""The tracker's totals and settled classes, on runs of consecutive labelled sweeps."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from pointsec_ros.arrays import Ints
from pointsec_ros.clouds.files import PERIOD_NS
from pointsec_ros.offline.datasets.census import Census
from pointsec_ros.offline.datasets.sweeps import Sweep
from pointsec_ros.offline.evaluation.road import class_indices, f1_cells, no_tally
from pointsec_ros.offline.evaluation.tables import Cell, Table, percent
from pointsec_ros.pipeline import Scene
from pointsec_ros.scene.tracking import Tracker, Tracks
from pointsec_ros.scene.tracking.filters import COUNTED_SWEEPS

SHORTEST_RUN = 10  # sweeps, which are taken as 10 Hz
_ALONE, _TRACKED = "each sweep alone", "tracked"


class TrackingScores:
    """It has no tables if the sweeps hold no run whose labels tell individuals apart."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes, self._runs = list(classes), list[_Run]()

    def add(self, sweep: Sweep, scene: Scene) -> None:
        if not self._runs or self._runs[-1].next != (sweep.scene, sweep.number):
            self._runs = [*self._scored(), _Run(self._classes)]
        self._runs[-1].add(sweep, scene)

    def tables(self) -> Iterator[Table]:
        if not (runs := self._scored()):
            return
        totals = [row for run in runs for row in run.totals()]
        yield Table("Distinct road users in consecutive runs", totals)
        sightings, rows = sum(run.sightings for run in runs), list[dict[str, Cell]]()
        for way in (_ALONE, _TRACKED):
            changes = sum(run.changes[way] for run in runs)
            scores = f1_cells(np.sum([run.tallies[way] for run in runs], 0), self._classes)
            rows.append({"classes": way, **scores, "changes of class": changes})
            rows[-1]["% of sightings"] = percent(changes, sightings)
        rows[-1]["ms a sweep"] = float(np.median([ms for run in runs for ms in run.milliseconds]))
        yield Table(f"Tracking, over {sightings} sightings of labelled road users", rows)

    def _scored(self) -> "list[_Run]":
        return [r for r in self._runs if r.is_followed and len(r.milliseconds) >= SHORTEST_RUN]


class _Run:
    def __init__(self, classes: list[str]) -> None:
        self._classes, self._tracker = classes, Tracker(classes)
        self._last_classes: dict[tuple[str, str], int] = {}
        self._labelled, self._judged = Counter[tuple[str, int]](), Counter[int]()
        self._counted: dict[int, int] = {}
        self.next, self.is_followed = ("", 0), False  # the scene and number that would continue it
        self.tallies = {way: no_tally(classes) for way in (_ALONE, _TRACKED)}
        self.changes, self.sightings, self.milliseconds = Counter[str](), 0, list[float]()

    def add(self, sweep: Sweep, scene: Scene) -> None:
        self.next = sweep.scene, sweep.number + 1
        # Boxes without tracks are numbered anew in each sweep.
        is_boxed = sweep.is_ground is None
        self.is_followed |= bool(sweep.tracks) if is_boxed else sweep.instances is not None
        start = time.thread_time()
        tracks = self._tracker.update(scene, len(self.milliseconds) * PERIOD_NS)
        self.milliseconds.append(1e3 * (time.thread_time() - start))
        census = Census(sweep, len(self._classes))
        names, users = _names(sweep, census), census.match(scene.point_object, len(scene.labels))[0]
        counted = np.flatnonzero(census.counted).tolist()
        self._labelled.update((names[user], census.labels[user]) for user in counted)
        self._judged.update(tracks.ids[_where_labelled(sweep, scene)].tolist())
        self._counted = _counted(tracks) | self._counted
        self.sightings += int(np.count_nonzero(users >= 0))
        for way, said in (
            (_ALONE, class_indices(scene, self._classes)),
            (_TRACKED, tracks.classes),
        ):
            self.tallies[way] += census.tally(scene.point_object, said)
            for user, label in zip(users[users >= 0], said[users >= 0].tolist(), strict=True):
                self.changes[way] += self._last_classes.get((way, names[user]), label) != label
                self._last_classes[way, names[user]] = label

    def totals(self) -> Iterator[dict[str, Cell]]:
        true = Counter(label for (_, label), n in self._labelled.items() if n >= COUNTED_SWEEPS)
        judged = (track for track in self._counted if self._judged[track] >= COUNTED_SWEEPS)
        ours = Counter(self._counted[track] for track in judged)
        for index, (name, total) in enumerate(self._tracker.totals.items()):
            yield {
                "run": f"{self.next[0]}, {len(self.milliseconds)} sweeps",
                "class": name,
                "labelled": true[index],
                "counted where labelled": ours[index],
                "counted all around": total,
            }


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
