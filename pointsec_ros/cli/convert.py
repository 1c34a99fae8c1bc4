"""`protect`, `decrypt` and `purify`: one recording in, another out."""

import logging
from argparse import Namespace
from dataclasses import replace

from pointsec_ros import topics
from pointsec_ros.cli.common import each, perceiver, sweep_topic
from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import PROTECTED
from pointsec_ros.clouds.records import Record
from pointsec_ros.clouds.sinks import open_output
from pointsec_ros.clouds.sources import open_recording
from pointsec_ros.errors import CloudError
from pointsec_ros.restoration import Restoration
from pointsec_ros.seal.keys import ReaderKeys, VehicleKeys

_log = logging.getLogger(__name__)


def protect(options: Namespace) -> None:
    keys = VehicleKeys.load(options.keys)
    with open_recording(options.input) as recording, open_output(options.output) as write:
        sweeps = sweep_topic(recording, options.topic)
        if others := [name for name in recording.names() if name != sweeps]:
            _log.info(
                "%s %s", "leaving out" if options.drop_others else "sealing", ", ".join(others)
            )
        from pointsec_ros.pipeline import Protector

        protector = Protector(keys, perceiver(options), options.disclose)

        def work(record: Record) -> None:
            seal = protector if record.topic.name == sweeps else protector.publisher.seal_other
            for topic, wire in seal(record).items():
                write(Record(topic, record.time_ns, wire))

        for _ in each(recording, [sweeps] if options.drop_others else [sweeps, *others], work):
            pass


def decrypt(options: Namespace) -> None:
    keys = ReaderKeys.load(options.keys)
    with open_recording(options.input) as recording, open_output(options.output) as write:
        names = recording.names(PROTECTED)
        if options.purified:
            from pointsec_ros.devices import choose_device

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
            if record.topic.name != sweeps:
                return record
            return replace(record, wire=purifier.purify(Cloud.from_wire(record.wire)).to_wire())

        for record in each(recording, recording.names(), work):
            write(record)
