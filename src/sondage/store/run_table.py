"""The table of runs, folded from the log."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sondage.results import Estimate, Run
from sondage.space.space import Settings
from sondage.spec.specification import Spec
from sondage.store.log import Event
from sondage.tables.units import scaled

NAN = float("nan")
STATUSES = (
    "done",
    "open",
    "interrupted",
    "incomplete",
    "failed",
    "impossible",
    "excluded",
    "cancelled",
)

Results = dict[str, float | None]  # None: the reading failed


@dataclass(frozen=True)
class Record:
    run: int
    settings: Settings  # as achieved, once they are told
    asked: Event | None = None  # None for outside data
    results: Results = field(default_factory=dict)
    note: str = ""
    mark: str = ""  # the status that someone gave it, if any
    cause: str = ""  # of its failure, if that is known
    reason: str = ""  # for the mark
    seconds: float = 0.0  # from its ask, or from the result before it if that was later
    source: str = ""  # the sheet that brought it
    origins: Mapping[str, str] = field(default_factory=dict)  # the sheet that last set each value
    replaced: tuple[dict[str, Any], ...] = ()  # its values before each change
    finished: bool = False  # under an earlier goal, so nobody is measuring what it lacks now

    @property
    def values(self) -> dict[str, Any]:
        return self.settings | self.results

    @property
    def versions(self) -> tuple[dict[str, Any], ...]:
        return (*self.replaced, self.values)

    def stands_as(self, fix: Event) -> bool:
        held = self.settings, self.results, self.note
        return held == (fix["settings"], fix["results"], fix.get("note", self.note))

    def status(self, spec: Spec) -> str:
        if self.mark:
            return self.mark
        status = "done"
        for name, (low, high) in spec.admitted.items():
            if (reading := self.results.get(name, NAN)) is None:
                return "failed"
            if not low <= reading <= high:
                status = "open" if reading is NAN or status == "open" else "impossible"
        return "incomplete" if status == "open" and self.finished else status

    def contradicts(self, told: Event) -> bool:
        read = {name: value for name, value in self.results.items() if value is not None}
        return not read.items() <= told["results"].items()

    def converted(self, factors: Mapping[str, float], goal: str) -> "Record":
        """In other units. `goal` is the result that its ask expected something of."""

        def convert(values: Mapping[str, Any]) -> dict[str, Any]:
            return {name: scaled(v, factors.get(name, 1)) for name, v in values.items()}

        if asked := self.asked:
            expected = asked["expected"]
            expected = expected and {
                k: scaled(v, factors.get(goal, 1)) for k, v in expected.items()
            }
            asked = asked | {"settings": convert(asked["settings"]), "expected": expected}
        return replace(
            self,
            settings=convert(self.settings),
            results=convert(self.results),
            replaced=tuple(map(convert, self.replaced)),
            asked=asked,
        )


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


def source_name(source: str) -> str:
    """The file's name and the tab. Format 2 has the whole path."""
    return re.split(r"[/\\]", source)[-1]


def declared_units(table: Mapping[str, Any]) -> dict[str, str]:
    """Of a specification as it is logged."""
    entries = table["variables"] | table["results"]
    return {k: v["unit"] for k, v in entries.items() if isinstance(v, dict) and "unit" in v}


def suggestion(asked: Event) -> Run:
    expected = asked["expected"] and Estimate(**asked["expected"])
    return Run(asked["run"], asked["settings"], asked["why"], expected)


def _source(event: Event) -> str:
    return source_name(event["source"]) if "source" in event else ""


def _outside(told: Event) -> Record:
    """A run that nobody asked for. It has no past to merge with, which keeps an import quick."""
    settings, results, source = told["settings"], told["results"], _source(told)
    origins = dict.fromkeys(settings | results, source) if source else {}
    note = told.get("note", "")
    return Record(told["run"], settings, results=results, note=note, source=source, origins=origins)


@dataclass
class RunTable:
    position: int = 0  # the number of events folded in
    records: dict[int, Record] = field(default_factory=dict)  # in the order that they were told
    specified: dict[str, Any] | None = None
    gains: dict[int, float] = field(default_factory=dict)  # by the number of readings then
    errors: dict[int, float] = field(default_factory=dict)
    looping: dict[int, str] = field(default_factory=dict)  # the loop that is measuring each run
    centres_asked: int = 0
    last_ask: int = 0
    last_told: float = 0.0  # a time
    aimed_from: int = 1  # the first run that was chosen for the present goal
    requests: dict[str, tuple[str, list[int]]] = field(default_factory=dict)  # digests and runs
    next_run: int = 1
    units: Mapping[str, str] = field(default_factory=dict)  # that the numbers are in
    sheets: dict[str, SeenSheet] = field(default_factory=dict)  # the latest under each name
    former_sheets: tuple[SeenSheet, ...] = ()  # those whose names have gone to others

    def fold(self, events: list[Event]) -> None:
        """Take in those of the events that are new."""
        for event in events[self.position :]:
            self.apply(event)

    def apply(self, event: Event) -> None:
        if "request" in event:
            self.requests.setdefault(event["request"], (event["digest"], []))[1].append(
                event["run"]
            )
        if event["kind"] == "specified":
            self._specified(event)
        elif event["kind"] == "imported":
            self._imported(event)
        else:
            self._of_run(event)
        self.position += 1

    def _of_run(self, event: Event) -> None:
        kind, run = event["kind"], event["run"]
        self.next_run = max(self.next_run, run + 1)
        record = self.records.get(run)
        if record and (kind == "asked" or (kind == "told" and record.contradicts(event))):
            self._make_way(record)
            record = None
        if kind == "fixed" and record and record.stands_as(event):
            return
        self.looping.pop(run, None)
        if kind == "asked":
            self._asked(event)
        elif record is None:
            if "results" in event:  # else it marks a run that was lost in a gap of the log
                self.records[run] = _outside(event)
        elif kind in ("told", "fixed"):
            # The runs of an executor's round keep their order, whichever of them ends first.
            if kind == "told" and not (record.asked and record.asked.get("in_order")):
                del self.records[run]
            self.records[run] = self._told(record, event)
        else:
            mark, reason = "" if kind == "restored" else kind, event.get("reason", "")
            cause = event.get("cause", record.cause if kind == "excluded" else "")
            self.records[run] = replace(record, mark=mark, cause=cause, reason=reason)
        if kind in ("fixed", "excluded", "restored"):
            self._forget_progress()

    def _make_way(self, record: Record) -> None:
        """A log with a gap may have given one number to two runs. The earlier gets a new one."""
        run, self.next_run = self.next_run, self.next_run + 1
        asked = record.asked and record.asked | {"run": run}
        self.records[run] = replace(self.records.pop(record.run), run=run, asked=asked)

    def _forget_progress(self) -> None:
        self.gains, self.errors = {}, {}  # they were worked out for another problem

    def _specified(self, event: Event) -> None:
        table = event["specification"]
        if self.specified and self.specified["goal"] != table["goal"]:
            self._leave_goal(self.specified["goal"])
        if factors := event.get("factors"):
            self.records = {k: r.converted(factors, event["goal"]) for k, r in self.records.items()}
        self.specified, self.units = table, {**self.units, **declared_units(table)}
        self._forget_progress()

    def _imported(self, event: Event) -> None:
        runs = tuple(run for first, last in event["runs"] for run in range(first, last + 1))
        labels = tuple(Label(*label) for label in event.get("labels", ()))
        seen = SeenSheet(runs, event.get("numbers", {}), labels)
        self._remember(event["source"], seen)
        self.units = {**self.units, **event.get("units", {})}

    def _remember(self, name: str, sheet: SeenSheet) -> None:
        earlier = self.sheets.get(name)
        if earlier and not set(earlier.runs) <= set(sheet.runs):
            self.former_sheets += (earlier,)
        self.sheets[name] = sheet

    def _leave_goal(self, goal: dict[str, Any]) -> None:
        """`goal` is as in campaign.toml: a name, a list or a table of names, or a limit."""
        names = {k for v in goal.values() if isinstance(v, list | dict) for k in v}
        names |= {v for v in goal.values() if isinstance(v, str)}
        self.aimed_from = self.next_run
        for run, record in self.records.items():
            if names <= record.results.keys():
                self.records[run] = replace(record, finished=True)

    def _asked(self, event: Event) -> None:
        run = self.last_ask = event["run"]
        self.records[run] = Record(run, event["settings"], event)
        if "sheet" in event:
            self._remember(source_name(event["sheet"]), SeenSheet())
        self.centres_asked += event["motive"] == "centre"
        if "loop" in event:
            self.looping[run] = event["loop"]
        if event.get("error") is not None:
            self.errors[event["readings"]] = event["error"]
        if event["gain"] is not None:
            self.gains.setdefault(event["readings"], event["gain"])

    def _told(self, record: Record, event: Event) -> Record:
        seconds = record.seconds
        if record.asked and not record.results and "time" in event:
            seconds = max(event["time"] - max(record.asked["time"], self.last_told), 0)
            self.last_told = event["time"]
        # A reading that does arrive outranks a cancellation, an interruption or a failure.
        read = any(
            v is not None and record.results.get(k) is None for k, v in event["results"].items()
        )
        ended = record.mark in ("interrupted", "cancelled") and event["results"] != record.results
        revived = ended or (read and record.mark == "failed")
        source, before = _source(event), record.values
        changed = [
            k for k, v in (event["settings"] | event["results"]).items() if before.get(k, NAN) != v
        ]
        return replace(
            record,
            origins={**record.origins, **dict.fromkeys(changed, source)}
            if source or record.origins
            else {},
            replaced=record.versions if before.keys() & changed else record.replaced,
            settings=event["settings"],
            results=event["results"],
            note=event.get("note", record.note),
            source=record.source or source,
            seconds=seconds,
            **dict.fromkeys(("mark", "cause", "reason") if revived else (), ""),  # type: ignore[arg-type]
        )

    def draft(self) -> "RunTable":
        """A copy to try events on. It shares `requests`: events are signed only afterwards."""
        changing = "records", "gains", "errors", "looping", "sheets"
        copies = {name: dict(getattr(self, name)) for name in changing}
        return replace(self, **copies)  # type: ignore[arg-type]

    def columns(self, spec: Spec, doubts: dict[int, float]) -> dict[str, list[Any]]:
        records = [self.records[run] for run in sorted(self.records)]
        measured = [record.results for record in records]
        columns: dict[str, list[Any]] = {
            "run": [record.run for record in records],
            "status": [record.status(spec) for record in records],
        }
        # What the specification no longer lists was still set and measured, so it stays.
        for name in dict.fromkeys([*spec.variables, *(k for r in records for k in r.settings)]):
            columns[name] = [record.settings.get(name) for record in records]
        for name in dict.fromkeys([*spec.results, *(name for row in measured for name in row)]):
            columns[name] = [NAN if row.get(name) is None else row[name] for row in measured]
        columns["outlier_probability"] = [doubts.get(record.run, NAN) for record in records]
        for name in spec.variables:
            wanted = [r.asked["settings"].get(name) if r.asked else None for r in records]
            if any(a not in (None, b) for a, b in zip(wanted, columns[name], strict=True)):
                columns.setdefault(f"{name}_requested", wanted)
        for name in ("note", "cause", "reason"):
            if any(words := [getattr(record, name) for record in records]):
                columns.setdefault(name, words)
        columns.setdefault("why", [r.asked["why"] if r.asked else "" for r in records])
        return columns
