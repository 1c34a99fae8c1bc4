"""Give back all that a protected recording holds."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pointsec_ros.clouds.records import FilePiece, Record, Recording
from pointsec_ros.clouds.sinks import Item, open_output
from pointsec_ros.clouds.storage.common import ignore
from pointsec_ros.errors import CloudError, RefusedError
from pointsec_ros.recordings.opening import Opened, Opener
from pointsec_ros.recordings.parts import Contents
from pointsec_ros.seal import topics
from pointsec_ros.seal.envelope import Kind
from pointsec_ros.seal.keys import ReaderKeys
from pointsec_ros.seal.restoration import Restoration

if TYPE_CHECKING:
    import torch

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Decryption:
    keys: ReaderKeys
    purified: bool = False
    as_recorded: bool = False
    device_name: str = "auto"

    @cached_property
    def device(self) -> "torch.device":
        from pointsec_ros.compute.devices import choose_device  # only objects need Torch

        return choose_device(self.device_name)


def decrypt_recording(recording: Recording, output: Path, decryption: Decryption) -> None:
    opener = Opener(recording, decryption.keys)
    objects_only = _is_objects_only(recording, decryption.keys)
    has_others = opener.contents.topics or _has_old_records(opener, recording)
    if objects_only and not decryption.purified:
        if not has_others:
            raise RefusedError(
                f"{recording.name} was sealed with objects only: 'decrypt --purified' gives those"
            )
        _log.warning("its sweeps were sealed with objects only, and come back as those")
    restorer = _Restorer(opener, decryption, objects_only)
    profile = opener.contents.profile if restorer.wants_others else "ros2"
    with open_output(output, profile=profile, as_recorded=decryption.as_recorded) as sink:
        write, count = opener.faults.guarding(sink), 0
        for topic in opener.contents.topics if restorer.wants_others else ():
            write(topic)
        for item in restorer.items():
            write(item)
            count += 1
        if not count and (opener.faults or decryption.purified):
            raise opener.faults.as_failure(f"{recording.name} holds no objects")
        opener.conclude()
    opener.faults.report(output)


def _has_old_records(opener: Opener, recording: Recording) -> bool:
    """Formats 1 and 2 have no table, and their topic for the others is there only if used."""
    return not opener.has_table and bool(recording.count([topics.SEALED.name]))


def _is_objects_only(recording: Recording, keys: ReaderKeys) -> bool:
    """By its first sweep that opens."""
    names = set(recording.names(topics.PROTECTED.type)) - {topics.SEALED.name, topics.CONTEXT.name}
    for record in recording.stored(names, ignore):
        with suppress(RefusedError, CloudError):
            if (message := Restoration(keys, record.wire)).kind == Kind.SWEEP:
                return not message.has_original
    return False


class _Restorer:
    def __init__(self, opener: Opener, decryption: Decryption, objects_only: bool) -> None:
        self._opener, self._decryption = opener, decryption
        self._wants_objects = decryption.purified or objects_only
        self.wants_others = objects_only or not decryption.purified

    def items(self) -> Iterator[Item]:
        lacking = Counter[str]()  # the bytes of each file
        for opened in self._opener.messages():
            try:
                for item in self._items_of(opened, opened.message) if opened.message else ():
                    if isinstance(item, FilePiece):
                        lacking[item.name] = lacking.get(item.name, item.size) - len(item.data)
                    yield item
            except (RefusedError, CloudError) as error:
                self._opener.evidence.refuse(opened.record, error)
        for name, size in (+lacking).items():
            self._opener.faults(f"the file {name!r} lacks {size} of its bytes")

    def _items_of(self, opened: Opened, message: Restoration) -> Iterator[Item]:
        if message.kind == Kind.BLOCK and self.wants_others:
            items = (item for _, item in self._opener.items(message))
            yield from (item for item in items if not isinstance(item, Contents))
        elif message.kind == Kind.RECORD and self.wants_others:
            yield message.original()
        elif self._wants_objects and message.has_objects:
            name = f"{opened.record.topic.name.rpartition('/')[0]}/objects"
            objects = message.objects(self._decryption.device).to_wire()
            yield Record(replace(topics.OBJECTS, name=name), opened.record.time_ns, objects)
        elif message.kind == Kind.SWEEP and not self._wants_objects:
            yield message.original()
