"""`classify`: from clear sweeps with the model, or from a protected bag with no key."""

import json
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator

from tqdm import tqdm

from pointsec_ros.cli.common import each, fail_if_left_out, perceiver, progress, sweep_topic
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import CLASSES, PROTECTED, Header, deserialise
from pointsec_ros.clouds.records import Record, Recording
from pointsec_ros.clouds.sources import Setbacks, open_recording
from pointsec_ros.errors import CloudError, RefusedError
from pointsec_ros.latent.public import LatentReader, Reading
from pointsec_ros.seal import topics
from pointsec_ros.seal.proof import ClassesChecker

Readings = Iterator[tuple[Header, Reading]]


def classify(options: Namespace) -> None:
    with open_recording(options.input) as recording:
        latent = [name for name in recording.names() if name.endswith(topics.LATENT.name)]
        if options.vehicle:
            readings = _signed(recording, options)
        elif latent and options.topic in (None, *latent):
            only = latent[0] if len(latent) == 1 else options.topic
            readings = _latent(recording, recording.cloud_topic(only), options)
        elif recording.names(PROTECTED) and not options.topic:
            raise CloudError(f"{recording.name} discloses no classes: decrypt it first")
        else:
            readings = _clear(recording, options)
        for header, reading in readings:
            tqdm.write(_as_json(header, reading) if options.json else _as_text(header, reading))


def _clear(recording: Recording, options: Namespace) -> Readings:
    name, perceive = sweep_topic(recording, options.topic), perceiver(options)

    def work(record: Record) -> tuple[Header, Reading]:
        cloud = Cloud.from_wire(record.wire)
        return cloud.header, Reading(perceive(cloud).labels, None)

    setbacks = Setbacks(recording.name)
    yield from setbacks.past(progress(recording, [name]), work)
    fail_if_left_out(setbacks)


def _latent(recording: Recording, name: str, options: Namespace) -> Readings:
    read = LatentReader(options.model)

    def work(record: Record) -> tuple[Header, Reading]:
        cloud = Cloud.from_wire(record.wire)
        return cloud.header, read(cloud)

    return each(recording, [name], work)


def _signed(recording: Recording, options: Namespace) -> Readings:
    check = ClassesChecker(options.vehicle)
    names = [name for name in recording.names(CLASSES) if name.endswith(topics.CLASSES.name)]
    if not recording.count(names):
        raise RefusedError(f"{recording.name} holds no signed classes")

    def work(record: Record) -> tuple[Header, Reading]:
        classes = deserialise(CLASSES, record.wire)
        check(classes)
        return Header.of(classes), Reading(classes.labels, None)

    return each(recording, names, work)


def _as_json(header: Header, reading: Reading) -> str:
    parts = {} if reading.parts is None else {"parts": reading.parts.tolist()}
    return json.dumps({**vars(header), "labels": reading.labels, **parts})


def _as_text(header: Header, reading: Reading) -> str:
    counts = ", ".join(f"{count} {name}" for name, count in sorted(Counter(reading.labels).items()))
    if reading.parts is not None:
        shares = sorted(Counter(reading.parts.ravel().tolist()).items())
        counts += "; points by part: " + ", ".join(f"{part}: {count}" for part, count in shares)
    return f"{header.stamp_ns / 1e9:.3f}  {counts or 'no objects'}"
