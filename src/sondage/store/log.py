"""The append-only log of events, and the belief that is cached beside it."""

import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import NoReturn, TypeVar
from urllib.parse import quote

from sondage import durable
from sondage.errors import SondageError
from sondage.store import locking
from sondage.store.events import Event, RunEvent, from_stored

NAME = "campaign.sqlite"
FORMAT = 3  # 1 and 2 have the same tables, and fewer kinds of event
SCHEMA = (
    "CREATE TABLE events (position INTEGER PRIMARY KEY, time TEXT NOT NULL, body TEXT NOT NULL)",
    "CREATE TABLE cache (key TEXT PRIMARY KEY, belief BLOB NOT NULL)",
)
# As bytes, or one event that is not UTF-8 would hide all the others.
SELECT = "SELECT position, CAST(time AS BLOB), CAST(body AS BLOB) FROM events"
INSERT = "INSERT INTO events VALUES (?, CAST(? AS TEXT), CAST(? AS TEXT))"
DURABLE = "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON"  # the second is for macOS
BUSY_WAIT = 0.1  # seconds inside SQLite, which is deaf to Ctrl-C

Row = tuple[int, bytes, bytes]  # position, time and body
Answer = TypeVar("Answer")


class LogError(SondageError):
    """The log is damaged, or is no longer the one that this process has read."""


@dataclass
class Change:
    """What a transaction adds: all of it is kept, or none."""

    events: list[Event] = field(default_factory=list)
    cache: dict[str, bytes] = field(default_factory=dict)


class EventLog:
    """A log in memory alone."""

    def __init__(self) -> None:
        self.events: list[Event] = []

    def refresh(self) -> None:
        """Take in what other processes have added."""

    def cached(self, key: str) -> bytes | None:
        return None

    @contextmanager
    def writing(self) -> Iterator[Change]:
        change = Change()
        yield change
        self.events += _stamped(change.events)

    def copy_to(self, path: Path) -> None:
        create(path, self.events)


class StoredEventLog(EventLog):
    """A log in SQLite. No connection is held between calls, so it can be copied and shared."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder, self.path = folder, folder / NAME
        self._end: Row | None = None  # the last row that was read or written

    @property
    def _exists(self) -> bool:
        """Or did: one that has been removed since is an error, and no fresh start."""
        return bool(self._end) or self.path.exists()

    def refresh(self) -> None:
        try:
            self._take_in(read_only=True)
        except LogError:
            # What looks like damage may be a write under way, or one that a crash cut short and
            # that is yet to be rolled back. Only a writer can tell.
            with locking.turn(self.folder):
                self._take_in(read_only=False)

    def cached(self, key: str) -> bytes | None:
        query = "SELECT belief FROM cache WHERE key = ?"
        with suppress(LogError):  # then the model is fitted afresh
            row = self._transact(lambda db: db.execute(query, [key]).fetchone(), read_only=True)
            return row[0] if row else None
        return None

    @contextmanager
    def writing(self) -> Iterator[Change]:
        with locking.turn(self.folder):
            self._take_in(read_only=False)
            change = Change()
            yield change
            if not change.events:
                return
            events = _stamped(change.events)
            rows = _rows(events, self._end[0] + 1 if self._end else 0)
            if not self._exists:
                # One that a removed log left behind would be played back into the new one.
                self.path.with_name(f"{NAME}-journal").unlink(missing_ok=True)
                create(self.path, [])
            try:
                self._transact(lambda db: self._append(db, rows, change.cache), read_only=False)
            except LogError:
                self._take_in(read_only=False)  # if the log is to blame, this says what is safe
                raise
            self.events += events
            self._end = rows[-1]

    def copy_to(self, path: Path) -> None:
        """By SQLite's backup API, which gives one moment's state whoever is writing."""

        def back_up(db: sqlite3.Connection) -> None:
            self._new_rows(db)
            with durable.drafting(path) as draft, closing(sqlite3.connect(draft)) as copy:
                db.backup(copy)

        with locking.turn(self.folder):
            if self._exists:
                self._transact(back_up, read_only=False)

    def _append(self, db: sqlite3.Connection, rows: list[Row], cache: dict[str, bytes]) -> None:
        if self._new_rows(db):
            self._refuse("another program wrote to it meanwhile")
        if _format(db) < FORMAT:
            db.execute(f"PRAGMA user_version = {FORMAT}")
        db.executemany(INSERT, rows)
        if cache:
            db.execute("DELETE FROM cache")
            db.executemany("INSERT INTO cache VALUES (?, ?)", cache.items())
        db.execute("COMMIT")

    def _take_in(self, read_only: bool) -> None:
        if not self._exists:
            return
        try:
            rows = self._transact(self._new_rows, read_only)
            events = [self._parsed(row) for row in rows]
        except LogError as error:
            if read_only:
                raise
            raise LogError(f"{error} {self._way_on()}") from None
        self.events += events
        self._end = rows[-1] if rows else self._end

    def _new_rows(self, db: sqlite3.Connection) -> list[Row]:
        """Those after the last that is known, once that is seen to be still in its place."""
        if (version := _format(db)) > FORMAT:
            raise SondageError(
                f"{self.path} is in format {version}, from a newer Sondage. Upgrade."
            )
        if not version:
            self._refuse("it is empty, as after a copy that failed")
        if self._end is None:
            return db.execute(f"{SELECT} ORDER BY position").fetchall()
        query = f"{SELECT} WHERE position >= ? ORDER BY position"
        rows = db.execute(query, self._end[:1]).fetchall()
        if rows[:1] != [self._end]:
            self._refuse("it was exchanged for another while this process had it open")
        return rows[1:]

    def _parsed(self, row: Row) -> Event:
        return parsed(row) or self._refuse(f"event {row[0]} is damaged")

    def _refuse(self, cause: object) -> NoReturn:
        raise LogError(f"{self.path} cannot be used: {cause}. Nothing was changed.") from None

    def _way_on(self) -> str:
        if self.events:
            return self._set_aside()
        if not (found := readable_events(self.path)):
            return "No event in it can be read. Put back a backup or, to begin again, remove it."
        runs = {event.run for event in found if isinstance(event, RunEvent)}
        return (
            f"{len(found)} of its events, about {len(runs)} runs, can still be read: "
            '"sondage salvage DEST" copies them into a new folder. Or put back a backup.'
        )

    def _set_aside(self) -> str:
        """This process may hold the only copy of the latest results, and may be about to end."""
        last = datetime.fromtimestamp(self.events[-1].time, UTC)
        held = self.path.with_stem(f"campaign-until-{last:%Y%m%d-%H%M%S-%f}")
        reopen = "To go on from the folder as it now is, open the campaign again."
        try:
            if self.folder.exists() and not held.exists():
                create(held, self.events)
        except SondageError as error:
            return f"{reopen} What this process knew could not be saved: {error}"
        saved = (
            f" All that this process knew is in {held.name}: to go on from that, rename it {NAME}."
        )
        return reopen + (saved if held.exists() else "")

    def _transact(self, work: Callable[[sqlite3.Connection], Answer], read_only: bool) -> Answer:
        """One short transaction, which is rolled back unless `work` commits it."""

        def attempt() -> Answer:
            try:
                with closing(_connect(self.path, "ro" if read_only else "rw")) as db:
                    db.executescript(f"{DURABLE}; BEGIN")
                    return work(db)
            except sqlite3.Error as error:
                if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                    raise BlockingIOError from None
                self._refuse(error if self.path.exists() else "it was removed")

        return locking.patiently(attempt, self.folder)


def create(path: Path, events: list[Event]) -> None:
    """A log is never seen without its tables, so one that lacks them has been emptied."""
    try:
        with durable.drafting(path) as draft, closing(sqlite3.connect(draft)) as db, db:
            db.execute("PRAGMA journal_mode = OFF")  # a draft has nothing to roll back to
            db.execute("PRAGMA synchronous = OFF")
            for statement in (*SCHEMA, f"PRAGMA user_version = {FORMAT}"):
                db.execute(statement)
            db.executemany(INSERT, _rows(events, 0))
    except sqlite3.Error as error:
        raise SondageError(f"{path} cannot be written: {error}. Nothing was changed.") from None


def readable_events(path: Path) -> list[Event]:
    """Of a damaged log. It is read from both ends, as a bad page hides whatever lies beyond it."""
    rows: set[Row] = set()
    for order in ("ASC", "DESC"):
        with suppress(sqlite3.Error), closing(_connect(path, "ro")) as db:
            # Without this, a file that is cut short is refused whole.
            db.execute("PRAGMA writable_schema = ON")
            for row in db.execute(f"{SELECT} ORDER BY position {order}"):
                rows.add(row)
    return [event for row in sorted(rows, key=lambda row: row[0]) if (event := parsed(row))]


def parsed(row: Row) -> Event | None:
    """None if it is damaged."""
    _, when, body = row
    try:
        return from_stored(json.loads(body), datetime.fromisoformat(when.decode()).timestamp())
    except (ValueError, TypeError, KeyError, AttributeError):
        return None


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    """By a URI, since a plain name would create the file if it is gone."""
    address = f"file:{quote(os.fsencode(path), safe='')}?mode={mode}"
    return sqlite3.connect(address, timeout=BUSY_WAIT, isolation_level=None, uri=True)


def _format(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _stamped(events: list[Event]) -> list[Event]:
    when = datetime.fromtimestamp(time.time(), UTC).timestamp()  # to the digits that are stored
    for event in events:
        event.time = when
    return events


def _rows(events: list[Event], first: int) -> list[Row]:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    times = {event.time for event in events}  # one for each transaction
    written = {when: datetime.fromtimestamp(when, UTC).isoformat().encode() for when in times}
    return [
        (position, written[event.time], encode(event.stored()).encode())
        for position, event in enumerate(events, first)
    ]
