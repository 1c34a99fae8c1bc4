"""Whether a recording whose signatures have been checked is whole, and if not, what it proves."""

import enum
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from pointsec_ros.clouds.records import Recording
from pointsec_ros.recordings.evidence import (
    Companion,
    Evidence,
    Place,
    Sealed,
    StreamEvidence,
    StreamId,
)
from pointsec_ros.seal import topics
from pointsec_ros.seal.envelope import Flag, Kind
from pointsec_ros.seal.keys import fingerprint

_COMPANIONS = {"classes": Flag.CLASSES, "latent": Flag.CLASSES, "totals": Flag.TOTALS}
_ALWAYS = 1 << 64


class Status(enum.IntEnum):
    """The exit status of `pointsec verify`. Argparse takes 2."""

    WHOLE = 0
    FAULTY = 1
    PART = 3


@dataclass(frozen=True)
class Verdict:
    status: Status
    summary: str
    faults: list[str]
    notes: list[str]


def judge(evidence: Evidence, recording: Recording) -> Verdict:
    """Once the evidence has seen all of the recording's messages."""
    lone_latents = evidence.lone_latents()
    if not evidence.streams:
        raise evidence.faults.as_failure(f"{recording.name} holds no protected messages")
    return _Judge(evidence, lone_latents, set(recording.names())).verdict()


class _Stream:
    """The messages of one stream, and the run of them that the bag claims to hold in full."""

    def __init__(self, identity: StreamId, evidence: Evidence) -> None:
        self.identity, found = identity, evidence.streams[identity]
        self.all, self.companions = found.sealed, found.companions
        self.run = [message for message in self.all if not message.is_context]
        self.by_sequence = {message.sequence: message for message in (*self.all, *self.run)}
        self.is_old = not identity.topic
        self.is_live = any(message.facts.flags & Flag.LIVE for message in self.all)
        self.is_offline = bool(self.all) and not self.is_old and not self.is_live
        self.count = evidence.ends.get(identity[:2], {}).get(identity[2:])  # before the end
        own = (m.place.topic for m in self.run if m.facts.kind == Kind.SWEEP)
        self.name = identity.topic or next(own, topics.PROTECTED.name)
        self.first = min((message.sequence for message in self.run), default=0)
        self.last = max((message.sequence for message in self.run), default=-1)

    def times(self, message: Sealed) -> tuple[int, int]:
        """The vehicle signs them only where it also writes the bag."""
        logged = message.place.time_ns
        return message.facts[3:5] if self.is_offline else (logged, logged)

    def opens_recording(self, message: Sealed) -> bool:
        return self.identity.topic == topics.SEALED.name and not message.sequence

    def extent(self) -> str:
        """By what is signed: the bag's own times may have been cut or shifted."""
        text = f"{self.name}: {_numbers(self.first, self.last)} there"
        first, last = (self.by_sequence[n].facts for n in (self.first, self.last))
        times = f"from {first.first_ns / 1e9:.3f} to {last.last_ns / 1e9:.3f} s"
        return text if self.is_old else f"{text}, {times} on the vehicle's clock"

    @property
    def has_end(self) -> bool:
        return self.count is not None and self.last >= self.count - 1


class _Judge:
    def __init__(
        self, evidence: Evidence, lone_latents: list[Place], topic_names: Collection[str]
    ) -> None:
        self._lone_latents = lone_latents
        self._evidence, self._topic_names, self._fault = evidence, topic_names, evidence.faults
        for signer, session in {identity[:2] for identity in evidence.streams}:
            for (topic, source), count in evidence.ends.get((signer, session), {}).items():
                if count:  # so that a stream of which nothing is left is judged too
                    identity = StreamId(signer, session, topic, source)
                    evidence.streams.setdefault(identity, StreamEvidence())
        self._streams = [_Stream(identity, evidence) for identity in evidence.streams]
        messages = [(stream, message) for stream in self._streams for message in stream.all]
        self._is_window = any(message.is_context for _, message in messages)
        self._is_offline = any(stream.is_offline for stream in self._streams)
        tables = [s.times(m)[0] for s, m in messages if s.opens_recording(m)]
        self._start_ns = min(tables or [m.place.time_ns for _, m in messages], default=0)
        if self._is_window and self._is_offline and not tables:
            self._fault(
                "the recording's first block, which the window's times count from, is missing"
            )
        self._limits: list[str] = []  # why it is only a part
        self._notes: list[str] = []
        held = [(s, m) for s, m in messages if not m.is_context and m.facts.kind != Kind.END]
        times = [s.times(m) for s, m in held if m.is_whole] or [s.times(m) for s, m in held]
        self._span = [min((t[0] for t in times), default=0), max((t[1] for t in times), default=0)]
        self._kinds = Counter(message.facts.kind for _, message in held)

    def verdict(self) -> Verdict:
        self._check_sessions()
        for stream in self._streams:
            self._check_order(stream)
            self._check_places(stream)
            self._check_gaps(stream)
            (self._check_window if self._is_window else self._check_ends)(stream)
            self._check_companions(stream)
        self._check_unsigned()
        self._note_losses_and_sharing()
        faults, limits = self._fault.lines(), list(dict.fromkeys(self._limits))
        if faults:
            return Verdict(Status.FAULTY, f"not whole: {len(self._fault)} fault(s)", faults, [])
        signers = ", ".join(sorted({fingerprint(s.identity.signer) for s in self._streams}))
        held = f"{self._kinds[Kind.SWEEP]} sweep(s), signed by {signers}"
        span = f"from {self._seconds(self._span[0])} to {self._seconds(self._span[1])}"
        if not limits:
            return Verdict(Status.WHOLE, f"whole, {span}: {held}", [], self._notes)
        what = "a shared window, whole" if self._is_window else "part of a session, whole"
        if self._span[0] > self._span[1]:
            what, span = "part of a session, with no span", "that all of its streams cover"
        extents = [stream.extent() for stream in self._streams if stream.run]
        return Verdict(Status.PART, f"{what} {span}: {held}", [], limits + extents + self._notes)

    def _seconds(self, time_ns: int) -> str:
        return f"{(time_ns - self._start_ns) / 1e9:.3f} s"

    def _at(self, place: Place) -> str:
        return f"{place.topic} at {self._seconds(place.time_ns)}"

    def _check_sessions(self) -> None:
        """A protected file is one session. A node's may follow one another, after a restart."""
        turns: dict[object, list[tuple[Place, object, _Stream]]] = defaultdict(list)
        for stream in self._streams:
            source = "" if self._is_offline else (stream.name, stream.identity.source)
            turns[source] += [(m.place, stream.identity[:2], stream) for m in stream.run]
        for messages in turns.values():
            messages.sort(key=lambda entry: entry[0])
            changes = [next(group) for _, group in groupby(messages, lambda entry: entry[1])]
            seen = {session for _, session, _ in changes[:1]}
            for (_, _, before), (place, session, stream) in pairwise(changes):
                if self._is_offline or session in seen or stream.first:
                    self._fault(f"{self._at(place)}: another session's messages are spliced in")
                else:
                    ended = "" if before.has_end else ", with no end signed"
                    self._limits.append(
                        f"the node restarted at {self._seconds(place.time_ns)}{ended}, "
                        "and nothing shows that no session is missing there"
                    )
                seen.add(session)

    def _check_order(self, stream: _Stream) -> None:
        by_topic: dict[str, list[Sealed | Companion]] = defaultdict(list)
        entries: list[Sealed | Companion] = [*stream.run, *sorted(stream.companions)]
        for entry in entries:
            by_topic[entry.place.topic].append(entry)
        for name, entries in by_topic.items():
            # Formats 1 and 2 logged other topics at their own times, which need not rise.
            ordered, seen, before = not (stream.is_old and name == topics.SEALED.name), set(), -1
            for entry in entries:
                if entry.sequence in seen:
                    self._fault(
                        f"{self._at(entry.place)}: message {entry.sequence + 1} is repeated"
                    )
                    continue
                if entry.sequence < before and ordered:
                    self._fault(
                        f"{self._at(entry.place)}: the order is changed, "
                        f"as message {entry.sequence + 1} follows message {before + 1}"
                    )
                seen.add(entry.sequence)
                before = entry.sequence

    def _check_places(self, stream: _Stream) -> None:
        for message in stream.run:
            place, facts = message.place, message.facts
            if not stream.is_old and place.topic != stream.name:
                self._fault(f"{self._at(place)}: it was signed for the topic {stream.name}")
            if facts.kind != Kind.END and not message.readers:
                self._fault(f"{self._at(place)}: its keys were removed")
            if not message.is_whole and not self._is_window:
                self._fault(f"{self._at(place)}: the keys of some of its messages were removed")
            before = stream.by_sequence.get(message.sequence - 1)
            if stream.is_offline and (before or not message.sequence):
                latest = before.place.time_ns if before else 0
                if place.time_ns != max(facts.first_ns, latest):
                    self._fault(f"{self._at(place)}: its time in the bag was changed")

    def _check_gaps(self, stream: _Stream) -> None:
        """A window leaves out of its run only a message whose own time lies outside it."""
        held = {message.sequence for message in stream.run}
        times = [m.facts.first_ns for m in stream.run if m.facts.kind != Kind.END] or [0]
        earliest, latest = min(times), max(times)
        for message in stream.all:
            outside = not earliest <= message.facts.first_ns <= latest
            if outside and not stream.is_old and stream.first < message.sequence < stream.last:
                held.add(message.sequence)
        for before, after in pairwise(sorted(held)):
            if after > before + 1:
                since, until = (stream.by_sequence[n].place.time_ns for n in (before, after))
                self._fault(
                    f"{stream.name}: {_numbers(before + 1, after - 1)} missing, "
                    f"between {self._seconds(since)} and {self._seconds(until)}"
                )

    def _check_ends(self, stream: _Stream) -> None:
        if not stream.run:
            if self._is_offline:
                self._fault(f"{stream.name}: all of its protected messages are missing")
            else:
                self._limits.append(f"it holds no protected message of {stream.name}")
            return
        if stream.first:
            self._open_edge(
                stream, f"its start is missing: {_numbers(0, stream.first - 1)} not there", 0
            )
        if stream.is_old:
            self._limits.append("formats 1 and 2 sign no end, so one that was cut off cannot show")
        elif stream.count is None:
            self._open_edge(stream, "its end is missing", 1)
        elif not stream.has_end:
            cut = _numbers(stream.last + 1, stream.count - 1)
            self._open_edge(stream, f"its end is missing: {cut} not there", 1)

    def _open_edge(self, stream: _Stream, problem: str, side: int) -> None:
        """A recorder may start or stop at any time. `protect` writes all of its session."""
        if stream.is_offline:
            self._fault(f"{stream.name}: {problem}")
            return
        self._limits.append(f"the recording {('begins', 'ends')[side]} in mid-session")
        edge = stream.by_sequence[(stream.first, stream.last)[side]]
        self._narrow(side, stream.times(edge)[side])

    def _narrow(self, side: int, time_ns: int) -> None:
        self._span[side] = (max, min)[side](self._span[side], time_ns)

    def _check_window(self, stream: _Stream) -> None:
        """The neighbours of a window, which come with no keys, show that nothing lay nearer."""
        self._limits.append("it is only a window of its recording")
        if self._is_offline and stream.count is None:
            self._fault(f"{stream.name}: the end of its session is missing")
        if not stream.run:
            if self._is_offline and not any(
                a <= self._span[1] and self._span[0] <= b for a, b in _silences(stream)
            ):
                self._fault(f"{stream.name}: its messages in the window are missing")
            return
        for side, edge in enumerate((stream.first - 1, stream.last + 1)):
            if witness := stream.by_sequence.get(edge):
                self._narrow(side, stream.times(witness)[1 - side])
            elif (not stream.has_end) if side else stream.first:
                self._open_edge(stream, f"the window's {('start', 'end')[side]} is missing", side)
        inner = [
            m for m in stream.run if not m.is_whole and stream.first < m.sequence < stream.last
        ]
        self._notes += [
            f"{self._at(m.place)}: only some of its messages were shared" for m in inner
        ]

    def _check_companions(self, stream: _Stream) -> None:
        namespace = stream.name.rpartition("/")[0]
        held = {message.sequence: message for message in stream.run}
        for companion in stream.companions:
            place, message = companion.place, held.get(companion.sequence)
            if not message:
                if self._is_offline and not stream.all:
                    self._fault(f"{self._at(place)}: it is of another recording")
                elif self._is_window:
                    self._fault(f"{self._at(place)}: its sweep is missing")
            elif stream.is_offline and place.topic != f"{namespace}/{companion.kind}":
                self._fault(f"{self._at(place)}: it was signed for {stream.name}")
            elif stream.is_offline and place.time_ns != message.place.time_ns:
                self._fault(f"{self._at(place)}: its time in the bag was changed")
        if stream.companions and not stream.all and not self._is_offline:
            topics_of = {c.place.topic.rpartition("/")[0] for c in stream.companions}
            if any(s.run and s.name.rpartition("/")[0] in topics_of for s in self._streams):
                self._fault(f"{self._at(stream.companions[0].place)}: it is of another session")
        for kind, flag in _COMPANIONS.items():
            have = {companion.sequence for companion in stream.companions if companion.kind == kind}
            due = [message for message in stream.run if message.facts.flags & flag]
            if stream.is_live and f"{namespace}/{kind}" not in self._topic_names:
                continue  # the recorder was not asked for it
            first, last = min(have, default=_ALWAYS), max(have, default=0)
            for message in (message for message in due if message.sequence not in have):
                if stream.is_live and not first < message.sequence < last:
                    self._limits.append(f"the recording of {namespace}/{kind} begins or ends apart")
                else:
                    time = self._seconds(message.place.time_ns)
                    self._fault(f"{namespace}/{kind}: the message at {time} is missing")

    def _check_unsigned(self) -> None:
        paired = [c.place.number for s in self._streams for c in s.companions if c.kind == "latent"]
        first, last = min(paired, default=_ALWAYS), max(paired, default=0)
        for place in self._lone_latents:
            if self._is_offline or first < place.number < last:
                self._fault(f"{self._at(place)}: the classes that would sign it are missing")
            else:
                self._limits.append(f"some of {place.topic} has no classes to sign it")
        if names := ", ".join(sorted(self._evidence.unsigned_topics)):
            if self._is_offline:
                self._fault(f"{names}: added after the recording was sealed, and not signed")
            else:
                self._notes.append(f"in clear and not signed, and so not checked: {names}")

    def _note_losses_and_sharing(self) -> None:
        for stream in (stream for stream in self._streams if stream.run):
            before = stream.by_sequence[stream.first].facts.lost if stream.first else 0
            if lost := stream.by_sequence[stream.last].facts.lost - before:
                self._notes.append(f"{stream.name}: the vehicle signed that it lost {lost} item(s)")
        if any(message.is_shared for stream in self._streams for message in stream.run):
            self._notes.append("a reader made its keys, so only 'decrypt' can show that they fit")


def _silences(stream: _Stream) -> Iterator[tuple[int, int]]:
    """The spans in which the stream provably had no message."""
    known = {n: stream.times(message) for n, message in stream.by_sequence.items()}
    known[-1] = -_ALWAYS, -_ALWAYS
    if stream.count is not None:
        known[stream.count] = _ALWAYS, _ALWAYS
    yield from ((known[n][1], known[n + 1][0]) for n in known if n + 1 in known)


def _numbers(first: int, last: int) -> str:
    """People count messages from 1."""
    return f"message {first + 1} is" if first == last else f"messages {first + 1} to {last + 1} are"
