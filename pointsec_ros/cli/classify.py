"""`classify`: from clear sweeps with the model, or from a protected bag with no key."""

import json
import logging
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from tqdm import tqdm

from pointsec_ros.arrays import Ints
from pointsec_ros.cli.common import fail_if_left_out, perceiver_for, progress, report, sweep_topic
from pointsec_ros.clouds.messages import CLASSES, PROTECTED, TOTALS, Header, deserialise
from pointsec_ros.clouds.records import Record, Recording, Topic
from pointsec_ros.clouds.sources import Setbacks, open_recording
from pointsec_ros.errors import CloudError, PointSecError, RefusedError
from pointsec_ros.latent.public import LatentReader
from pointsec_ros.recordings.verify import verify_recording
from pointsec_ros.scene.totals import RecordedTotals
from pointsec_ros.seal import topics
from pointsec_ros.seal.keys import load_vehicles
from pointsec_ros.seal.proof import ClassesChecker
from pointsec_ros.seal.signatures import Origin

Result = TypeVar("Result")
Count = tuple[dict[str, int], int, bytes]  # running totals, their stamp and their session
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Line:
    """The classes of one sweep."""

    header: Header
    labels: list[str]
    parts: Ints | None = None
    cells: Sequence[tuple[int, int]] = ()

    def as_json(self) -> str:
        parts = {} if self.parts is None else {"parts": self.parts.tolist()}
        cells = {"cells": self.cells} if self.cells else {}
        return json.dumps({**vars(self.header), "labels": self.labels, **parts, **cells})

    def as_text(self) -> str:
        phrases = []
        for name, count in sorted(Counter(self.labels).items()):
            cells = sorted(
                c for c, label in zip(self.cells, self.labels, strict=False) if label == name
            )
            where = " in cells " + " ".join(f"({x},{y})" for x, y in cells) if cells else ""
            phrases.append(f"{count} {name}{where}")
        counts = ", ".join(phrases) or "no objects"
        if self.parts is not None:
            shares = sorted(Counter(self.parts.ravel().tolist()).items())
            counts += "; points by part: " + ", ".join(f"{part}: {count}" for part, count in shares)
        return f"{self.header.stamp_ns / 1e9:.3f}  {counts}"


def classify(options: Namespace) -> None:
    with open_recording(options.input) as recording:
        if options.totals:
            _print_totals(recording, options)
        else:
            for line in _lines(recording, options):
                tqdm.write(line.as_json() if options.json else line.as_text())
        if options.vehicle:
            report(verify_recording(recording, load_vehicles(options.vehicle)))


def _lines(recording: Recording, options: Namespace) -> Iterator[_Line]:
    classes = _public(recording, topics.CLASSES, options.topic)
    if options.vehicle:
        if not classes:
            raise RefusedError(f"{recording.name} holds no signed classes")
        return _from_classes(recording, classes, ClassesChecker(options.vehicle))
    latent = _public(recording, topics.LATENT, options.topic)
    _refuse_several(recording, latent or classes)
    if classes and (not latent or _has_cells(recording, classes)):
        return _from_classes(recording, classes, lambda _: None)
    if latent:
        read = LatentReader(options.model)

        def work(record: Record) -> _Line:
            reading = read(cloud := record.cloud())
            return _Line(cloud.header, reading.labels, reading.parts)

        return _each(recording, latent, work)
    if recording.names(PROTECTED) and not options.topic:
        raise CloudError(f"{recording.name} discloses no classes: decrypt it first")
    name, perceive = sweep_topic(recording, options.topic), perceiver_for(options, recording)
    return _each(
        recording, [name], lambda r: _Line((cloud := r.cloud()).header, perceive(cloud).labels)
    )


def _public(recording: Recording, topic: Topic, wanted: str | None) -> list[str]:
    """Its name for each LiDAR, or for the one `wanted` by its namespace or a public topic."""
    names = [name for name in recording.names(topic.type) if name.endswith(topic.name)]
    if wanted:
        namespace = f"/{wanted.strip('/')}/".partition("/pointsec/")[0].rstrip("/")
        names = [name for name in names if name == namespace + topic.name]
    return [name for name in names if recording.count([name])]


def _refuse_several(recording: Recording, names: list[str]) -> None:
    if len(names) > 1:
        choices = ", ".join(names)
        raise CloudError(f"{recording.name} has several LiDARs: choose a --topic from {choices}")


def _has_cells(recording: Recording, names: list[str]) -> bool:
    messages = (deserialise(CLASSES, record.wire) for record in recording.read(names))
    return next((len(message.cell_x) > 0 for message in messages if message.labels), False)


def _from_classes(
    recording: Recording, names: list[str], check: Callable[[Any], object]
) -> Iterator[_Line]:
    def work(record: Record) -> _Line:
        check(classes := deserialise(CLASSES, record.wire))
        cells = [*zip(classes.cell_x.tolist(), classes.cell_y.tolist(), strict=False)]
        return _Line(Header.of(classes), classes.labels, cells=cells)

    return _each(recording, names, work)


def _each(
    recording: Recording, names: list[str], work: Callable[[Record], Result]
) -> Iterator[Result]:
    """A malformed or altered message is named and left out, and fails the command at its end."""

    def attempt(record: Record) -> Result:
        try:
            return work(record)
        except RefusedError as error:
            raise CloudError(str(error)) from error

    setbacks = Setbacks(recording.name)
    yield from setbacks.past(progress(recording, names), attempt)
    fail_if_left_out(setbacks)


def _print_totals(recording: Recording, options: Namespace) -> None:
    """Of a damaged recording too, though the command then fails."""
    totals = RecordedTotals()
    try:
        for count in _counts(recording, options):
            totals.add(*count)
    except PointSecError:
        if totals.starts:
            print(_totals_text(totals, options))
        raise
    print(_totals_text(totals, options))
    if totals.before:
        _log.warning("the vehicle had counted %d of these before the recording", totals.before)


def _totals_text(totals: RecordedTotals, options: Namespace) -> str:
    phrases = (f"{count} {name}" for name, count in totals.counts.items())
    return json.dumps(totals.counts) if options.json else ", ".join(phrases)


def _counts(recording: Recording, options: Namespace) -> Iterator[Count]:
    if names := _public(recording, topics.TOTALS, options.topic):
        _refuse_several(recording, names)
        checker = options.vehicle and ClassesChecker(options.vehicle)

        def read(record: Record) -> Count:
            message = deserialise(TOTALS, record.wire)
            proof = message.proof.data
            origin = checker.totals(message) if checker else Origin.unpack(proof, with_stream=True)
            counts = dict(zip(message.labels, message.counts.tolist(), strict=False))
            return counts, Header.of(message).stamp_ns, origin.session

        return _each(recording, names, read)
    latent = _public(recording, topics.LATENT, options.topic)
    if options.vehicle or latent or (recording.names(PROTECTED) and not options.topic):
        raise RefusedError(f"{recording.name} holds no signed totals: count its clear sweeps")
    return _tracked(recording, options)


def _tracked(recording: Recording, options: Namespace) -> Iterator[Count]:
    from pointsec_ros.scene.tracking import Tracker

    name, perceive = sweep_topic(recording, options.topic), perceiver_for(options, recording)
    if not perceive.model.config.metric:
        raise PointSecError("--totals needs a bundle for road objects")
    tracker = Tracker(perceive.model.classes)

    def work(record: Record) -> Count:
        cloud = record.cloud()
        stamp_ns = cloud.header.stamp_ns
        return tracker.update_latent(perceive.encode(cloud), stamp_ns).totals, stamp_ns, b""

    return _each(recording, [name], work)
