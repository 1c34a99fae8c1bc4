"""Give other readers a protected recording, or a window of it, by wrapping its keys again."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey

from pointsec_ros.clouds.messages import Wire
from pointsec_ros.clouds.records import Record, Recording, Topic
from pointsec_ros.clouds.sinks import open_output
from pointsec_ros.clouds.storage.common import ignore
from pointsec_ros.errors import CloudError, RefusedError
from pointsec_ros.recordings.evidence import StreamId
from pointsec_ros.recordings.losses import stored_with_progress
from pointsec_ros.recordings.opening import Opened, Opener
from pointsec_ros.recordings.parts import Contents
from pointsec_ros.seal import topics
from pointsec_ros.seal.envelope import Flag, Kind, check_envelope, with_wraps
from pointsec_ros.seal.keys import ReaderKeys
from pointsec_ros.seal.restoration import Restoration
from pointsec_ros.seal.sharing import rewrap

_DISCOVERY_NS = 2 * 10**9
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sharing:
    keys: ReaderKeys
    readers: Sequence[X25519PublicKey]
    start: float | None = None  # seconds from the recording's start
    end: float | None = None  # a message at this very time is not in the window


@dataclass
class _Grant:
    """What becomes of one protected message."""

    number: int  # in the bag
    sequence: int
    kind: Kind
    can_open: bool
    is_earlier: bool = False  # than the window
    is_inside: bool = False  # if not, it can still go along, as context
    has_key: bool = False
    parts: set[int] | None = field(default_factory=set)  # of a block; None for all of them


def share_recording(recording: Recording, output: Path, sharing: Sharing) -> None:
    """The bag is read twice: what a window needs beside it is known only after it."""
    opener = Opener(recording, sharing.keys)
    with open_output(output, sealed=True) as write:
        is_whole = sharing.start is None and sharing.end is None
        grants = _all_of(opener) if is_whole else _Window(opener, sharing).grants()
        if not any(grant.has_key for grant in grants.values()):
            raise opener.faults.as_failure(f"{recording.name} holds nothing to share")
        opener.conclude(replaces_input=is_whole)
        companions = _companions_of(opener, grants)
        for number, record in enumerate(stored_with_progress(recording, ignore)):
            if grant := grants.get(number):
                topic = record.topic if grant.is_inside else topics.CONTEXT
                write(Record(topic, record.time_ns, _granted(record.wire, grant, sharing)))
            elif number in companions:
                write(record)
    if opener.evidence.version < 3:
        _log.warning("formats 1 and 2 sign their wraps, so the old keys still open %s", output)
    opener.faults.report(output)


def _granted(wire: Wire, grant: _Grant, sharing: Sharing) -> Wire:
    if grant.kind == Kind.END:
        return wire
    if not grant.has_key:
        return with_wraps(check_envelope(sharing.keys.vehicles, wire), [])
    parts = grant.parts if grant.kind == Kind.BLOCK else None
    return rewrap(Restoration(sharing.keys, wire), sharing.readers, parts)


def _companions_of(opener: Opener, grants: dict[int, _Grant]) -> set[int]:
    """The places in the bag of the classes, latent clouds and totals of the shared sweeps."""
    numbers = set()
    for stream in opener.evidence.streams.values():
        granted = (grants.get(message.place.number) for message in stream.sealed)
        inside = {grant.sequence for grant in granted if grant and grant.is_inside}
        numbers |= {c.place.number for c in stream.companions if c.sequence in inside}
    return numbers


def _new_grant(opened: Opened) -> _Grant:
    sequence, kind = opened.envelope.origin.sequence, opened.envelope.facts.kind
    return _Grant(opened.number, sequence, kind, bool(opened.message) and kind != Kind.END)


def _all_of(opener: Opener) -> dict[int, _Grant]:
    grants = {}
    for opened in opener.messages():
        grant = grants[opened.number] = _new_grant(opened)
        grant.is_inside = opened.record.topic.name != topics.CONTEXT.name
        grant.has_key, grant.parts = grant.can_open, None
    return grants


def _holds_transforms(topic: Topic) -> bool:
    return topic.name.endswith("tf_static")


class _Window:
    def __init__(self, opener: Opener, sharing: Sharing) -> None:
        self._opener, self._sharing = opener, sharing
        self._start_ns, self._end_ns = -math.inf, math.inf
        self._streams: dict[StreamId, list[_Grant]] = defaultdict(list)
        self._latched: dict[Topic, list[tuple[_Grant, int]]] = defaultdict(list)  # and their parts
        self._tables: dict[tuple[bytes, bytes], tuple[_Grant, int]] = {}  # by signer and session
        self._sweep_topics: dict[StreamId, Topic] = {}
        self._transforms_from: int | None = None  # the time of the first of /tf_static
        self._sweep_times: dict[tuple[StreamId, int], int] = {}

    def grants(self) -> dict[int, _Grant]:
        first_ns = last_ns = 0
        for opened in self._opener.messages():
            if not self._streams:
                self._begin_at(first_ns := opened.record.time_ns)
            last_ns = max(last_ns, opened.record.time_ns)
            try:
                self._consider(opened)
            except (RefusedError, CloudError) as error:
                self._opener.evidence.refuse(opened.record, error)
        if not any(grant.is_inside for grants in self._streams.values() for grant in grants):
            length = (last_ns - first_ns) / 1e9
            raise self._opener.faults.as_failure(
                f"the window holds no message: the recording runs from 0 to {length:.3f} s"
            )
        needed = [entry for entries in self._latched.values() for entry in entries]
        for grant, part in (*needed, *self._tables.values()):
            grant.has_key = True
            if grant.parts is not None:
                grant.parts.add(part)
        chosen = [grant for grants in self._streams.values() for grant in self._chosen(grants)]
        return {grant.number: grant for grant in chosen}

    def _begin_at(self, first_ns: int) -> None:
        start, end = self._sharing.start, self._sharing.end
        self._start_ns = -math.inf if start is None else first_ns + round(start * 1e9)
        self._end_ns = math.inf if end is None else first_ns + round(end * 1e9)

    def _consider(self, opened: Opened) -> None:
        grant, message = _new_grant(opened), opened.message
        self._streams[StreamId.of(opened.envelope.origin)].append(grant)
        time_ns = self._time_of(opened)
        grant.is_earlier = time_ns < self._start_ns
        if not message or grant.kind == Kind.END:
            return
        if grant.kind == Kind.BLOCK:
            self._consider_block(grant, message)
        elif self._start_ns <= time_ns < self._end_ns:
            grant.is_inside = grant.has_key = True
        if grant.kind == Kind.RECORD:
            self._note_if_latched(message.original().topic, time_ns, grant, 0)
        elif grant.is_earlier and message.has_original:
            if (stream := StreamId.of(message.origin)) not in self._sweep_topics:
                self._sweep_topics[stream] = message.original().topic
            self._note_if_latched(self._sweep_topics[stream], time_ns, grant, 0)

    def _time_of(self, opened: Opened) -> int:
        """That of the original. Objects that a node found late count at their sweep's."""
        envelope, logged = opened.envelope, opened.record.time_ns
        if envelope.version < 3:
            return logged
        if not envelope.facts.flags & Flag.LIVE:
            return envelope.facts.first_ns
        sweep = StreamId.of(envelope.origin), envelope.facts.first_ns
        if envelope.facts.kind == Kind.SWEEP:
            self._sweep_times[sweep] = logged
        return self._sweep_times.get(sweep, logged)

    def _consider_block(self, grant: _Grant, message: Restoration) -> None:
        session, inside, count = message.origin[:2], set(), 0
        if session in self._tables and self._is_past_all_needs(message.envelope.facts.first_ns):
            return
        for number, item in self._opener.items(message):
            count += 1
            if isinstance(item, Contents):
                self._tables.setdefault(session, (grant, number))
            elif isinstance(item, Record):
                self._note_if_latched(item.topic, item.time_ns, grant, number)
                if self._start_ns <= item.time_ns < self._end_ns:
                    inside.add(number)
        grant.is_inside = grant.has_key = bool(inside)
        grant.parts = None if inside and len(inside) == count else inside

    def _is_past_all_needs(self, time_ns: int) -> bool:
        """A recorder may log the first static transforms late, each as it finds its publisher."""
        if self._transforms_from is None:
            listed = self._opener.contents.topics
            return time_ns >= self._end_ns and not any(map(_holds_transforms, listed))
        return time_ns >= max(self._end_ns, self._transforms_from + _DISCOVERY_NS)

    def _note_if_latched(self, topic: Topic, time_ns: int, grant: _Grant, part: int) -> None:
        """What a subscriber that joined at the window's start would have been sent."""
        if _holds_transforms(topic):  # each of its publishers says something else
            if self._transforms_from is None:
                self._transforms_from = time_ns
            if not self._is_past_all_needs(time_ns):
                self._latched[topic].append((grant, part))
        elif time_ns < self._start_ns and topic.is_latched and topic.name != "/rosout":
            self._latched[topic] = [(grant, part)]

    def _chosen(self, grants: list[_Grant]) -> list[_Grant]:
        """A run with no gap, its two neighbours, what the window needs, and the session's end."""
        grants = sorted(grants, key=lambda grant: grant.sequence)
        inside = [index for index, grant in enumerate(grants) if grant.is_inside]
        if inside:
            first, stop = inside[0], inside[-1] + 1
        else:
            earlier = [index for index, grant in enumerate(grants) if grant.is_earlier]
            first = stop = earlier[-1] + 1 if earlier else 0
        for grant in grants[first:stop]:
            if grant.kind == Kind.BLOCK and grant.can_open:
                grant.is_inside = grant.has_key = True
        return [
            grant
            for index, grant in enumerate(grants)
            if first - 1 <= index <= stop or grant.has_key or grant.kind == Kind.END
        ]
