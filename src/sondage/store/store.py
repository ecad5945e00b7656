"""A campaign's specification and its log, kept in step, and the transactions that add to them."""

import logging
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from threading import RLock
from typing import Any

from sondage import checks
from sondage.errors import SondageError
from sondage.spec import tables
from sondage.spec.columns import by_name
from sondage.spec.specfile import SpecFile
from sondage.spec.specification import Spec
from sondage.store import conversion, copies, corrections, intake, presence
from sondage.store.events import Event, Mark, Marked, Specified
from sondage.store.idempotency import Request
from sondage.store.log import Change, EventLog, StoredEventLog
from sondage.store.run_table import RunTable

logger = logging.getLogger("sondage")


class Store:
    def __init__(self, source: Spec | SpecFile) -> None:
        self.source = source
        self.file = source if isinstance(source, SpecFile) else None
        self.folder = self.file.folder if self.file else None
        self.log = StoredEventLog(self.folder) if self.folder else EventLog()
        self.run_table = RunTable()
        self.lock = _Lock()
        if self._caught_up().specified is None:
            _ = self.spec  # with no runs to list, there is no use in opening a broken campaign

    @property
    def spec(self) -> Spec:
        return self.source.read() if isinstance(self.source, SpecFile) else self.source

    @property
    def events(self) -> list[Event]:
        with self.lock:
            self.log.refresh()
            return list(self.log.events)

    @property
    def revision(self) -> object:
        with self.lock:
            table = self._caught_up()
            alive = [presence.is_alive(self.folder, loop) for loop in table.looping.values()]
            return self.spec, table.position, alive

    def _caught_up(self) -> RunTable:
        with self.lock:
            self.log.refresh()
            self.run_table.fold(self.log.events)
            return self.run_table

    def runs_under(self, spec: Spec) -> RunTable:
        """A copy of the table, as it would be if this specification were logged now."""
        with self.lock:
            self._caught_up()
            return self._draft(spec)[0]

    def last_logged(self) -> tuple[Spec, RunTable] | None:
        """For when the specification cannot be read, or the runs cannot follow it."""
        with self.lock:
            table = self._caught_up()
            return (tables.as_logged(table.specified), table.draft()) if table.specified else None

    def _draft(self, spec: Spec, relabelled: Collection[str] = ()) -> tuple[RunTable, list[Event]]:
        """The table once a changed specification and dead loops are logged, and those events."""
        table, events = self.run_table.draft(), list[Event]()
        if _as_table(spec) != table.specified:
            events.append(self._specified(spec, relabelled))
        dead = [
            run for run, loop in table.looping.items() if not presence.is_alive(self.folder, loop)
        ]
        events += [Marked(kind="interrupted", run=run) for run in dead]
        for event in events:
            table.apply(event)
        return table, events

    def _specified(self, spec: Spec, relabelled: Collection[str]) -> Specified:
        event = Specified(specification=_as_table(spec))
        if factors := conversion.factors(event, self.run_table, relabelled):
            event.factors, event.goal = factors, spec.goal.result
            if self.file:
                self.file.require_units_in_candidates(factors)
        return event

    @contextmanager
    def writing(
        self, spec: Spec, relabelled: Collection[str] = ()
    ) -> Iterator[tuple[RunTable, Change]]:
        """One transaction, with a table to try its events on."""
        with self.lock:
            with self.log.writing() as change:
                self.run_table.fold(self.log.events)
                table, change.events = self._draft(spec, relabelled)
                yield table, change
            self.run_table.fold(self.log.events)

    def respecify(self, spec: Spec, keys: Collection[str]) -> None:
        if self.file:
            self.file.rewrite(spec, keys)
        else:
            self.source = spec

    def tell(self, data: Any, spec: Spec, request_id: str | None = None) -> dict[int, str]:
        request = Request(request_id, ("tell", data))
        with self.writing(spec) as (table, change):
            if not (runs := request.earlier_runs(table)):
                events, runs = intake.told_events(data, spec, table)
                change.events += request.signed(events, (table.records[run] for run in runs))
        return self.statuses(runs, spec)

    def fix(self, run: int, changes: Mapping[str, Any], reason: str, request_id: str | None) -> str:
        spec, request = self.spec, Request(request_id, ("fix", run, changes, reason))
        with self.writing(spec) as (table, change), checks.within("Nothing was changed"):
            checks.like(changes, Mapping, "The changes", '{"yield": 36}')
            record, given = intake.record_of(run, spec, table), by_name(changes, spec.described)
            if not request.earlier_runs(table):
                # A whole row may be passed, if it keeps its own number.
                allowed = [k for k in intake.names(spec) if k != "run" or given.get("run") == run]
                intake.require_names(given, allowed, spec)
                event = corrections.fixed(record, given, spec, reason)
                change.events += request.signed(
                    [] if record.stands_as(event) else [event], [record]
                )
        return self.statuses([record.run], spec)[record.run]

    def mark(
        self,
        mark: Mark,
        run: int,
        reason: str,
        spec: Spec | None = None,
        cause: str | None = None,
        request_id: str | None = None,
    ) -> str:
        spec, request = spec or self.spec, Request(request_id, (mark, run, reason, cause))
        with self.writing(spec) as (table, change):
            record = intake.record_of(run, spec, table)
            if not request.earlier_runs(table):
                events = corrections.marked(mark, record, spec, cause, reason)
                change.events += request.signed(events, [record])
        return self.run_table.records[record.run].status(spec)

    def relabel(self, names: Collection[str]) -> None:
        spec = self.spec
        with self.writing(spec, names):
            for name in names:
                checks.among(name, spec.described, "The name")
                unit = getattr(spec.described[name], "unit", "")
                if self.run_table.units.get(name, unit) == unit or not unit:
                    raise SondageError(
                        f"The runs have {name} in the unit that campaign.toml gives, so there is "
                        "nothing to relabel. Give it the right unit there first."
                    )

    def backup(self, target: Path) -> None:
        with self.lock:
            self.log.refresh()
            copies.backup(self.source, self.log, target)

    def statuses(self, runs: list[int], spec: Spec) -> dict[int, str]:
        """Of runs that were just told. An impossible reading is logged as a warning too."""
        records = self.run_table.records
        statuses = {run: records[run].status(spec) for run in runs}
        message = "Run %d is kept but left out of the model: %s can only be from %g to %g."
        impossible = [run for run, status in statuses.items() if status == "impossible"]
        for run in impossible:
            for name in spec.admitted:
                if not spec.results[name].admits(records[run].results[name]):
                    logger.warning(message, run, name, *spec.results[name].possible)
        return statuses


class _Lock:
    """Between threads that share a campaign. A copy of the campaign gets one of its own."""

    def __init__(self) -> None:
        self._lock = RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Lock, ()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()


_as_table = lru_cache(maxsize=1)(tables.to_table)
