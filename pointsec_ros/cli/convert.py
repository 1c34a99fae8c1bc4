"""`protect`, `decrypt` and `purify`: one recording in, another out."""

import logging
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from pointsec_ros.cli.common import (
    each,
    fail_if_left_out,
    perceiver,
    portable,
    progress,
    sweep_topic,
)
from pointsec_ros.cli.fleet import run_fleet
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import PROTECTED
from pointsec_ros.clouds.records import Record
from pointsec_ros.clouds.sinks import open_output
from pointsec_ros.clouds.sources import Setbacks, open_recording, recordings_in
from pointsec_ros.clouds.staging import refuse_existing
from pointsec_ros.errors import CloudError, PointSecError
from pointsec_ros.seal import topics
from pointsec_ros.seal.keys import ReaderKeys, VehicleKeys
from pointsec_ros.seal.restoration import Restoration

_log = logging.getLogger(__name__)


def protect(options: Namespace) -> None:
    VehicleKeys.load(options.keys)  # so that a mistake shows once, and at once
    _each_recording(protect_one, options, ".protected", options.ray)


def decrypt(options: Namespace) -> None:
    ReaderKeys.load(options.keys)
    _each_recording(decrypt_one, options, ".restored", None)


def _each_recording(
    job: Callable[[Namespace, Path, Path], None], options: Namespace, ending: str, ray: str | None
) -> None:
    source, output = options.input, options.output
    if fleet := recordings_in(source):
        if output.resolve().is_relative_to(source.resolve()):
            raise PointSecError(f"{output} lies within the input: choose another place")
        outputs = {path: output / (name + ending) for name, path in fleet.items()}
        run_fleet(f"{__name__}:{job.__name__}", portable(options), outputs, ray)
    elif ray:
        refuse_existing(output)
        run_fleet(f"{__name__}:{job.__name__}", portable(options), {source: output}, ray)
    else:
        job(options, source, output)


def protect_one(options: Namespace, source: Path, output: Path) -> None:
    keys = VehicleKeys.load(options.keys)
    with open_recording(source) as recording, open_output(output) as write:
        sweeps = sweep_topic(recording, options.topic)
        if others := [name for name in recording.names() if name != sweeps]:
            _log.info(
                "%s %s", "leaving out" if options.drop_others else "sealing", ", ".join(others)
            )
        from pointsec_ros.protection import Protector

        protector = Protector(
            keys, perceiver(options), options.disclose, originals=not options.objects_only
        )

        setbacks = Setbacks(recording.name)
        names = [sweeps] if options.drop_others else [sweeps, *others]
        for number, record in enumerate(progress(recording, names), 1):
            complain = partial(setbacks.note, number, outcome="sealed with no classes")
            sealed = None
            if record.topic.name == sweeps:
                try:
                    sealed = protector(record, complain)
                except CloudError as error:
                    complain(error)
                    if options.objects_only:
                        continue
            for topic, wire in (sealed or protector.publisher.seal_other(record)).items():
                write(Record(topic, record.time_ns, wire))


def decrypt_one(options: Namespace, source: Path, output: Path) -> None:
    keys = ReaderKeys.load(options.keys)
    with open_recording(source) as recording, open_output(output) as write:
        names = recording.names(PROTECTED)
        if options.purified:
            from pointsec_ros.compute.devices import choose_device

            device = choose_device(options.device)
            names = [name for name in names if name != topics.SEALED.name]
        if not recording.count(names):
            raise CloudError(f"{recording.name} holds no protected messages")

        def work(record: Record) -> Record:
            message = Restoration(keys, record.wire)
            if not options.purified:
                return message.original()
            name = f"{record.topic.name.rpartition('/')[0]}/objects"
            objects = message.objects(device).to_wire()
            return Record(replace(topics.OBJECTS, name=name), record.time_ns, objects)

        for record in each(recording, names, work):
            write(record)


def purify(options: Namespace) -> None:
    with open_recording(options.input) as recording, open_output(options.output) as write:
        sweeps, purifier = sweep_topic(recording, options.topic), perceiver(options)

        def work(record: Record) -> Record:
            return replace(record, wire=purifier.purify(Cloud.from_wire(record.wire)).to_wire())

        def sweeps_only() -> Iterator[Record]:
            for record in progress(recording, recording.names()):
                if record.topic.name == sweeps:
                    yield record
                else:
                    write(record)

        setbacks = Setbacks(recording.name)
        for record in setbacks.past(sweeps_only(), work):
            write(record)
    fail_if_left_out(setbacks)
