"""A spreadsheet's rows as events. The same sheet can be imported again, mended or longer."""

import math
from dataclasses import dataclass, field
from typing import Any

from sondage.campaign import intake, mending
from sondage.campaign.columns import Matched, require_cells, require_columns
from sondage.campaign.ledger import Ledger, Record
from sondage.campaign.log import Event
from sondage.campaign.recognising import alike, has_had, has_run_ids, recognised
from sondage.campaign.results import CAUSES
from sondage.campaign.spec import Spec
from sondage.checks import within
from sondage.errors import SondageError

MAX_ROWS = 200_000
FOREIGN = (
    'If these are other runs, import a copy with another name and no "run" column. '
    "If they are corrections, import with --overwrite."
)
VERBS = {"done": "restore", "excluded": "exclude", "cancelled": "cancel", "failed": "fail"}

Row = dict[str, Any]


@dataclass
class Imported:
    """What an import did. The last two have a sentence for each row."""

    used: dict[str, str]  # each name's heading
    left: list[str]
    passed_over: list[int]  # rows of units, totals or remarks
    without_result: list[int] = field(default_factory=list)  # rows
    added: list[int] = field(default_factory=list)  # runs
    unchanged: list[int] = field(default_factory=list)  # runs
    changed: list[str] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)  # cells that the campaign's own outrank


class Import:
    """Works out `events` and applies them to the draft. `mending` is "none", "few" or "all"."""

    def __init__(self, found: Matched, spec: Spec, draft: Ledger, mending: str) -> None:
        self.found, self.spec, self.draft, self.mending = found, spec, draft, mending
        self.events: list[Event] = []
        self.runs: list[int] = []  # of the rows that have results
        sheet, rows = found.sheet, self._rows()
        used = {k: i for k, i in found.used.items() if k != "run" or self.numbered}
        left = [heading for i, heading in enumerate(sheet.headings) if i not in used.values()]
        self.report = Imported(
            {k: sheet.headings[i] for k, i in used.items()}, left, sheet.passed_over
        )
        places = [f"{sheet.name}, row {number}" for number in sheet.rows]
        intake.require_runs(zip(places, rows, strict=True), spec, draft)
        seen: set[int] = set()
        for number, place, row in zip(sheet.rows, places, rows, strict=True):
            with within(place):
                if (run := self._take(number, row)) in seen:
                    raise SondageError(
                        f"Run {run} stands twice. For a repeat, leave its number out."
                    )
                seen.update([run] if run else [])
        changed = len(self.report.changed)
        if mending != "all" and changed > max(len(self.report.unchanged), 1):
            raise SondageError(f"{sheet.name} would change {changed} finished runs. {FOREIGN}")

    def _rows(self) -> list[Row]:
        """Without their empty cells, and each with the id of its run if it has one."""
        found, spec, sheet = self.found, self.spec, self.found.sheet
        if len(sheet.rows) > MAX_ROWS:
            raise SondageError(f"{sheet.name} is over the limit of {MAX_ROWS} rows for one import.")
        if not found.used.keys() & spec.results:
            require_columns(found, spec.results)
        rows = [
            {
                name: cell
                for name, cell in zip(found.columns, cells, strict=True)
                if cell is not None
            }
            for cells in zip(*found.columns.values(), strict=True)
        ]
        self.numbered = "run" in found.used and (
            not spec.variables.keys() <= found.used.keys()
            or has_run_ids(rows, sheet.source, spec, self.draft)
        )
        outside = {}
        for i, row in enumerate(rows):
            if not self.numbered:
                row.pop("run", None)
            if row.get("status") == "failed" and not row.keys() & spec.results:
                row[spec.goal.result] = math.nan
            if "run" not in row and row.keys() & spec.results:
                require_columns(found, spec.variables)
                require_cells(found, i, spec.variables)
                with within(f"{sheet.name}, row {sheet.rows[i]}"):
                    outside[i] = self._values(row)
        for i, run in recognised(outside, sheet.source, spec, self.draft).items():
            rows[i]["run"] = run
        return rows

    def _values(self, row: Row) -> Row:
        variables = self.spec.variables
        settings = {k: v.setting(v.value(row[k], k)) for k, v in variables.items() if k in row}
        return settings | intake.results_of(row, self.spec)

    def _take(self, number: int, row: Row) -> int | None:
        """The row's run, if it has a result."""
        if not (has_result := bool(row.keys() & self.spec.results)):
            self.report.without_result.append(number)
        if "run" not in row:
            if not has_result:
                return None
            self._add(row)
            self._compare_status(number, row, self.runs[-1], "")
            return self.runs[-1]
        record = intake.record_of(row["run"], self.spec, self.draft)
        row = self._current(number if has_result else 0, row, record)
        stated = (
            intake.settings_of(row, self.spec, record.settings),
            intake.results_of(row, self.spec),
        )
        if self.mending != "none" and intake.conflicts(record, *stated, self.spec):
            self._mend(number, row, record)
        elif event := intake.told(row, self.spec, self.draft):
            self._apply(event)
            self.report.added += [record.run] * has_result
        else:
            self.report.unchanged += [record.run] * has_result
        self._compare_status(number, row, record.run, record.status(self.spec))
        self.runs += [record.run] * has_result
        return record.run if has_result else None

    def _compare_status(self, number: int, row: Row, run: int, before: str) -> None:
        """It is not acted on, or an old export would undo what was decided since."""
        stated = str(row.get("status", "")).casefold()
        if stated in VERBS and stated != before:
            record = self.draft.records[run]
            if stated != (status := record.status(self.spec)):
                verb = "tell or fix" if stated == "done" and not record.mark else VERBS[stated]
                self.report.outdated.append(
                    f'Row {number} says "{stated}", but run {run} stays {status}. '
                    f"To change that, use {verb}."
                )

    def _current(self, number: int, row: Row, record: Record) -> Row:
        """The row without its outdated cells: values that the run had before a change elsewhere."""
        row, held = dict(row), record.values
        for name, value in self._values(row).items():
            if name in held and alike(value) == alike(held[name]):
                row[name] = "nan" if value is None else held[name]
            elif (
                has_had(record, name, value) and record.origins.get(name) != self.found.sheet.source
            ):
                row.pop(name)
                row |= {name: held[name]} if held.get(name) is not None else {}
                self.report.outdated += [
                    f"Row {number} still has {name} = {mending.shown(value)}, but run {record.run} "
                    f"keeps its later {mending.shown(held.get(name))}. To go back, use fix."
                ] * bool(number)
        return row

    def _add(self, row: Row) -> None:
        run, reason = self.draft.next_run, row.get("reason", "")
        self._apply(intake.told(row, self.spec, self.draft) or {})
        self.runs.append(run)
        self.report.added.append(run)
        if row.get("status") == "excluded":
            self._apply({"kind": "excluded", "run": run, "reason": reason})
        elif row.get("status") == "failed" and row.get("cause") in CAUSES:
            self._apply({"kind": "failed", "run": run, "reason": reason, "cause": row["cause"]})

    def _mend(self, number: int, row: Row, record: Record) -> None:
        event = mending.fixed(record, row, self.spec)
        event["reason"] = f"changed in {self.found.sheet.name}"
        change = mending.changes(record, event)
        reread = any(event["results"].get(name) != value for name, value in record.results.items())
        if self.mending != "all" and reread and event["settings"] != record.settings:
            raise SondageError(f"It would change run {record.run}: {change}. {FOREIGN}")
        self.report.changed.append(f"Row {number} changed run {record.run}: {change}.")
        self._apply(event)

    def _apply(self, event: Event) -> None:
        self.events.append(event | {"source": self.found.sheet.source})
        self.draft.apply(self.events[-1])
