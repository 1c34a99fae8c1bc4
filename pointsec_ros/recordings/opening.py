"""Open a protected recording's messages with a reader's key, and verify it on the way."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from pointsec_ros.clouds.messages import PROTECTED
from pointsec_ros.clouds.records import BagFacts, FilePiece, Record, Recording
from pointsec_ros.clouds.storage.common import ignore
from pointsec_ros.errors import CloudError, RefusedError
from pointsec_ros.recordings import parts
from pointsec_ros.recordings.evidence import Evidence, StreamId
from pointsec_ros.recordings.losses import stored_with_progress
from pointsec_ros.recordings.verdict import Status, judge
from pointsec_ros.seal import topics
from pointsec_ros.seal.envelope import Envelope, Kind
from pointsec_ros.seal.keys import ReaderKeys
from pointsec_ros.seal.restoration import Restoration

_log = logging.getLogger(__name__)


class Opened(NamedTuple):
    number: int  # among all of the bag's messages
    record: Record
    envelope: Envelope
    message: Restoration | None  # None if this reader has no key to it


class Opener:
    def __init__(self, recording: Recording, keys: ReaderKeys) -> None:
        if not recording.count(recording.names(PROTECTED)):
            raise CloudError(f"{recording.name} holds no protected messages")
        self._recording, self._keys = recording, keys
        self.evidence = Evidence(keys.vehicles)
        self.faults = self.evidence.faults
        self._tables: dict[tuple[bytes, bytes], parts.Contents] = {}  # by signer and session
        self._unsearched = self._find_tables()
        self.contents = next(self._unsearched, None) or parts.Contents()
        self.has_table = bool(self._tables)

    def _find_tables(self) -> Iterator[parts.Contents]:
        """The first block holds the table. The bag is searched on only if that is damaged."""
        for record in self._recording.stored([topics.SEALED.name, topics.CONTEXT.name], ignore):
            with suppress(RefusedError, CloudError):
                message = Restoration(self._keys, record.wire)
                if message.kind == Kind.RECORD:
                    return
                for part in filter(parts.is_contents, message.parts()):
                    contents = parts.decode(memoryview(part or b""), None)
                    assert isinstance(contents, parts.Contents)
                    self._tables[message.origin[:2]] = contents
                    yield contents

    def messages(self) -> Iterator[Opened]:
        """Each genuine protected message, once."""
        seen = set()
        for number, record in enumerate(stored_with_progress(self._recording, self.faults)):
            message = problem = None
            if record.topic.type == PROTECTED:
                try:
                    message = Restoration(self._keys, record.wire)
                except (RefusedError, CloudError) as error:
                    problem = error
            if not (envelope := self.evidence.see(record, message.envelope if message else None)):
                continue
            if problem and envelope.readers:
                self.evidence.refuse(record, problem)
            identity = StreamId.of(envelope.origin), envelope.origin.sequence
            if identity not in seen:
                seen.add(identity)
                yield Opened(number, record, envelope, message)

    def items(self, message: Restoration) -> Iterator[tuple[int, parts.Part]]:
        """Those of a block that were shared with this reader, each with its part's number."""
        session = message.origin[:2]
        while session not in self._tables and next(self._unsearched, None):
            pass
        table = self._tables[session].topics if session in self._tables else None
        for number, part in enumerate(message.parts()):
            if part is not None:
                yield number, parts.decode(part, table)

    def conclude(self, *, replaces_input: bool = False) -> None:
        """Adds what `verify` would find to the faults, and says what the output leaves out."""
        verdict = judge(self.evidence, self._recording)
        if verdict.status == Status.PART:
            _log.warning("%s is %s", self._recording.name, verdict.summary)
        left_out = sorted(self.evidence.unsigned_topics)
        for extra in self._recording.extras(self.faults):
            if isinstance(extra, FilePiece):
                if not extra.offset and not extra.name.startswith("."):
                    self.faults(f"the file {extra.name!r} is left out, as it is not protected")
            elif not isinstance(extra, BagFacts):
                left_out.append(repr(extra.name))
        if left_out:
            say = self.faults if replaces_input else _log.warning
            say(f"left out, as it is not protected: {', '.join(left_out)}")
