"""The append-only log of events, and the belief that is cached beside it."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sondage.errors import SondageError

NAME = "campaign.sqlite"
FORMAT = 2  # 1 has the same tables, and fewer kinds of event
LOCK_WAIT = 3600  # seconds: another process may be in the middle of a long ask
SCHEMA = (
    "CREATE TABLE events (position INTEGER PRIMARY KEY, time TEXT NOT NULL, body TEXT NOT NULL)",
    "CREATE TABLE cache (key TEXT PRIMARY KEY, belief BLOB NOT NULL)",
)

Event = dict[str, Any]


@dataclass
class Change:
    """What a transaction adds: all of it is kept, or none."""

    events: list[Event] = field(default_factory=list)
    cache: dict[str, bytes] = field(default_factory=dict)


class Log:
    """A log in memory alone."""

    def __init__(self) -> None:
        self.events: list[Event] = []

    def refresh(self) -> None:
        """Take in what other processes have added."""

    def cached(self, key: str) -> bytes | None:
        return None

    @contextmanager
    def writing(self) -> Iterator[Change]:
        yield (change := Change())
        self._add(change.events, time.time())

    def _add(self, events: list[Event], when: float) -> None:
        self.events += [event | {"time": when} for event in events]


class StoredLog(Log):
    """A log in SQLite. No connection is held between calls, so it can be copied and shared."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.path = folder / NAME

    @contextmanager
    def _connection(self, begin: str) -> Iterator[sqlite3.Connection]:
        """A transaction, which closing rolls back unless it was committed."""
        try:
            with closing(sqlite3.connect(self.path, timeout=LOCK_WAIT, isolation_level=None)) as db:
                db.execute("PRAGMA synchronous = EXTRA")
                db.execute(begin)
                yield db
        except sqlite3.Error as error:
            raise SondageError(
                f"{self.path} cannot be used: {error}. Nothing was changed."
            ) from None

    def _read(self, db: sqlite3.Connection) -> tuple[int, list[tuple[str, str]]]:
        """The format, which is 0 if the file holds no log yet, and the rows that are new."""
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT:
            raise SondageError(
                f"{self.path} is in format {version}, from a newer Sondage. Upgrade."
            )
        if self.events and not version:
            raise SondageError(f"{self.path} was emptied or removed while in use. Restore it.")
        query = "SELECT time, body FROM events WHERE position >= ? ORDER BY position"
        return version, db.execute(query, [len(self.events)]).fetchall() if version else []

    def _take_in(self, rows: list[tuple[str, str]]) -> None:
        for when, body in rows:
            self._add([json.loads(body)], datetime.fromisoformat(when).timestamp())

    def refresh(self) -> None:
        if self.events or self.path.exists():
            with self._connection("BEGIN") as db:
                rows = self._read(db)[1]
            self._take_in(rows)  # only now, because a writer waits for every reader to leave

    def cached(self, key: str) -> bytes | None:
        if not self.events:
            return None
        with self._connection("BEGIN") as db:
            row = db.execute("SELECT belief FROM cache WHERE key = ?", [key]).fetchone()
        return row[0] if row else None

    @contextmanager
    def writing(self) -> Iterator[Change]:
        with self._connection("BEGIN IMMEDIATE") as db:
            version, news = self._read(db)
            self._take_in(news)
            yield (change := Change())
            for statement in () if version else SCHEMA:
                db.execute(statement)
            if version < FORMAT:
                db.execute(f"PRAGMA user_version = {FORMAT}")
            now = datetime.fromtimestamp(time.time(), UTC)
            numbered = enumerate(change.events, len(self.events))
            rows = [
                (position, now.isoformat(), json.dumps(e, ensure_ascii=False))
                for position, e in numbered
            ]
            db.executemany("INSERT INTO events VALUES (?, ?, ?)", rows)
            if change.cache:
                db.execute("DELETE FROM cache")
                db.executemany("INSERT INTO cache VALUES (?, ?)", change.cache.items())
            db.execute("COMMIT")
        self._add(change.events, now.timestamp())
