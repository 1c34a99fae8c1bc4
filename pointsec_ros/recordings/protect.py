"""Seal a recording: its sweeps as protect_node would, and all else in blocks."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pointsec_ros.clouds.messages import PROTECTED
from pointsec_ros.clouds.records import Recording
from pointsec_ros.clouds.sinks import open_output
from pointsec_ros.clouds.sources import Setbacks
from pointsec_ros.errors import CloudError
from pointsec_ros.recordings.losses import Losses, stored_with_progress
from pointsec_ros.recordings.parts import Contents
from pointsec_ros.recordings.sealing import Sealer
from pointsec_ros.recordings.sensors import PUBLIC_NAMES, choose_sensors
from pointsec_ros.seal import topics
from pointsec_ros.seal.keys import VehicleKeys
from pointsec_ros.seal.streams import Session, Stream

if TYPE_CHECKING:
    from pointsec_ros.pipeline import Perceiver
    from pointsec_ros.protection import Protector

_HOUSEKEEPING = ("/rosout", "/parameter_events", "/diagnostics", "/events/write_split")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Protection:
    keys: VehicleKeys
    new_perceiver: "Callable[[], Perceiver]"  # each LiDAR has a mount of its own
    sweep_topics: Sequence[str] = ()
    disclose: str = "class"
    objects_only: bool = False
    drop_others: bool = False

    def protector(self, stream: Stream) -> "Protector":
        perceiver, originals = self.new_perceiver(), not self.objects_only
        from pointsec_ros.protection import Protector  # a bag with no sweep needs no Torch

        return Protector(self.keys, perceiver, self.disclose, originals=originals, stream=stream)


def protect_recording(recording: Recording, output: Path, protection: Protection) -> None:
    _refuse_protected(recording)
    session, losses, setbacks = Session(protection.keys), Losses(), Setbacks(recording.name)
    with open_output(output, sealed=True) as write:
        sensors = choose_sensors(recording, protection.sweep_topics)
        names = _names_to_seal(recording, sensors, protection.drop_others)
        protectors = {
            name: protection.protector(session.stream(namespace + topics.PROTECTED.name, name))
            for name, namespace in sensors.items()
        }
        listed = [
            topic
            for topic, count in recording.stored_counts.items()
            if topic.name in names and not (topic.name in sensors and topic.holds_clouds and count)
        ]
        sealer, number = Sealer(session, Contents(recording.profile, listed), write), 0
        for number, record in enumerate(stored_with_progress(recording, losses, names), 1):
            name = record.topic.name
            if name not in sensors or not record.topic.holds_clouds:
                sealer.add(record)
                continue
            outcome = "left out" if protection.objects_only else "sealed with no classes"
            complain = partial(setbacks.note, number, outcome=outcome)
            if publication := protectors[name](record, complain, sealer.room_for(record)):
                sealer.add_sweep(sensors[name], record.time_ns, publication)
            else:
                losses(f"message {number} has no objects to seal, and its original is not wanted")
        if losses and not number:
            raise losses.as_failure("")
        sealer.end_messages()
        for extra in recording.extras(losses):
            sealer.add_extra(extra)
        sealer.end(len(losses))
    losses.report(output)


def _refuse_protected(recording: Recording) -> None:
    """One with clear topics beside its protected ones is sealed like any other."""
    sealed = recording.names(PROTECTED)
    clear = [
        name
        for name in recording.names()
        if name not in (*sealed, *_HOUSEKEEPING) and not name.endswith(PUBLIC_NAMES)
    ]
    if recording.count(sealed) and not recording.count(clear):
        raise CloudError(
            f"{recording.name} is protected already: 'pointsec share' gives it another reader"
        )


def _names_to_seal(recording: Recording, sensors: dict[str, str], drop_others: bool) -> set[str]:
    if len(sensors) > 1:
        for name, namespace in sensors.items():
            _log.info("the classes of %s go to %s", name, namespace + topics.CLASSES.name)
    if drop_others and not sensors:
        recording.cloud_topic(None)  # which says why, if there is no cloud topic at all
        raise CloudError(f"{recording.name} has no sweeps, so --drop-others would leave nothing")
    if others := [name for name in recording.names() if name not in sensors]:
        _log.info("%s %s", "leaving out" if drop_others else "sealing", ", ".join(others))
    return set(sensors if drop_others else recording.names())
