"""Measure a recording, and write its page and its figures."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count as counting
from pathlib import Path

import matplotlib as mpl
import torch
from tqdm import tqdm

from pointsec_ros.clouds.records import DamageError, Record
from pointsec_ros.clouds.sources import Setbacks, open_recording
from pointsec_ros.clouds.staging import staged
from pointsec_ros.errors import CloudError, PointSecError
from pointsec_ros.offline.datasets.sweeps import DriveLabels
from pointsec_ros.offline.evaluation.audit.capture import Capture
from pointsec_ros.offline.evaluation.audit.run import HOLDS, LEAKS, audit
from pointsec_ros.offline.evaluation.drive.detector import Detector
from pointsec_ros.offline.evaluation.drive.detector_study import DetectorStudy
from pointsec_ros.offline.evaluation.drive.history import History
from pointsec_ros.offline.evaluation.drive.page import Chapters, Finding, Picture, Section, page
from pointsec_ros.offline.evaluation.drive.round_trip import RoundTrip
from pointsec_ros.offline.evaluation.drive.samples import Samples
from pointsec_ros.offline.evaluation.drive.versions import Attack, versions_of
from pointsec_ros.offline.evaluation.road import sweep_tables
from pointsec_ros.offline.evaluation.tables import Table
from pointsec_ros.offline.evaluation.tracking import TrackingScores
from pointsec_ros.pipeline import Perceiver
from pointsec_ros.recordings.mounts import read_static_transforms

_PICTURED, _DETECTED = 3, 11  # sweeps, evenly spaced
_LEAKING = "Does anything leak?"
_ACCURACY = {  # by how each table's title begins
    "Road users": "Each sweep alone, against the labels. Precision is the share of the reported "
    "that are real, recall the share of the real that are reported, and F1 joins the two.",
    "Classes that differ": "Whether the same sweep gets the same classes twice.",
    "Ground": "How well the points taken as ground agree with the labels; 100 is full agreement.",
    "Distinct": "The totals beside the labels' own count. Labels may cover only part of the view.",
    "Tracking": "What settling classes over time does to their accuracy and their steadiness.",
}


@dataclass(frozen=True)
class Drive:
    path: Path
    attack: Attack
    topic: str | None = None
    labels: Path | None = None  # a folder with a .label file for each sweep
    chosen: Sequence[int] = ()  # the sweeps to attack and draw, counted from 1
    detector: Detector | None = None


@dataclass(frozen=True)
class Report:
    facts: dict[str, object]
    verdict: list[Finding]
    chapters: Chapters
    series: dict[str, Sequence[float]]  # a value for each sweep
    damage: DamageError | None  # why some of the recording is not in it

    @property
    def tables(self) -> list[Table]:
        parts = (part for chapter in self.chapters.values() for part in chapter)
        return [part.table for part in parts if isinstance(part, Section)]

    def __str__(self) -> str:
        return "\n".join([*map(str, self.tables), *map(str, self.verdict), ""])

    def write(self, output: Path) -> None:
        """`output` is the page. The figures go beside it first, since the page marks the end."""
        lead = "; ".join(f"{name}: {value}" for name, value in self.facts.items())
        lead += ". This page shows the scene in clear."
        text = page(f"PointSec on {self.facts['recording']}", lead, self.verdict, self.chapters)
        figures = self.facts | {"verdict": {f.question: vars(f) for f in self.verdict}}
        figures |= {table.title: table.rows for table in self.tables} | {"Over time": self.series}
        output.with_suffix(".json").unlink(missing_ok=True)  # that of a killed run
        with staged(output) as draft, staged(output.with_suffix(".json")) as json_draft:
            draft.write_text(text, "utf-8", "backslashreplace")
            json_draft.write_text(json.dumps(figures, indent=1) + "\n")


@mpl.rc_context({"text.parse_math": False, "font.size": 12})
def measure_drive(perceiver: Perceiver, drive: Drive) -> Report:
    model = perceiver.model
    if not model.config.metric:
        raise PointSecError("a drive needs a bundle for road objects")
    torch.manual_seed(0)
    round_trip, history, captured = RoundTrip(perceiver), History(model.classes), Capture(model)
    samples, damage = Samples(perceiver, drive.attack), None
    study = drive.detector and DetectorStudy(drive.detector, model.classes, drive.attack)
    with open_recording(drive.path) as recording:
        topic, setbacks = recording.cloud_topic(drive.topic), Setbacks(recording.name)
        read_static_transforms(recording, perceiver.mount.transforms)
        if not (count := recording.count([topic])):
            raise CloudError(f"{recording.name} is empty: it holds no clouds")
        if max(drive.chosen, default=0) > count:
            raise PointSecError(f"--sweeps goes past the {count} sweeps of {recording.name}")
        pictured = {*(drive.chosen or _spaced(count, _PICTURED))}
        attacked = {*pictured, *(_spaced(count, _DETECTED) if study and not drive.chosen else ())}
        labels, numbers = DriveLabels(drive.path, drive.labels, recording, topic), counting(1)
        accuracy = [  # first, since it finds any fault in the labels
            Section(table, "".join(v for k, v in _ACCURACY.items() if table.title.startswith(k)))
            for table in sweep_tables(perceiver, labels, TrackingScores(perceiver.model.classes))
        ]

        def work(record: Record) -> None:
            number, trip = next(numbers), round_trip(record)
            history.add(trip)
            captured.add(record, trip.published, trip.message)
            if number in attacked:
                versions = versions_of(perceiver, record.cloud(), drive.attack, number)
                if number in pictured:
                    samples.look(number, versions, trip)
                if study:
                    sweep = labels.of(record, number)
                    study.add(versions, sweep.labels if sweep else None)

        records = recording.read([topic])
        try:
            for _ in setbacks.past(tqdm(records, "sweeps", count, False, disable=None), work):
                pass
        except DamageError as error:
            if not round_trip.seconds:
                raise
            damage = error

    leaking, audited = _audit(captured)
    facts = {
        "recording": drive.path.name,
        "topic": topic,
        "model": model.digest[:12],
        "device": str(model.device),
        "clouds left out": setbacks.count,
    } | ({"damage": str(damage)} if damage else {})
    verdict = [round_trip.keeping_up(), round_trip.restoring(), leaking, samples.finding()]
    chapters: dict[str, list[Section | Picture]] = {
        "Your detector": [*study.sections()] if study else [],
        "Who was there": [
            history.section(),
            history.tracks_picture(round_trip.seconds),
            history.timeline_picture(round_trip),
        ],
        "Speed, size and restoring": [*round_trip.sections()],
        "Privacy": [audited],
        "Accuracy": [*accuracy],
        "Under attack": [samples.section(), *samples.pictures],
    }
    series = {"seconds": round_trip.seconds, "latency (ms)": round_trip.latencies}
    verdict += [study.finding()] if study else []
    return Report(facts, verdict, chapters, {**series, **history.in_view}, damage)


def _spaced(count: int, wanted: int) -> list[int]:
    return [1 + (count - 1) * step // (wanted - 1) for step in range(wanted)]


def _audit(captured: Capture) -> tuple[Finding, Section]:
    words = (
        "Each attack gets all that is public. Its score on PointSec (default) must not beat "
        "chance, and must do so on the paper's weak rotation, to show that the attack works."
    )
    try:
        table = audit(captured)
    except PointSecError as error:
        table = Table("Attacks without the key", [{"not run": str(error)}])
        return Finding(_LEAKING, None, "Not tested.", f"The drive is too short: {error}."), Section(
            table, words
        )
    leaks = [str(row["attack"]) for row in table.rows if row["verdict"] == LEAKS]
    held = sum(row["verdict"] == HOLDS for row in table.rows)
    if leaks:
        finding = Finding(_LEAKING, False, "Yes.", f"These beat chance: {'; '.join(leaks)}.")
    else:
        detail = (
            f"None of {len(table.rows)} attacks without the key beat chance; {held} of them broke "
            "the weak control. Classes, totals and timing are public by design."
        )
        finding = Finding(_LEAKING, bool(held) or None, "No leak found.", detail)
    return finding, Section(table, words)
