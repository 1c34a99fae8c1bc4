"""Read rosbag2's SQLite files, of every schema version."""

import shutil
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from pointsec_ros.clouds.messages import MAX_MESSAGE, store_of
from pointsec_ros.clouds.records import Lose, Metadata, Topic
from pointsec_ros.clouds.storage.common import Message, Storage, as_text, ignore, unnamed_topic
from pointsec_ros.clouds.storage.metadata import embedded

_MAGIC = b"SQLite format 3\0"
_ROWS = (
    "SELECT CAST(topic_id AS INTEGER), CAST(timestamp AS INTEGER), id,"
    f" CASE WHEN typeof(data) = 'blob' AND length(data) <= {MAX_MESSAGE} THEN data END"
    " FROM messages"
)
Row = tuple[int, int, int, bytes | None]


@contextmanager
def open_sqlite(path: Path, scratch: Callable[[], Path]) -> Iterator[Storage]:
    """The input is never written to: what needs recovery is recovered in a copy."""
    with path.open("rb") as file:
        header = file.read(32)
    if not header.startswith(_MAGIC):
        raise ValueError("it is not an SQLite file")
    page, pages = int.from_bytes(header[16:18], "big"), int.from_bytes(header[28:32], "big")
    page, size = 1 << 16 if page == 1 else page, path.stat().st_size
    logs = [path.with_name(path.name + ending) for ending in ("-wal", "-journal")]
    logs = [log for log in logs if log.exists() and log.stat().st_size]
    finished, mode = not logs and size == page * pages, "immutable=1"
    if not finished:
        folder = scratch()
        for original in (path, *logs):
            shutil.copyfile(original, folder / original.name)
        path, mode = folder / path.name, "mode=rw"
        with path.open("r+b") as copy:
            copy.truncate(size - size % page)  # or SQLite would fill the last page with zeros
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)) as database:
        database.text_factory = as_text
        database.execute("PRAGMA writable_schema = ON")  # reads on in a file shorter than it claims
        reader = _Reader(database, size + sum(log.stat().st_size for log in logs), finished)
        counts = reader.counts()
        topics = {number: unnamed_topic(number) for number in counts} | reader.topics()
        yield Storage(topics, counts, finished, reader.messages, reader.extras)


class _Reader:
    def __init__(self, database: sqlite3.Connection, size: int, finished: bool) -> None:
        self._database, self._size, self._finished = database, size, finished
        self._is_sound = finished

    def counts(self) -> Counter[int]:
        if self._is_sound:
            with suppress(sqlite3.DatabaseError):
                query = "SELECT CAST(topic_id AS INTEGER) FROM messages"
                return Counter(row[0] for row in self._database.execute(query))
        self._is_sound = False
        return Counter(message[0] for message in self.messages(None, ignore))

    def messages(self, wanted: Collection[int] | None, lose: Lose) -> Iterator[Message]:
        for channel, time_ns, number, data in self._rows(wanted, lose):
            if data is None or channel is None or time_ns is None:
                lose(f"row {number} is damaged, or over the limit of {MAX_MESSAGE} bytes")
            elif wanted is None or channel in wanted:
                yield channel, time_ns, data, None, 0

    def _rows(self, wanted: Collection[int] | None, lose: Lose) -> Iterator[Row]:
        given = None
        if self._is_sound:
            only = "" if wanted is None else f"WHERE topic_id IN ({', '.join(map(str, wanted))})"
            with suppress(sqlite3.DatabaseError):
                for row in self._database.execute(f"{_ROWS} {only} ORDER BY timestamp, id"):
                    given = row[1] or 0, row[2]
                    yield row
                return
        yield from (r for r in self._readable(lose) if not given or (r[1] or 0, r[2]) > given)

    def _readable(self, lose: Lose) -> Iterator[Row]:
        """A query for each row, since a cursor stops at damage, and loses the row before it."""
        last, skipped, query = 0, 0, f"{_ROWS} WHERE id > ? ORDER BY id LIMIT 1"
        while skipped < self._size:
            try:
                row = self._database.execute(query, [last + skipped]).fetchone()
            except sqlite3.DatabaseError:
                skipped += 1 + skipped // 64
                continue
            if not row or row[2] <= last:
                break
            if skipped:
                lose(f"rows {last + 1} to {row[2] - 1} are damaged")
            yield row
            last, skipped = row[2], 0
        if skipped and self._finished:
            lose(f"the rows after row {last} are damaged")

    def _table(self, name: str) -> list[dict[str, Any]]:
        cursor = self._database.execute(f"SELECT * FROM {name}")
        return [dict(zip((c[0] for c in cursor.description), row, strict=True)) for row in cursor]

    def _optional_table(self, name: str) -> list[dict[str, Any]]:
        """Older schemas lack it."""
        exists = self._database.execute(f"PRAGMA table_info({name})").fetchall()
        return self._table(name) if exists else []

    def topics(self) -> dict[int, Topic]:
        schemas = {row["topic_type"]: row for row in self._optional_table("message_definitions")}
        topics = {}
        for row in self._table("topics"):
            schema = schemas.get(row["type"], {})
            known = "ros2msg" if not schema and store_of(row["type"]) else ""
            topics[int(row["id"])] = Topic(
                str(row["name"]),
                str(row["type"]),
                str(schema.get("encoded_message_definition", "")),
                str(row.get("type_description_hash", "")),
                str(row.get("offered_qos_profiles", "")),
                str(row["serialization_format"]),
                str(schema.get("encoding", known)),
            )
        return topics

    def extras(self, lose: Lose) -> Iterator[Metadata]:
        try:
            rows = self._optional_table("metadata")
            yield from (embedded(str(row["metadata"])) for row in rows[-1:])
        except (sqlite3.DatabaseError, KeyError):
            if self._finished:
                lose("its table of metadata is damaged")
