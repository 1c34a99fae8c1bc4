"""Check each signature in a protected recording, and keep what the messages say of their order."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from pointsec_ros.clouds.cloud import Cloud
from pointsec_ros.clouds.messages import PROTECTED, Header, deserialise
from pointsec_ros.clouds.records import Record
from pointsec_ros.errors import CloudError, RefusedError
from pointsec_ros.recordings.losses import Losses
from pointsec_ros.seal import topics
from pointsec_ros.seal.envelope import Envelope, Facts, Kind, StreamCounts, check_envelope
from pointsec_ros.seal.message_keys import WRAP_SIZE
from pointsec_ros.seal.proof import ClassesChecker
from pointsec_ros.seal.signatures import Origin


class StreamId(NamedTuple):
    signer: bytes
    session: bytes
    topic: str  # empty in formats 1 and 2, whose session is one stream
    source: bytes

    @classmethod
    def of(cls, origin: Origin) -> "StreamId":
        return cls(origin.signer, origin.session, origin.topic, origin.source)


class Place(NamedTuple):
    """Where a message lies in the bag. None of it is signed."""

    number: int  # among all of the bag's messages
    topic: str
    time_ns: int


class Sealed(NamedTuple):
    """A protected message whose signature holds."""

    place: Place
    sequence: int
    facts: Facts
    readers: int
    is_shared: bool
    is_whole: bool  # False for a block of which only some parts were shared

    @property
    def is_context(self) -> bool:
        return self.place.topic == topics.CONTEXT.name


class Companion(NamedTuple):
    """A signed message of classes or totals, or the latent cloud that the classes sign."""

    place: Place
    sequence: int
    kind: str  # the last word of its topic's name


@dataclass
class StreamEvidence:
    sealed: list[Sealed] = field(default_factory=list)
    companions: list[Companion] = field(default_factory=list)


class Evidence:
    """Is shown each of a recording's messages, in the bag's order."""

    def __init__(self, vehicles: Sequence[Ed25519PublicKey]) -> None:
        self._vehicles, self._check = vehicles, ClassesChecker(vehicles)
        self.faults = Losses()
        self.streams: dict[StreamId, StreamEvidence] = defaultdict(StreamEvidence)
        self.ends: dict[tuple[bytes, bytes], StreamCounts] = {}  # by signer and session
        self.unsigned_topics: set[str] = set()
        self.version = 0
        self._count = 0
        self._counts: dict[str, int] = defaultdict(int)
        # Classes and their latent cloud share a namespace and a header, and come in either order.
        self._classes: dict[tuple[str, Header], deque[tuple[Place, Any]]] = defaultdict(deque)
        self._latents: dict[tuple[str, Header], deque[tuple[Place, Cloud]]] = defaultdict(deque)

    def see(self, record: Record, checked: Envelope | None = None) -> Envelope | None:
        """Gives a protected message's envelope, if its signature holds."""
        name = record.topic.name
        place = Place(self._count, name, record.time_ns)
        self._count += 1
        self._counts[name] += 1
        try:
            if record.topic.type == PROTECTED:
                return self._envelope(place, checked or check_envelope(self._vehicles, record.wire))
            self._companion(place, record)
        except (RefusedError, CloudError) as error:
            self.refuse(record, error)
        return None

    def refuse(self, record: Record, error: Exception) -> None:
        """Of the message that was seen last."""
        name = record.topic.name
        self.faults(f"{name}, message {self._counts[name]}: {error}")

    def lone_latents(self) -> list[Place]:
        """Those whose classes never came. The classes that are left over count by themselves."""
        for place, classes in (entry for queue in self._classes.values() for entry in queue):
            self._keep(place, self._check(classes))
        self._classes.clear()
        return [place for queue in self._latents.values() for place, _ in queue]

    def _envelope(self, place: Place, envelope: Envelope) -> Envelope:
        origin, facts = envelope.origin, envelope.facts
        if facts.kind == Kind.END:
            self.ends[origin.signer, origin.session] = envelope.stream_counts()
        is_whole = all(len(wrap) == WRAP_SIZE for wrap in envelope.wraps)
        sealed = Sealed(place, origin.sequence, facts, envelope.readers, envelope.shared, is_whole)
        self.streams[StreamId.of(origin)].sealed.append(sealed)
        self.version = max(self.version, envelope.version)
        return envelope

    def _companion(self, place: Place, record: Record) -> None:
        namespace = place.topic.rpartition("/")[0]
        if place.topic.endswith(topics.TOTALS.name):
            self._keep(place, self._check.totals(deserialise(topics.TOTALS.type, record.wire)))
        elif place.topic.endswith(topics.CLASSES.name):
            classes = deserialise(topics.CLASSES.type, bytes(record.wire))
            key = namespace, Header.of(classes)
            if key not in self._latents:
                self._check(classes)
            self._classes[key].append((place, classes))
            self._pair(key)
        elif place.topic.endswith(topics.LATENT.name):
            latent = Cloud.from_wire(bytes(record.wire))
            self._latents[namespace, latent.header].append((place, latent))
            self._pair((namespace, latent.header))
        else:
            self.unsigned_topics.add(place.topic)

    def _pair(self, key: tuple[str, Header]) -> None:
        if key in self._classes and key in self._latents:
            (first, classes), (second, latent) = (
                _take(self._classes, key),
                _take(self._latents, key),
            )
            origin = self._check(classes, latent)
            self._keep(first, origin)
            self._keep(second, origin)

    def _keep(self, place: Place, origin: Origin) -> None:
        companion = Companion(place, origin.sequence, place.topic.rpartition("/")[2])
        self.streams[StreamId.of(origin)].companions.append(companion)


def _take(queues: dict[Any, deque[Any]], key: Any) -> Any:
    entry = queues[key].popleft()
    if not queues[key]:
        del queues[key]
    return entry
