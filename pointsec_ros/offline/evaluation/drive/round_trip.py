"""Every sweep of a drive through protection and back, with what each cost and gave."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pointsec_ros.clouds.records import Record
from pointsec_ros.latent.objects import LatentObjects
from pointsec_ros.offline.evaluation.drive.page import Finding, Section
from pointsec_ros.offline.evaluation.stages import perceive_by_stage
from pointsec_ros.offline.evaluation.stopwatch import Stopwatch
from pointsec_ros.offline.evaluation.tables import Cell, Table, percent, spread
from pointsec_ros.pipeline import Perceiver, Scene
from pointsec_ros.protection import Protector, warm_up
from pointsec_ros.seal import topics
from pointsec_ros.seal.keys import throwaway_pair
from pointsec_ros.seal.restoration import Restoration

_WHOLE = "whole protection"


@dataclass(frozen=True)
class Trip:
    """One sweep, as the vehicle, a subscriber and the key holder have it."""

    scene: Scene
    found: LatentObjects
    published: topics.Publication
    message: Restoration


class _Figures(NamedTuple):
    time_ns: int
    exact: bool
    object_error: float  # metres


class RoundTrip:
    """Keeps a few numbers a sweep, and no sweep."""

    def __init__(self, perceiver: Perceiver) -> None:
        vehicle, self._reader = throwaway_pair()
        warm_up(perceiver)
        self._perceiver, self._protector = perceiver, Protector(vehicle, perceiver)
        self._sweeps: list[_Figures] = []
        self._laps = defaultdict[str, list[float]](list)
        self._bytes = Counter[str]()

    def __call__(self, record: Record) -> Trip:
        model, watch = self._perceiver.model, Stopwatch(self._perceiver.model.device)
        watch.lap("idle")
        watch.laps.clear()
        perception, found = perceive_by_stage(self._perceiver, watch, record.cloud().checked())
        published = self._protector.seal(record, found)
        watch.lap("track, mask and seal")
        watch.laps[_WHOLE] = [sum(times[0] for times in watch.laps.values())]
        message = Restoration(self._reader, published[topics.PROTECTED])
        exact = bytes(message.original().wire) == bytes(record.wire)
        watch.lap("restoring the original")

        scene = perception.scene(model.classes)
        errors = message.objects(model.device).coordinates(np.float64)
        errors -= np.concatenate([errors[:0], *scene.objects])
        self._sweeps.append(
            _Figures(record.time_ns, exact, np.linalg.norm(errors, axis=1).max(initial=0))
        )
        for stage, times in watch.laps.items():
            self._laps[stage] += times
        sizes = {topic.name: len(wire) for topic, wire in published.items()}
        self._bytes.update({"input": len(record.wire), **sizes})
        self._bytes["all public topics"] += sum(sizes.values())
        return Trip(scene, found, published, message)

    @property
    def seconds(self) -> list[float]:
        return [(sweep.time_ns - self._sweeps[0].time_ns) / 1e9 for sweep in self._sweeps]

    @property
    def latencies(self) -> list[float]:
        return self._laps[_WHOLE]

    @property
    def period(self) -> float | None:
        """The usual milliseconds between sweeps, which a gap does not change."""
        steps = np.diff(self.seconds)
        return round(1e3 * float(np.median(steps[steps > 0])), 6) if (steps > 0).any() else None

    def keeping_up(self) -> Finding:
        question = "Does it keep up with the sensor?"
        detail = f"A sweep takes {np.median(self.latencies):.0f} ms on this machine"
        if not (period := self.period):
            return Finding(question, None, "Not known.", f"{detail}; the recording has no rate.")
        late, count = sum(time > period for time in self.latencies), len(self.latencies)
        detail += f", and one comes every {period:.0f} ms. {late} of {count} took longer than that."
        if late <= count / 100:
            return Finding(question, True, "Yes.", detail)
        if np.mean(self.latencies) < period:
            return Finding(question, None, "On average.", detail)
        return Finding(question, False, "No.", detail)

    def restoring(self) -> Finding:
        exact, count = sum(sweep.exact for sweep in self._sweeps), len(self._sweeps)
        detail = f"{exact} of {count} sweeps came back byte for byte with the key."
        whole = exact == count
        return Finding("Is everything restored?", whole, "Yes." if whole else "No.", detail)

    def sections(self) -> list[Section]:
        count, rate = len(self._sweeps), self.period and 1e3 / self.period
        rates: dict[str, Cell] = {
            "sweeps": count,
            "seconds": float(np.ptp(self.seconds)),
            "recorded (Hz)": rate,
            "protected at most (Hz)": 1e3 / float(np.mean(self.latencies)),
        }
        restoring: dict[str, Cell] = {
            "originals byte for byte": f"{sum(sweep.exact for sweep in self._sweeps)} of {count}",
            "largest error of an object's point (mm)": 1e3
            * float(max(sweep.object_error for sweep in self._sweeps)),
        }
        stages = [{"stage": name, **spread(times)} for name, times in self._laps.items()]
        sizes: list[dict[str, Cell]] = [
            {
                "topic": name,
                "kB a sweep": size / count / 1e3,
                "MB/s": rate and size / count * rate / 1e6,
                "% of input": percent(size, self._bytes["input"]),
            }
            for name, size in self._bytes.items()
        ]
        return [
            Section(
                Table("Rate", [rates]),
                "The sensor's rate, and the most that this machine could protect. "
                "Cloud files without stamps in their names are taken as 10 Hz.",
            ),
            Section(
                Table("Restoring", [restoring]),
                "The key gives back each original exactly, and each purified object nearly so.",
            ),
            Section(
                Table("Latency by stage (ms)", stages),
                "Where a sweep's time goes. The stages ran one after another here, "
                "while a node seals the original alongside them.",
            ),
            Section(
                Table("Bandwidth", sizes),
                "What each public topic puts on the network, beside the clear cloud.",
            ),
        ]
