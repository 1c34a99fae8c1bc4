"""Write the signed streams of one protected recording, within its size."""

import math
from dataclasses import replace

from pointsec_ros.clouds.messages import Wire
from pointsec_ros.clouds.records import Extra, Record, Topic
from pointsec_ros.clouds.sinks import Write
from pointsec_ros.recordings import parts
from pointsec_ros.seal import topics
from pointsec_ros.seal.streams import LAST_NS, Session
from pointsec_ros.seal.topics import Publication

# A block ends at its largest size, or once it is old and large enough to be worth its envelope.
_LARGEST_BLOCK, _WORTHWHILE_BLOCK, _BLOCK_NS = 1 << 20, 1 << 15, 10**9
_GROWTH = 1.07  # padding stops here, which leaves room for what cannot be known beforehand
_FRAMING = 1 << 10  # bytes: a sweep's envelope, and the bag's own records around its messages
_ROOM_STEPS_TO_DOUBLE = 8


class Sealer:
    """Everything keeps its order: the block of other items ends before each sweep."""

    def __init__(self, session: Session, contents: parts.Contents, write: Write) -> None:
        self._stream, self._write = session.stream(topics.SEALED.name), write
        self._table = parts.encode_contents(contents)
        self._numbers = {topic: number for number, topic in enumerate(contents.topics)}
        self._block: list[bytes] = []
        self._size = self._first_ns = self._last_ns = 0
        self._logged: dict[str, int] = {}  # the latest time of each stream
        self._taken = self._given = self._beside = 0

    def add(self, record: Record) -> None:
        time_ns = record.time_ns
        if time_ns - self._first_ns >= _BLOCK_NS and self._size >= _WORTHWHILE_BLOCK:
            self._end_block()
        self._add_part(parts.encode_record(record, self._numbers.get(record.topic)), time_ns)

    def add_extra(self, extra: Extra) -> None:
        """After the last message."""
        self._add_part(parts.encode_extra(extra), self._latest())

    def room_for(self, sweep: Record) -> float:
        """How far its boxes may be padded. In steps, so that their length does not tell its own."""
        self._start(sweep.time_ns)
        self._end_block()
        self._taken += len(sweep.file.content() if sweep.file else sweep.wire)
        room = _GROWTH * self._taken - self._given - self._beside - _FRAMING
        steps = math.floor(_ROOM_STEPS_TO_DOUBLE * math.log2(max(room, 1)))
        return 2 ** (steps / _ROOM_STEPS_TO_DOUBLE)

    def add_sweep(self, namespace: str, time_ns: int, publication: Publication) -> None:
        for topic, wire in publication.items():
            public = replace(topic, name=namespace + topic.name)
            self._publish(public, namespace + topics.PROTECTED.name, time_ns, wire)
        beside = (wire for topic, wire in publication.items() if topic != topics.PROTECTED)
        self._beside = sum(map(len, beside))

    def end_messages(self) -> None:
        self._start(0)
        self._end_block()

    def end(self, lost: int) -> None:
        """The table comes a second time, so that damage to one place cannot cost every block."""
        self._add_part(self._table, self._latest())
        self._end_block()
        self._stream.lost = lost
        time_ns = self._latest()
        self._publish(topics.SEALED, topics.SEALED.name, time_ns, self._stream.end(time_ns))

    def _start(self, time_ns: int) -> None:
        if not self._stream.count:
            self._seal([self._table], time_ns, time_ns)

    def _latest(self) -> int:
        return max(self._logged.values(), default=0)

    def _add_part(self, part: bytes, time_ns: int) -> None:
        if self._size + len(part) > _LARGEST_BLOCK:
            self._end_block()
        if not self._block:
            self._start(time_ns)
            self._first_ns = self._last_ns = time_ns
        elif time_ns > self._last_ns:
            self._last_ns = time_ns
        elif time_ns < self._first_ns:
            self._first_ns = time_ns
        self._block.append(part)
        self._size += len(part)

    def _end_block(self) -> None:
        if self._block:
            self._seal(self._block, self._first_ns, self._last_ns)
            self._taken += self._size
            self._block, self._size = [], 0

    def _seal(self, block: list[bytes], first_ns: int, last_ns: int) -> None:
        wire = self._stream.seal_block(block, first_ns, last_ns)
        self._publish(topics.SEALED, topics.SEALED.name, first_ns, wire)
        self._logged[""] = max(self._latest(), min(last_ns, LAST_NS))

    def _publish(self, topic: Topic, stream: str, time_ns: int, wire: Wire) -> None:
        """A stream's times in the bag never fall, or sorting by time would reorder it."""
        self._logged[stream] = max(self._logged.get(stream, 0), min(time_ns, LAST_NS))
        self._write(Record(topic, self._logged[stream], wire))
        self._given += len(wire)
