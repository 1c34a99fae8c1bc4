"""Measure a recording, and write its page and its figures."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib as mpl
import numpy as np
import torch
from matplotlib.figure import Figure
from tqdm import tqdm

from pointsec_ros.clouds.boxes import class_colours
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.records import Record
from pointsec_ros.clouds.sources import Setbacks, open_recording, read_clouds
from pointsec_ros.clouds.staging import staged
from pointsec_ros.errors import CloudError, PointSecError
from pointsec_ros.offline.datasets.sweeps import labelled_drive
from pointsec_ros.offline.evaluation.audit.capture import Capture
from pointsec_ros.offline.evaluation.audit.run import audit
from pointsec_ros.offline.evaluation.drive.page import as_image, page
from pointsec_ros.offline.evaluation.drive.round_trip import RoundTrip, Witness
from pointsec_ros.offline.evaluation.drive.samples import Samples
from pointsec_ros.offline.evaluation.road import sweep_tables
from pointsec_ros.offline.evaluation.tables import Table

_PICTURED = 3


@dataclass(frozen=True)
class Drive:
    path: Path
    topic: str | None = None
    labels: Path | None = None  # a folder with a .label file for each sweep
    pictured: Sequence[int] = ()  # counted from 1; by default the first, middle and last


def write_report(witness: Witness, drive: Drive, output: Path) -> list[Table]:
    """`output` is the page. The figures go beside it first, since the page marks the end."""
    if not witness.model.config.metric:
        raise PointSecError("a drive needs a bundle for road objects")
    torch.manual_seed(0)
    round_trip, samples, images = RoundTrip(witness), Samples(witness), {}
    captured = Capture(witness.model)
    with open_recording(drive.path) as recording, mpl.rc_context({"text.parse_math": False}):
        topic, setbacks = recording.cloud_topic(drive.topic), Setbacks(recording.name)
        if not (count := recording.count([topic])):
            raise CloudError(f"{recording.name} is empty: it holds no clouds")
        if max(drive.pictured, default=0) > count:
            raise PointSecError(f"--sweeps goes past the {count} sweeps of {recording.name}")
        labelled = labelled_drive(drive.path, drive.labels, read_clouds(drive.path, topic), count)
        pictured = drive.pictured or np.linspace(1, count, _PICTURED).round()
        numbers = itertools.count(1)

        def work(record: Record) -> None:
            number = next(numbers)
            published, message = round_trip(record)
            captured.add(record, published, message)
            if number in pictured:
                images[f"Sweep {number}"] = as_image(
                    samples.look(Cloud.from_wire(record.wire), published, message)
                )

        records = tqdm(
            recording.read([topic]), total=count, unit=" sweeps", disable=None, leave=False
        )
        for _ in setbacks.past(records, work):
            pass
        series = round_trip.over_time()
        images = {"Over time": as_image(_timeline(series, witness.model.classes))} | images
    tables = [
        *round_trip.tables(),
        samples.table(),
        _audit(captured),
        *sweep_tables(witness, labelled),
    ]
    facts = {
        "recording": drive.path.name,
        "topic": topic,
        "model": witness.model.digest[:12],
        "device": str(witness.model.device),
        "clouds left out": setbacks.count,
    }
    lead = "; ".join(f"{name}: {value}" for name, value in facts.items())
    figures = facts | {table.title: table.rows for table in tables} | {"Over time": series}
    with staged(output) as draft:
        text = page(
            f"PointSec on {drive.path.name}",
            f"{lead}. This page shows the scene in clear.",
            tables,
            images,
        )
        draft.write_text(text, "utf-8", "backslashreplace")
        output.with_suffix(".json").write_text(json.dumps(figures, indent=1) + "\n")
    return tables


def _audit(captured: Capture) -> Table:
    try:
        return audit(captured)
    except PointSecError as error:
        return Table("Attacks without the key", [{"not run": str(error)}])


def _timeline(series: dict[str, list[float]], classes: list[str]) -> Figure:
    figure = Figure((16, 3.4), layout="constrained")
    objects, latency = figure.subplots(1, 2)
    for name, colour in zip(classes, class_colours(classes), strict=True):
        objects.plot(
            series["seconds"], series[name], ".-", color=tuple(colour), label=name, markersize=3
        )
    objects.set(title="Objects by class", xlabel="seconds", yscale="symlog", ylim=(0, None))
    objects.yaxis.set_major_formatter("{x:g}")
    objects.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    latency.plot(series["seconds"], series["latency (ms)"], ".-", color="#444444", markersize=3)
    latency.set(title="Protection (ms)", xlabel="seconds", ylim=(0, None))
    return figure
