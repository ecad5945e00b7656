"""A campaign's changing state: its specification, its log, and the beliefs of its last ask."""

import logging
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple

from sondage import checks
from sondage.analysis.deadline import Background
from sondage.analysis.snapshot import Known, Snapshot
from sondage.analysis.suggestions import asked_events
from sondage.errors import SondageError
from sondage.inference.belief import Belief
from sondage.inference.threads import one_thread
from sondage.results import Run
from sondage.sheets import exports
from sondage.sheets.importer import Import, Imported, Mode
from sondage.spec import columns, specfile
from sondage.spec.columns import by_name, with_units
from sondage.spec.specfile import SpecFile
from sondage.spec.specification import Spec
from sondage.store import conversion, copies, corrections, intake, presence
from sondage.store.idempotency import Request
from sondage.store.log import Change, Event, EventLog, StoredEventLog
from sondage.store.run_table import RunTable, suggestion
from sondage.tables import writer
from sondage.tables.cells import Columns

logger = logging.getLogger("sondage")


class Listing(NamedTuple):
    spec: Spec
    ledger: RunTable
    now: Snapshot | None  # None if the specification is the last that was logged

    def columns(self, doubts: bool = True) -> Columns:
        return self.ledger.columns(self.spec, self.now.doubts if doubts and self.now else {})


class Journal:
    def __init__(self, source: Spec | SpecFile) -> None:
        self.source = source
        self.folder = source.folder if isinstance(source, SpecFile) else None
        self.log = StoredEventLog(self.folder) if self.folder else EventLog()
        self.ledger = RunTable()
        self.known = Known()  # as of the last ask
        self._keys: dict[str, str] = {}  # what those beliefs are saved under
        self._background = Background()
        self._snapshot: tuple[object, Snapshot] | None = None
        self._lock = _Lock()
        if self._caught_up().specified is None:
            _ = self.spec  # with no runs to list, there is no use in opening a broken campaign

    @property
    def spec(self) -> Spec:
        return self.source.read() if isinstance(self.source, SpecFile) else self.source

    def _caught_up(self) -> RunTable:
        with self._lock:
            self.log.refresh()
            self.ledger.fold(self.log.events)
            return self.ledger

    def _draft(self, spec: Spec, relabelled: Collection[str] = ()) -> tuple[RunTable, list[Event]]:
        """The ledger once a changed specification and dead loops are logged, and those events."""
        self.ledger.fold(self.log.events)
        ledger, table, events = self.ledger.draft(), _table(spec), list[Event]()
        if table != ledger.specified:
            factors = conversion.factors(table, ledger, relabelled)
            if factors and isinstance(self.source, SpecFile):
                self.source.require_units_in_candidates(factors)
            converted = {"factors": factors, "goal": spec.goal.result} if factors else {}
            events.append({"kind": "specified", "specification": table} | converted)
        events += [
            {"kind": "interrupted", "run": run}
            for run, loop in ledger.looping.items()
            if not presence.is_alive(self.folder, loop)
        ]
        for event in events:
            ledger.apply(event)
        return ledger, events

    @contextmanager
    def writing(
        self, spec: Spec, relabelled: Collection[str] = ()
    ) -> Iterator[tuple[RunTable, Change]]:
        """One transaction, with a ledger to try its events on."""
        with self._lock:
            with self.log.writing() as change:
                ledger, change.events = self._draft(spec, relabelled)
                yield ledger, change
            self.ledger.fold(self.log.events)

    def now(self) -> Snapshot:
        with self._lock:
            self.log.refresh()
            spec = self.spec
            return self._at(spec, self._draft(spec)[0])

    def listing(self) -> Listing:
        """Whatever is wrong with the specification: then the runs are as they were last logged."""
        with self._lock:
            ledger = self._caught_up()
            try:
                now = self.now()
            except SondageError as error:
                if ledger.specified is None:
                    raise
                logger.warning("%s The runs are given as they were last recorded.", error)
                return Listing(specfile.as_logged(ledger.specified), ledger.draft(), None)
            return Listing(now.spec, now.ledger, now)

    @property
    def events(self) -> list[Event]:
        with self._lock:
            self.log.refresh()
            return list(self.log.events)

    @property
    def revision(self) -> object:
        with self._lock:
            ledger = self._caught_up()
            alive = [presence.is_alive(self.folder, loop) for loop in ledger.looping.values()]
            return self.spec, ledger.position, alive

    def change(self, options: Mapping[str, Any]) -> None:
        """Of the specification. One that the runs do not fit is refused."""
        with self._lock:
            changed = self.spec.changed(**options)
            if options.keys() - {"goal", "stop"}:
                _ = changed.checked.domain
            self.log.refresh()
            Snapshot(changed, self._draft(changed)[0], Known()).require_fit()
            if isinstance(self.source, SpecFile):
                self.source.rewrite(changed, options)
            else:
                self.source = changed

    def relabel(self, names: Collection[str]) -> None:
        spec = self.spec
        with self.writing(spec, names):
            for name in names:
                checks.among(name, spec.described, "The name")
                unit = getattr(spec.described[name], "unit", "")
                if self.ledger.units.get(name, unit) == unit or not unit:
                    raise SondageError(
                        f"The runs have {name} in the unit that campaign.toml gives, so there is "
                        "nothing to relabel. Give it the right unit there first."
                    )

    def backup(self, target: Path) -> None:
        with self._lock:
            self.log.refresh()
            copies.backup(self.source, self.log, target)

    def _at(self, spec: Spec, ledger: RunTable) -> Snapshot:
        moment = spec, len(self.log.events), ledger.position
        if self._snapshot and self._snapshot[0] == moment:
            return self._snapshot[1]
        if self._keys != (keys := _cache_keys(spec, ledger.last_ask)):
            beliefs = {
                name: Belief.from_bytes(saved, modelled.model, modelled.frame)
                for name, modelled in spec.modelled.items()
                if (saved := self.log.cached(keys[name]))
            }
            self._keys, self.known = keys, Known(beliefs, self.known.survey)
        self._snapshot = moment, Snapshot(spec, ledger, self.known)
        return self._snapshot[1]

    @one_thread()
    def ask(
        self,
        count: int,
        among: Any,
        context: Mapping[str, Any] | None,
        deadline: float | None,
        to: Path | None = None,
        tags: Mapping[str, Any] | None = None,
        request_id: str | None = None,
    ) -> list[Run]:
        spec, request = self.spec.checked, Request(request_id, ("ask", count, among, context, to))
        with self.writing(spec) as (ledger, change):
            if earlier := request.earlier_runs(ledger):
                return [
                    suggestion(asked) for run in earlier if (asked := ledger.records[run].asked)
                ]
            now = self._at(spec, ledger).in_context(context or ({} if spec.contexts else None))
            _ = now.domain  # a wrong context is refused before any training begins
            tags = dict(tags or {})
            if to:
                headings = list(exports.form([], spec, ledger.units))
                self._require_replaceable(to, headings, spec, ledger)
                tags["sheet"] = exports.source_of(to)
            now = self._background.in_time(now, deadline) if deadline else now
            events = [event | tags for event in asked_events(now, count, among)]
            change.events += request.signed(events)
            runs = list(map(suggestion, events))
            keys, beliefs = _cache_keys(spec, runs[-1]["run"]), now.known.beliefs
            if self.folder:
                change.cache = {keys[name]: belief.to_bytes() for name, belief in beliefs.items()}
            if to:
                writer.write_table(to, exports.form(runs, spec, ledger.units))
        self._keys, self.known = keys, now.known
        return runs

    def tell(self, data: Any, spec: Spec, request_id: str | None = None) -> dict[int, str]:
        request = Request(request_id, ("tell", data))
        with self.writing(spec) as (ledger, change):
            if not (runs := request.earlier_runs(ledger)):
                events, runs = intake.told_events(data, spec, ledger)
                change.events += request.signed(events, (ledger.records[run] for run in runs))
        return self.statuses(runs, spec)

    def take_sheet(
        self, path: Path, mode: Mode, title: str | None = None, encoding: str | None = None
    ) -> tuple[Imported, dict[int, str]]:
        """What was done, and the status of each run that the sheet has a result for."""
        spec = self.spec
        try:
            sheet = columns.read(path, spec.described, title, encoding)
            with self.writing(spec) as (ledger, change):
                done = Import(
                    columns.match(sheet, spec.described, ledger.units), spec, ledger, mode
                )
                change.events += filter(None, [*done.events, done.record])
        except SondageError as error:
            raise type(error)(f"{error} Nothing was imported.") from None
        return done.report, self.statuses(done.runs, spec)

    def tell_sheet(self, path: Path) -> dict[int, str]:
        done, statuses = self.take_sheet(path, "tell")
        for sentence in done.outdated:
            logger.warning("%s", sentence)
        return statuses

    def fix(self, run: int, changes: Mapping[str, Any], reason: str, request_id: str | None) -> str:
        spec, request = self.spec, Request(request_id, ("fix", run, changes, reason))
        with self.writing(spec) as (ledger, change), checks.within("Nothing was changed"):
            checks.like(changes, Mapping, "The changes", '{"yield": 36}')
            record, given = intake.record_of(run, spec, ledger), by_name(changes, spec.described)
            if not request.earlier_runs(ledger):
                intake.require_names(given, intake.names(spec)[given.get("run") != run :], spec)
                event = corrections.fixed(record, given, spec) | corrections.because(reason)
                events = [event] * bool(corrections.changes(record, event))
                change.events += request.signed(events, [record])
        return self.statuses([record.run], spec)[record.run]

    def mark(
        self,
        kind: str,
        run: int,
        reason: str,
        spec: Spec,
        cause: str | None = None,
        request_id: str | None = None,
    ) -> str:
        request = Request(request_id, (kind, run, reason, cause))
        with self.writing(spec) as (ledger, change):
            record = intake.record_of(run, spec, ledger)
            if not request.earlier_runs(ledger):
                event = corrections.marked(kind, record, spec, cause)
                events = [event | corrections.because(reason)] if event else []
                change.events += request.signed(events, [record])
        return self.ledger.records[record.run].status(spec)

    def statuses(self, runs: list[int], spec: Spec) -> dict[int, str]:
        """Of runs that were just told. An impossible reading is logged as a warning too."""
        statuses = {run: self.ledger.records[run].status(spec) for run in runs}
        message = "Run %d is kept but left out of the model: %s can only be from %g to %g."
        for run in (run for run, status in statuses.items() if status == "impossible"):
            for name in spec.admitted:
                if not spec.results[name].admits(self.ledger.records[run].results[name]):
                    logger.warning(message, run, name, *spec.results[name].possible)
        return statuses

    def export(self, file: Path, table: Columns | None) -> None:
        listing = self.listing()
        spec, ledger = listing.spec, listing.ledger
        table = with_units(table or listing.columns(), spec.described, ledger.units)
        self._require_replaceable(file, list(table), spec, ledger)
        writer.write_table(file, table)

    def _require_replaceable(
        self, file: Path, headings: list[str], spec: Spec, ledger: RunTable
    ) -> None:
        listed = self.source.candidates if isinstance(self.source, SpecFile) else None
        if listed and file.resolve() == listed.resolve():
            raise SondageError(f"{file} is the campaign's list of candidates. Choose another name.")
        exports.require_replaceable(file, headings, spec, ledger)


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


_table = lru_cache(maxsize=1)(specfile.to_table)


def _cache_keys(spec: Spec, last_ask: int) -> dict[str, str]:
    return {name: f"{last_ask} {modelled.key}" for name, modelled in spec.modelled.items()}
