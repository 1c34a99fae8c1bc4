"""Every sweep of a drive through protection and back, with what each cost and gave."""

import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.records import Record
from pointsec_ros.errors import FrameError
from pointsec_ros.model import Recognition
from pointsec_ros.offline.evaluation.stopwatch import Stopwatch
from pointsec_ros.offline.evaluation.tables import Cell, Table, percent, spread
from pointsec_ros.pipeline import Perceiver
from pointsec_ros.protection import Protector
from pointsec_ros.scene.clusters import Clusters
from pointsec_ros.scene.ground import Ground
from pointsec_ros.scene.mount import Frame
from pointsec_ros.seal import topics
from pointsec_ros.seal.keys import throwaway_pair
from pointsec_ros.seal.restoration import Restoration


class Witness(Perceiver):
    """Remembers what the vehicle itself last saw."""

    frame: Frame | None
    seen: Recognition

    def unpack(self, cloud: Cloud) -> tuple[Tensor, Frame | None]:
        xyz, self.frame = super().unpack(cloud)
        return xyz, self.frame

    def recognise(
        self, xyz: Tensor, *, purify: bool = True
    ) -> tuple[Ground, Clusters, Recognition]:
        ground, clusters, self.seen = super().recognise(xyz, purify=purify)
        return ground, clusters, self.seen


class RoundTrip:
    """Keeps a few numbers a sweep, and no sweep."""

    def __init__(self, witness: Witness) -> None:
        vehicle, self._reader = throwaway_pair()
        self.witness, self._protect = witness, Protector(vehicle, witness)
        self._watch = Stopwatch(witness.model.device)
        self._series: dict[str, list[Any]] = defaultdict(list)

    def __call__(self, record: Record) -> tuple[topics.Publication, Restoration]:
        def refuse(error: FrameError) -> None:
            raise error

        quiet, self.witness.after_stage = self.witness.after_stage, self._watch.lap
        try:
            self._watch.lap("idle")
            start, published = time.perf_counter(), self._protect(record, refuse)
        finally:
            self.witness.after_stage = quiet
        sealed = time.perf_counter()
        message = Restoration(self._reader, published[topics.PROTECTED])
        original, restored = message.original().wire, time.perf_counter()
        found = {
            "time": record.time_ns,
            "whole": 1e3 * (sealed - start),
            "restore": 1e3 * (restored - sealed),
            "exact": bytes(original) == bytes(record.wire),
            "error": self._object_error(message),
            "counts": np.bincount(
                self.witness.seen.classes.cpu().numpy(), minlength=len(self.witness.model.classes)
            ),
            "input": len(record.wire),
        }
        for name, value in (
            found | {topic.name: len(wire) for topic, wire in published.items()}
        ).items():
            self._series[name].append(value)
        return published, message

    def _object_error(self, message: Restoration) -> float:
        seen, frame = self.witness.seen, self.witness.frame
        own = seen.points.cpu().numpy()[
            np.arange(seen.points.shape[1]) < seen.distinct.cpu().numpy()[:, None]
        ]
        back = message.objects(self.witness.model.device).coordinates(np.float64)
        return float(
            np.linalg.norm(back - (frame.leave(own) if frame else own), axis=1).max(initial=0)
        )

    def over_time(self) -> dict[str, list[float]]:
        times, counts = np.array(self._series["time"]), np.array(self._series["counts"])
        by_class = dict(zip(self.witness.model.classes, counts.T.tolist(), strict=True))
        return {
            "seconds": ((times - times[0]) / 1e9).tolist(),
            "latency (ms)": self._series["whole"],
        } | by_class

    def tables(self) -> Iterator[Table]:
        series = {name: np.array(values) for name, values in self._series.items()}
        count, span = len(series["time"]), float(np.ptp(series["time"])) / 1e9
        rate = (count - 1) / span if span else None
        yield Table(
            "Rate",
            [
                {
                    "sweeps": count,
                    "seconds": span,
                    "recorded (Hz)": rate,
                    "protected at most (Hz)": 1e3 / series["whole"].mean(),
                }
            ],
        )
        laps = {name: times for name, times in self._watch.laps.items() if name != "idle"}
        laps |= {
            "whole protection": self._series["whole"],
            "restoring the original": self._series["restore"],
        }
        yield Table(
            "Latency by stage (ms)",
            [{"stage": name, **spread(times)} for name, times in laps.items()],
        )
        rows: list[dict[str, Cell]] = [
            {"class": name, "mean": float(counts.mean()), "most": int(counts.max())}
            for name, counts in zip(self.witness.model.classes, series["counts"].T, strict=True)
        ]
        yield Table("Objects in a sweep", rows)
        sizes = {name: values.mean() for name, values in series.items() if name.startswith("/")}
        sizes = {"input": series["input"].mean(), **sizes, "all public topics": sum(sizes.values())}
        rows = [
            {
                "topic": name,
                "kB a sweep": size / 1e3,
                "MB/s": rate and size * rate / 1e6,
                "% of input": percent(size, sizes["input"]),
            }
            for name, size in sizes.items()
        ]
        yield Table("Bandwidth", rows)
        exact = f"{series['exact'].sum()} of {count}"
        yield Table(
            "Restoring",
            [
                {
                    "originals byte for byte": exact,
                    "largest error of an object's point (mm)": 1e3 * series["error"].max(),
                }
            ],
        )
