"""A spreadsheet's rows as events. The same sheet can be imported again, mended or longer."""

import logging
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from sondage.checks import within
from sondage.errors import SondageError
from sondage.results import listed, written
from sondage.sheets.labels import Labels
from sondage.sheets.row_identity import Identities
from sondage.sheets.rows import SheetRow, is_outdated, same
from sondage.sheets.run_numbers import numbering
from sondage.spec import columns
from sondage.spec.columns import Matched, require_cells, require_columns
from sondage.spec.specification import Spec
from sondage.store import corrections, intake
from sondage.store.events import RunEvent, SheetRead
from sondage.store.records import STATUSES, Record
from sondage.store.run_table import RunTable, SeenSheet
from sondage.store.store import Store

MAX_ROWS = 200_000
SHOWN = 12  # rows in a refusal
VERBS = {"done": "restore", "excluded": "exclude", "cancelled": "cancel", "failed": "fail"}

Row = dict[str, Any]
# "tell" mends nothing. The last two say what the rows in doubt are.
Mode = Literal["tell", "import", "as_new", "overwrite"]


@dataclass
class Imported:
    """What an import did. The last two have a sentence for each row."""

    used: dict[str, str]  # each name's heading
    left: list[str]
    passed_over: list[int]  # rows of units, totals or remarks
    encoding: str  # of a text file
    without_result: list[int] = field(default_factory=list)  # rows
    added: list[int] = field(default_factory=list)  # runs
    unchanged: list[int] = field(default_factory=list)  # runs
    changed: list[str] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)  # cells that the campaign's own outrank


def import_sheet(
    store: Store, path: Path, mode: Mode, title: str | None = None, encoding: str | None = None
) -> tuple[Imported, dict[int, str]]:
    """What was done, and the status of each run that the sheet has a result for."""
    spec = store.spec
    try:
        sheet = columns.read(path, spec.described, title, encoding)
        with store.writing(spec) as (table, change):
            done = Import(columns.match(sheet, spec.described, table.units), spec, table, mode)
            change.events += filter(None, [*done.events, done.record])
    except SondageError as error:
        raise type(error)(f"{error} Nothing was imported.") from None
    return done.report, store.statuses(done.runs, spec)


def tell_sheet(store: Store, path: Path) -> dict[int, str]:
    done, statuses = import_sheet(store, path, "tell")
    for sentence in done.outdated:
        logging.getLogger("sondage").warning("%s", sentence)
    return statuses


class Import:
    """Works out `events`, and applies them to the draft."""

    def __init__(self, found: Matched, spec: Spec, draft: RunTable, mode: Mode) -> None:
        self.found, self.sheet, self.spec, self.draft = found, found.sheet, spec, draft
        self.mode = mode
        self.events: list[RunEvent] = []
        self.runs: list[int] = []  # of the rows that have results
        self.labels = Labels(found.sheet, found.used.values())
        cells = self._cells()
        parsed = {i: self._parsed(i, row) for i, row in enumerate(cells)}
        rows = {i: row for i, row in parsed.items() if row}
        identities = self._identify(rows, cells)
        used = {k: i for k, i in found.used.items() if k != "run" or self.numbered}
        headings = self.sheet.headings
        self.report = Imported(
            used={name: headings[i] for name, i in used.items()},
            left=[heading for i, heading in enumerate(headings) if i not in used.values()],
            passed_over=self.sheet.passed_over,
            encoding=self.sheet.encoding,
        )
        for i, row in enumerate(cells):
            row.pop("run", None)
            if i in identities.runs:
                row["run"] = identities.runs[i]
            with within(self._place(i)):
                self._take(self.sheet.rows[i], row)
        self.has_strays = len(identities.runs) < len(cells)  # rows that are no run's yet
        self.record = self._record(rows)

    def _place(self, i: int) -> str:
        return f"{self.sheet.name}, row {self.sheet.rows[i]}"

    def _cells(self) -> list[Row]:
        """Each row's filled cells."""
        found, results = self.found, self.spec.results
        if len(self.sheet.rows) > MAX_ROWS:
            name = self.sheet.name
            raise SondageError(f"{name} is over the limit of {MAX_ROWS} rows for one import.")
        if not found.used.keys() & results:
            require_columns(found, results)
        rows = []
        for cells in zip(*found.columns.values(), strict=True):
            row = {
                k: cell for k, cell in zip(found.columns, cells, strict=True) if cell is not None
            }
            if "status" in row:
                row["status"] = row["status"].casefold()
            if row.get("status") == "failed" and row.keys().isdisjoint(results):
                row[self.spec.goal.result] = math.nan
            rows.append(row)
        return rows

    def _parsed(self, i: int, cells: Row) -> SheetRow | None:
        """None for a row that has no result, and that cannot be a run's either."""
        has_result = not cells.keys().isdisjoint(self.spec.results)
        try:
            values = self._values(cells)
        except SondageError as error:
            if has_result:
                raise SondageError(f"{self._place(i)}: {error}") from None
            return None
        settings = {name: values[name] for name in self.spec.variables if name in values}
        readings = {name: values[name] for name in self.spec.results if name in values}
        return SheetRow(
            settings, readings, _whole(cells.get("run")), cells.get("status") in STATUSES
        )

    def _values(self, row: Row) -> Row:
        variables = self.spec.variables
        settings = {k: v.setting(v.value(row[k], k)) for k, v in variables.items() if k in row}
        return settings | intake.results_of(row, self.spec)

    def _identify(self, rows: dict[int, SheetRow], cells: list[Row]) -> Identities:
        spec, source = self.spec, self.sheet.source
        has_settings = spec.variables.keys() <= self.found.used.keys()
        numbers = numbering(rows, source, has_settings, spec, self.draft)
        self.numbered = any(numbers)
        unnumbered = [i for i, row in rows.items() if row.readings and i not in numbers.runs]
        for i in unnumbered:
            if "run" in cells[i] and not rows[i].settings:
                with within(self._place(i)):
                    intake.record_of(cells[i]["run"], spec, self.draft)
            if len(rows[i].settings) < len(spec.variables):
                require_columns(self.found, spec.variables)
                require_cells(self.found, i, spec.variables)
        self._require_each_once({i: run for i, run in numbers.runs.items() if rows[i].readings})
        identities = Identities(rows, numbers, self.labels, source, spec, self.draft)
        if self.mode == "as_new":
            identities.take_as_new()
        elif self.mode == "overwrite":
            identities.take_as_corrections()
        if identities.doubts:
            raise SondageError(self._question(rows, identities.doubts))
        self._require_each_once({i: run for i, run in identities.runs.items() if rows[i].readings})
        return identities

    def _require_each_once(self, runs: dict[int, int]) -> None:
        seen: set[int] = set()
        for i, run in sorted(runs.items()):
            if run in seen:
                raise SondageError(
                    f"{self._place(i)}: Run {run} stands twice. For a repeat, leave its number out."
                )
            seen.add(run)

    def _question(self, rows: dict[int, SheetRow], doubts: dict[int, int | None]) -> str:
        lines = [self._doubt(i, rows[i], doubts[i]) for i in sorted(doubts)[:SHOWN]]
        if len(doubts) > SHOWN:
            rest = [self.sheet.rows[i] for i in sorted(doubts)[SHOWN:]]
            lines.append(f"  And {len(rest)} more: rows {intake.few(rest)}.")
        corrections = "import with --overwrite (overwrite=True)"
        if None in doubts.values():
            corrections = "give the sheet the file name that they first came under, or use fix"
        return "\n".join(
            [
                f"{self.sheet.name}: these rows could be new measurements, or runs that are known.",
                *lines,
                "If they are new, import with --as-new (as_new=True).",
                f"If they are those runs, with any corrections, {corrections}.",
            ]
        )

    def _doubt(self, i: int, row: SheetRow, run: int | None) -> str:
        cells = row.settings | row.readings
        line = f"  Row {self.sheet.rows[i]}: {listed(cells)}."
        if run is None:
            return f"{line} Several earlier sheets have such a row."
        held = self.draft.records[run].values
        other = {k: held[k] for k, value in cells.items() if k in held and not same(held[k], value)}
        return f"{line} Run {run} has {listed(other) or 'the same'}."

    def _record(self, parsed: dict[int, SheetRow]) -> SheetRead | None:
        """What is to be remembered of the sheet, if that is news."""
        if not (measured := [i for i, row in parsed.items() if row.readings]):
            return None
        rows, labels = [parsed[i] for i in measured], self.labels.at(measured[0], measured[-1])
        counts = Counter(row.number for row in rows)
        numbers = {
            str(row.number): run
            for row, run in zip(rows, self.runs, strict=True)
            if self.numbered and counts[row.number] == 1 and self._is_by_hand(row, run)
        }
        seen = self.draft.sheets.get(self.sheet.source, SeenSheet())
        is_known = (seen.runs, seen.numbers, seen.labels) == (tuple(self.runs), numbers, labels)
        if is_known and not self.found.units:
            return None
        return SheetRead(
            source=self.sheet.source,
            runs=list(_spans(self.runs)),
            numbers=numbers or None,
            labels=[list(label) for label in labels] or None,
            units=self.found.units or None,
        )

    def _is_by_hand(self, row: SheetRow, run: int) -> bool:
        """Whether its number is one that a person gave it, and so needs remembering."""
        is_sondages = row.number == run and (row.is_exported or self.draft.records[run].asked)
        return row.number is not None and not is_sondages

    def _take(self, number: int, row: Row) -> None:
        has_result = not row.keys().isdisjoint(self.spec.results)
        if not has_result:
            self.report.without_result.append(number)
        if "run" not in row:
            if has_result:
                self._add(row)
                self._compare_status(number, row, self.runs[-1], "")
            return
        record = self.draft.records[row["run"]]
        current, outdated = self._current(number, row, record)
        settings = intake.settings_of(current, self.spec, record.settings)
        results = intake.results_of(current, self.spec)
        outcome: list[int] = []
        if self.mode != "tell" and intake.conflicts(record, settings, results, self.spec):
            self._mend(number, current, record)
        elif event := intake.told(current, self.spec, self.draft):
            self._apply(event)
            outcome = self.report.added
        else:
            outcome = self.report.unchanged
        if has_result:
            outcome.append(record.run)
            self.runs.append(record.run)
            self.report.outdated += outdated
        self._compare_status(number, row, record.run, record.status(self.spec))

    def _compare_status(self, number: int, row: Row, run: int, before: str) -> None:
        """It is not acted on, or an old export would undo what was decided since."""
        stated = row.get("status")
        if stated in VERBS and stated != before:
            record = self.draft.records[run]
            if stated != (status := record.status(self.spec)):
                verb = "tell or fix" if stated == "done" and not record.mark else VERBS[stated]
                self.report.outdated.append(
                    f'Row {number} says "{stated}", but run {run} stays {status}. '
                    f"To change that, use {verb}."
                )

    def _current(self, number: int, row: Row, record: Record) -> tuple[Row, list[str]]:
        """The row without its outdated cells, and a sentence for each of those."""
        row, held, outdated = dict(row), record.values, []
        row.pop("status", None)
        for name, value in self._values(row).items():
            if name in held and same(value, held[name]):
                row[name] = "nan" if value is None else held[name]
            elif is_outdated(record, name, value, self.sheet.source):
                row.pop(name)
                row |= {name: held[name]} if held.get(name) is not None else {}
                old, new = map(written, (value, held.get(name)))
                outdated.append(
                    f"Row {number} still has {name} = {old}, but run {record.run} "
                    f"keeps its later {new}. To go back, use fix."
                )
        return row, outdated

    def _add(self, row: Row) -> None:
        run, event = self.draft.next_run, intake.told(row, self.spec, self.draft)
        assert event
        self._apply(event)
        self.runs.append(run)
        self.report.added.append(run)
        if mark := intake.brought_mark(row, self.draft.records[run], self.spec):
            self._apply(mark)

    def _mend(self, number: int, row: Row, record: Record) -> None:
        event = corrections.fixed(record, row, self.spec, f"changed in {self.sheet.source}")
        change = corrections.changes(record, event)
        self.report.changed.append(f"Row {number} changed run {record.run}: {change}.")
        self._apply(event)

    def _apply(self, event: RunEvent) -> None:
        event.source = self.sheet.source
        self.events.append(event)
        self.draft.apply(event)


def _whole(text: str | None) -> int | None:
    with suppress(ValueError):
        if text and float(text).is_integer():
            return int(float(text))
    return None


def _spans(runs: list[int]) -> Iterator[list[int]]:
    """The first and the last of each stretch of consecutive numbers."""
    for _, stretch in groupby(enumerate(runs), lambda pair: pair[1] - pair[0]):
        numbers = [run for _, run in stretch]
        yield [numbers[0], numbers[-1]]
