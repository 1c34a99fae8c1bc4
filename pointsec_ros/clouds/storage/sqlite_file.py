"""rosbag2's SQLite files, of every schema version."""

import shutil
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from pointsec_ros.clouds.messages import MAX_MESSAGE
from pointsec_ros.clouds.storage.common import Channel, Message, Storage

_MAGIC = b"SQLite format 3\0"
_ROWS = "SELECT topic_id, timestamp, data, id FROM messages"


@contextmanager
def open_sqlite(path: Path, scratch: Callable[[], Path]) -> Iterator[Storage]:
    """The input is never written to: what needs recovery is recovered in a copy."""
    with path.open("rb") as file:
        header = file.read(32)
    if not header.startswith(_MAGIC):
        raise ValueError("it is not an SQLite file")
    page, pages = int.from_bytes(header[16:18]), int.from_bytes(header[28:32])
    page, size = 1 << 16 if page == 1 else page, path.stat().st_size
    logs = [path.with_name(path.name + ending) for ending in ("-wal", "-journal")]
    logs = [log for log in logs if log.exists() and log.stat().st_size]
    whole, mode = not logs and size == page * pages, "immutable=1"
    if not whole:
        folder = scratch()
        for original in (path, *logs):
            shutil.copyfile(original, folder / original.name)
        path, mode = folder / path.name, "mode=rw"
        with path.open("r+b") as copy:
            copy.truncate(size - size % page)  # or SQLite would fill the last page with zeros
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)) as database:
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_MESSAGE)
        database.execute("PRAGMA writable_schema = ON")  # reads on in a file shorter than it claims
        channels = _channels(database)

        def messages(wanted: Collection[int]) -> Iterator[Message]:
            query = f"{_ROWS} WHERE topic_id IN ({', '.join('?' * len(wanted))}) ORDER BY timestamp"
            rows = database.execute(query, list(wanted)) if whole else _readable(database)
            return (row[:3] for row in rows if row[0] in wanted)

        if whole:
            counts = Counter(row[0] for row in database.execute("SELECT topic_id FROM messages"))
        else:
            counts = Counter(channel for channel, _, _ in messages(channels))
        yield Storage(channels, counts, whole, messages)


def _readable(database: sqlite3.Connection) -> Iterator[tuple[int, int, bytes, int]]:
    """A query for each row, since a cursor reads ahead and would lose the last whole one."""
    last, query = 0, f"{_ROWS} WHERE id > ? ORDER BY id LIMIT 1"
    with suppress(sqlite3.DatabaseError):
        while row := database.execute(query, [last]).fetchone():
            yield row
            last = row[3]


def _channels(database: sqlite3.Connection) -> dict[int, Channel]:
    def table(name: str) -> list[dict[str, str]]:
        cursor = database.execute(f"SELECT * FROM {name}")
        return [dict(zip((c[0] for c in cursor.description), row, strict=True)) for row in cursor]

    definitions = {}
    if database.execute("PRAGMA table_info(message_definitions)").fetchall():
        definitions = {
            d["topic_type"]: d["encoded_message_definition"] for d in table("message_definitions")
        }
    return {
        int(topic["id"]): Channel(
            topic["name"],
            topic["type"],
            topic["serialization_format"],
            definitions.get(topic["type"], ""),
            topic.get("type_description_hash", ""),
            topic.get("offered_qos_profiles", ""),
        )
        for topic in table("topics")
    }
