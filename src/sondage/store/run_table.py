"""The table of runs, folded from the log's events."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sondage.results import spelt
from sondage.spec.specification import Spec
from sondage.store.events import (
    Asked,
    Event,
    Fixed,
    Marked,
    RunEvent,
    SheetRead,
    Specified,
    Told,
    Valued,
    source_name,
)
from sondage.store.records import NAN, Record
from sondage.tables.cells import Columns


class Label(NamedTuple):
    """Of a column that was not used: digests of its cells in the first and the last row."""

    heading: str
    first: str
    last: str


@dataclass(frozen=True, eq=False)
class SeenSheet:
    """A sheet as it was when it was imported."""

    runs: tuple[int, ...] = ()  # of its rows that have results, in their order
    numbers: Mapping[str, int] = field(default_factory=dict)  # run numbers that stood for others
    labels: tuple[Label, ...] = ()


@dataclass
class RunTable:
    position: int = 0  # the number of events folded in
    records: dict[int, Record] = field(default_factory=dict)  # in the order that they were told
    next_run: int = 1
    specified: dict[str, Any] | None = None
    units: Mapping[str, str] = field(default_factory=dict)  # that the numbers are in
    gains: dict[int, float] = field(default_factory=dict)  # by the number of readings then
    errors: dict[int, float] = field(default_factory=dict)
    looping: dict[int, str] = field(default_factory=dict)  # the loop that is measuring each run
    last_ask: int = 0
    last_told: float = 0.0  # a time
    aimed_from: int = 1  # the first run that was chosen for the present goal
    requests: dict[str, tuple[str | None, list[int]]] = field(default_factory=dict)  # digest, runs
    sheets: dict[str, SeenSheet] = field(default_factory=dict)  # the latest under each name
    former_sheets: tuple[SeenSheet, ...] = ()  # those whose names have gone to others

    def draft(self) -> "RunTable":
        """A copy to try events on. It shares `requests`: events are signed only afterwards."""
        changing = "records", "gains", "errors", "looping", "sheets"
        copies: dict[str, Any] = {name: dict(getattr(self, name)) for name in changing}
        return replace(self, **copies)

    def fold(self, events: list[Event]) -> None:
        """Take in those of the events that are new."""
        for event in events[self.position :]:
            self.apply(event)

    def apply(self, event: Event) -> None:
        match event:
            case RunEvent():
                self._of_run(event)
            case Specified():
                self._specified(event)
            case SheetRead():
                self._sheet_read(event)
        self.position += 1

    def _of_run(self, event: RunEvent) -> None:
        self.next_run = max(self.next_run, event.run + 1)
        if event.request:
            _, runs = self.requests.setdefault(event.request, (event.digest, []))
            runs.append(event.run)
        record = self.records.get(event.run)
        if isinstance(event, Fixed) and record and record.stands_as(event):
            return
        self.looping.pop(event.run, None)
        match event:
            case Valued():
                self._valued(event, record)
            case Asked():
                self._asked(event, record)
            case Marked() if record:  # or else the run was lost in a gap of the log
                self._marked(event, record)
        if event.kind in ("fixed", "excluded", "restored"):
            self._forget_progress()

    def _asked(self, event: Asked, namesake: Record | None) -> None:
        if namesake:
            self._renumber(namesake)
        self.last_ask = event.run
        self.records[event.run] = Record(event.run, event.settings, event)
        if event.sheet:
            self._remember(source_name(event.sheet), SeenSheet())
        if event.loop:
            self.looping[event.run] = event.loop
        if event.error is not None:
            self.errors[event.readings] = event.error
        if event.gain is not None:
            self.gains.setdefault(event.readings, event.gain)

    def _valued(self, event: Valued, record: Record | None) -> None:
        if record and isinstance(event, Told) and record.contradicts(event):
            self._renumber(record)
            record = None
        if record is None:
            self.records[event.run] = Record.outside(event)
            return
        seconds = record.seconds
        if record.asked and not record.results and event.time:
            seconds = max(event.time - max(record.asked.time, self.last_told), 0)
            self.last_told = event.time
        # The runs of an executor's round keep their order, whichever of them ends first.
        if isinstance(event, Told) and not (record.asked and record.asked.in_order):
            del self.records[event.run]
        self.records[event.run] = record.updated(event, seconds)

    def _marked(self, event: Marked, record: Record) -> None:
        mark = "" if event.kind == "restored" else event.kind
        cause = event.cause or (record.cause if mark == "excluded" else "")
        self.records[event.run] = replace(record, mark=mark, cause=cause, reason=event.reason or "")

    def _renumber(self, record: Record) -> None:
        """A log with a gap may have given one number to two runs. The earlier gets a new one."""
        run, self.next_run = self.next_run, self.next_run + 1
        asked = replace(record.asked, run=run) if record.asked else None
        self.records[run] = replace(self.records.pop(record.run), run=run, asked=asked)

    def _forget_progress(self) -> None:
        self.gains, self.errors = {}, {}  # they were worked out for another problem

    def _specified(self, event: Specified) -> None:
        if self.specified and self.specified["goal"] != event.specification["goal"]:
            self._leave_goal(self.specified["goal"])
        if factors := event.factors:
            self.records = {k: r.converted(factors, event.goal) for k, r in self.records.items()}
        self.specified = event.specification
        self.units = {**self.units, **event.units}
        self._forget_progress()

    def _leave_goal(self, goal: dict[str, Any]) -> None:
        """`goal` is as in campaign.toml: a name, a list or a table of names, or a limit."""
        names = {k for v in goal.values() if isinstance(v, list | dict) for k in v}
        names |= {v for v in goal.values() if isinstance(v, str)}
        self.aimed_from = self.next_run
        for run, record in self.records.items():
            if names <= record.results.keys():
                self.records[run] = replace(record, finished=True)

    def _sheet_read(self, event: SheetRead) -> None:
        runs = tuple(run for first, last in event.runs for run in range(first, last + 1))
        labels = tuple(Label(*label) for label in event.labels or ())
        self._remember(event.source, SeenSheet(runs, event.numbers or {}, labels))
        self.units = {**self.units, **(event.units or {})}

    def _remember(self, name: str, sheet: SeenSheet) -> None:
        earlier = self.sheets.get(name)
        if earlier and not set(earlier.runs) <= set(sheet.runs):
            self.former_sheets += (earlier,)
        self.sheets[name] = sheet

    def columns(self, spec: Spec, doubts: dict[int, float]) -> Columns:
        records = [self.records[run] for run in sorted(self.records)]
        measured = [record.results for record in records]
        columns: Columns = {
            "run": [record.run for record in records],
            "status": [record.status(spec) for record in records],
        }
        # What the specification no longer lists was still set and measured, so it stays.
        for name in dict.fromkeys([*spec.variables, *(k for r in records for k in r.settings)]):
            columns[name] = [record.settings.get(name) for record in records]
        for name in dict.fromkeys([*spec.results, *(name for row in measured for name in row)]):
            columns[name] = [NAN if row.get(name) is None else spelt(row[name]) for row in measured]
        columns["outlier_probability"] = [doubts.get(record.run, NAN) for record in records]
        for name in spec.variables:
            wanted = [r.asked.settings.get(name) if r.asked else None for r in records]
            if any(a not in (None, b) for a, b in zip(wanted, columns[name], strict=True)):
                columns.setdefault(f"{name}_requested", wanted)
        for name in ("note", "cause", "reason"):
            words = [getattr(record, name) for record in records]
            if any(words):
                columns.setdefault(name, words)
        columns.setdefault("why", [r.asked.why if r.asked else "" for r in records])
        return columns
