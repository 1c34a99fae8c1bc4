"""The road users of a drive over time, from what was published and sealed."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from pointsec_ros.clouds.boxes import BACKGROUND, class_colours
from pointsec_ros.clouds.messages import TOTALS, deserialise
from pointsec_ros.offline.evaluation.drive.page import Picture, Section
from pointsec_ros.offline.evaluation.drive.round_trip import RoundTrip, Trip
from pointsec_ros.offline.evaluation.picture import add_class_legend
from pointsec_ros.offline.evaluation.tables import Cell, Table
from pointsec_ros.scene.totals import RecordedTotals
from pointsec_ros.scene.tracking.filters import COUNTED_POINTS, COUNTED_RANGE, COUNTED_SWEEPS
from pointsec_ros.seal import topics

_MOST_NUMBERED = 60  # tracks; more ids could not be read


class History:
    def __init__(self, classes: Sequence[str]) -> None:
        self._classes, self._totals = list(classes), RecordedTotals()
        self._colours = [tuple(colour) for colour in class_colours(classes)]
        self.in_view = {name: list[int]() for name in classes}
        self._passed = defaultdict[str, list[int]](list)
        # Sweep, x, y and class, by the number of fresh starts and the id.
        self._tracks = defaultdict[tuple[int, int], list[tuple[int, float, float, int]]](list)

    def add(self, trip: Trip) -> None:
        arrays, sweep = trip.message.sealed_objects()[0], len(self.in_view[self._classes[0]])
        totals = deserialise(TOTALS, trip.published[topics.TOTALS])
        counts = dict(zip(totals.labels, totals.counts.tolist(), strict=True))
        self._totals.add(counts, trip.message.header.stamp_ns)
        for name, count in self._totals.counts.items():
            self._passed[name].append(count)
        for index, name in enumerate(self._classes):
            self.in_view[name].append(int(np.count_nonzero(arrays["classes"] == index)))
        rows = (arrays["tracks"].tolist(), trip.found.places.tolist(), arrays["classes"].tolist())
        for track, (x, y, _), index in zip(*rows, strict=True):
            if self._classes[index] != BACKGROUND:
                self._tracks[self._totals.starts, track].append((sweep, x, y, index))

    def section(self) -> Section:
        rows: list[dict[str, Cell]] = [
            {
                "class": name,
                "passed": self._totals.counts.get(name),
                "mean in a sweep": float(np.mean(counts)),
                "most in a sweep": max(counts),
            }
            for name, counts in self.in_view.items()
        ]
        return Section(
            Table("Road users", rows),
            f"Each is counted once as passed, when it has been within {COUNTED_RANGE:g} m with "
            f"{COUNTED_POINTS} points in {COUNTED_SWEEPS} sweeps. Subscribers get these totals.",
        )

    def tracks_picture(self, seconds: Sequence[float]) -> Picture:
        figure = Figure((14, 6.5), layout="constrained")
        distances, paths = figure.subplots(1, 2, width_ratios=(4, 3))
        tracks = {
            key: np.array(rows) for key, rows in self._tracks.items() if len(rows) >= COUNTED_SWEEPS
        }
        over_time = [
            np.column_stack([np.take(seconds, rows[:, 0].astype(int)), np.hypot(*rows[:, 1:3].T)])
            for rows in tracks.values()
        ]
        colours = [self._colours[int(rows[-1, 3])] for rows in tracks.values()]
        reach = 1.25 * COUNTED_RANGE
        _draw_lines(distances, over_time, colours)
        distances.axhline(COUNTED_RANGE, color="#888888", linestyle=":")
        distances.set(title="Distance from the sensor", xlabel="seconds", ylabel="metres")
        distances.set(ylim=(0, reach))
        _draw_lines(paths, [rows[:, 1:3] for rows in tracks.values()], colours)
        for (_, track), rows in tracks.items() if len(tracks) <= _MOST_NUMBERED else ():
            paths.annotate(str(track), rows[-1, 1:3], (3, 3), textcoords="offset points", size=8)
        paths.plot(0, 0, "k+", markersize=12)
        paths.set(title="Paths around the sensor", xlabel="metres", aspect="equal")
        paths.set(xlim=(-reach, reach), ylim=(-reach, reach))
        add_class_legend(figure, self._classes[:-1], np.array(self._colours[:-1]))
        return Picture.of(
            "Tracks",
            "Each line is one road user, with a dot and its id where it was last seen. The view "
            "moves with the sensor, so parked cars draw lines too. Only a key holder has these.",
            figure,
        )

    def timeline_picture(self, round_trip: RoundTrip) -> Picture:
        figure, seconds = Figure((14, 3.8), layout="constrained"), round_trip.seconds
        passed, in_view, latency = figure.subplots(1, 3)
        for name, colour in zip(self._classes, self._colours, strict=True):
            if name != BACKGROUND:
                passed.step(seconds, self._passed[name], ".-", where="post", color=colour, ms=3)
                in_view.plot(seconds, self.in_view[name], ".-", color=colour, ms=3)
        latency.plot(seconds, round_trip.latencies, ".-", color="#444444", ms=3)
        if round_trip.period:
            latency.axhline(round_trip.period, color="#c53030", linestyle=":")
        titles = ("Passed so far", "In each sweep", "Protection (ms)")
        for axes, title in zip((passed, in_view, latency), titles, strict=True):
            axes.set(title=title, xlabel="seconds", ylim=(0, max(1, 1.05 * axes.get_ylim()[1])))
            axes.yaxis.get_major_locator().set_params(integer=True)
        return Picture.of(
            "Over time",
            "What a subscriber can count, and the time that each sweep took. "
            "The dotted line is the sensor's period.",
            figure,
        )


def _draw_lines(axes: Axes, lines: list[np.ndarray], colours: list[tuple[float, ...]]) -> None:
    axes.add_collection(LineCollection(lines, colors=colours, linewidths=1.5))
    ends = np.array([line[-1] for line in lines]).reshape(-1, 2)
    axes.scatter(ends[:, 0], ends[:, 1], s=16, color=colours or None)
