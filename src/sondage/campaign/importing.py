"""A spreadsheet's rows as events. The same sheet can be imported again, mended or longer."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sondage.campaign import intake, mending
from sondage.campaign.columns import Matched, require_cells, require_columns
from sondage.campaign.ledger import Ledger, Record
from sondage.campaign.log import Event
from sondage.campaign.spec import Spec
from sondage.checks import within
from sondage.errors import SondageError

MAX_ROWS = 200_000
NEARLY = 0.15  # of a range: an achieved setting is this close to the one requested

Row = dict[str, Any]


@dataclass
class Imported:
    """What an import did. `changed` has a sentence for each row that replaced an earlier value."""

    used: dict[str, str]  # each name's heading
    left: list[str]
    passed_over: list[int]  # rows of units, totals or remarks
    without_result: list[int] = field(default_factory=list)  # rows
    added: list[int] = field(default_factory=list)  # runs
    unchanged: list[int] = field(default_factory=list)  # runs
    changed: list[str] = field(default_factory=list)


def imported_events(
    found: Matched, spec: Spec, draft: Ledger, mend: bool
) -> tuple[list[Event], Imported, list[int]]:
    """The events, an account of them, and their runs. Unless `mend`, a change is refused."""
    sheet, columns = found.sheet, dict(found.columns)
    if len(sheet.rows) > MAX_ROWS:
        raise SondageError(f"{sheet.name} is over the limit of {MAX_ROWS} rows for one import.")
    if not columns.keys() & spec.results:
        require_columns(found, spec.results)
    rows = [
        {name: cell for name, cell in zip(columns, cells, strict=True) if cell is not None}
        for cells in zip(*columns.values(), strict=True)
    ]
    numbered = "run" in columns and _has_run_ids(
        rows, spec, draft, spec.variables.keys() <= columns.keys()
    )
    if not numbered:
        require_columns(found, spec.variables)
        rows = [{name: cell for name, cell in row.items() if name != "run"} for row in rows]
    used = {name: i for name, i in found.used.items() if numbered or name != "run"}
    left = [heading for i, heading in enumerate(sheet.headings) if i not in used.values()]
    report = Imported(
        {name: sheet.headings[i] for name, i in used.items()}, left, sheet.passed_over
    )
    source, outside = f"{draft.position} {Path(sheet.name).name}", {}
    for i, row in enumerate(rows):
        if row.get("status") == "failed" and not row.keys() & spec.results:
            row[spec.goal.result] = math.nan
        if "run" not in row and row.keys() & spec.results:
            require_cells(found, i, spec.variables)
            with within(f"{sheet.name}, row {sheet.rows[i]}"):
                outside[i] = intake.settings_of(row, spec), intake.results_of(row, spec)
    for i, run in _recognised(outside, Path(sheet.name).name, spec, draft).items():
        rows[i]["run"] = run
    events, runs = [], []
    for number, row in zip(sheet.rows, rows, strict=True):
        if not row.keys() & spec.results:
            report.without_result.append(number)
            if "run" not in row:
                continue
        with within(f"{sheet.name}, row {number}"):
            made = _events(row, spec, draft, mend, source)
        for event in made:
            if event["kind"] == "fixed":
                change = mending.changes(draft.records[event["run"]], event)
                report.changed.append(f"Row {number} changed run {event['run']}: {change}.")
            draft.apply(event)
        events += made
        if row.keys() & spec.results:
            runs.append(made[0]["run"] if made else intake.record_of(row["run"], spec, draft).run)
            if not made or made[0]["kind"] == "told":
                (report.added if made else report.unchanged).append(runs[-1])
    return events, report, runs


def _events(row: Row, spec: Spec, ledger: Ledger, mend: bool, source: str) -> list[Event]:
    if "run" in row:
        record = intake.record_of(row["run"], spec, ledger)
        for name, known in (record.settings | record.results).items():
            row |= (
                {name: known}
                if known is not None and _alike(row.get(name)) == _alike(known)
                else {}
            )
        stated = intake.settings_of(record.settings | row, spec), intake.results_of(row, spec)
        # A sheet from before a fix must not undo it.
        if any(_agrees(stated, old) for old in record.replaced):
            return []
        if intake.conflicts(record, *stated, spec) and mend:
            return [
                mending.fixed(record, row, spec)
                | {"reason": f"changed in {source.partition(' ')[2]}"}
            ]
    if (event := intake.told(row, spec, ledger)) is None:
        return []
    is_new = event["run"] not in ledger.records
    excluded = {"kind": "excluded", "run": event["run"], "reason": "excluded in the sheet"}
    return [event | {"source": source}] + [excluded] * (is_new and row.get("status") == "excluded")


def _alike(value: Any) -> Any:
    """Spreadsheets do not keep every digit."""
    return float(f"{value:.12g}") if isinstance(value, float) else value


def _agrees(stated: tuple[Row, Row], known: tuple[Row, Row]) -> bool:
    return all(
        name in theirs and _alike(value) == _alike(theirs[name])
        for mine, theirs in zip(stated, known, strict=True)
        for name, value in mine.items()
    )


def _has_run_ids(rows: list[Row], spec: Spec, ledger: Ledger, has_settings: bool) -> bool:
    """A laboratory's own sheet may have a Run column too, whose numbers are not this campaign's."""
    by_text = {str(run): record for run, record in ledger.records.items()}
    known = [(row, by_text[row["run"]]) for row in rows if row.get("run") in by_text]
    if not has_settings or not known:
        return not has_settings

    def is_near(row: Row, record: Record) -> bool:
        try:
            points = [spec.space.point(given) for given in (record.settings, record.settings | row)]
        except SondageError:
            return True  # the row's own error will be reported
        first, second = spec.space.encode(np.array(points))
        return bool((np.abs(first - second) <= NEARLY).mean() > 0.6)

    ours = any(record.asked or "status" in row for row, record in known)
    return ours and 2 * sum(is_near(*pair) for pair in known) >= len(known)


def _recognised(
    outside: dict[int, tuple[Row, Row]], name: str, spec: Spec, ledger: Ledger
) -> dict[int, int]:
    """The run, if any, that each row with no id stands for.

    Rows are matched by their settings and their occurrence to earlier imports of this sheet: those
    that had its name, or a row in common. Another sheet's row at the same settings is a replicate.
    """
    earlier: dict[tuple[Any, ...], list[Record]] = defaultdict(list)
    for record in ledger.records.values():
        if record.source or record.status(spec) in ("open", "interrupted"):
            for settings in {_key(each, spec) for each, _ in record.versions}:
                earlier[settings].append(record)
    runs: dict[int, int] = {}
    taken: set[int] = set()

    def assign(candidates: Any, suits: Any) -> None:
        for i, stated in outside.items():
            for record in () if i in runs else candidates(stated):
                if record.run not in taken and suits(record, stated):
                    taken.add(runs.setdefault(i, record.run))
                    break

    def at_settings(stated: tuple[Row, Row]) -> list[Record]:
        waiting = earlier.get(_key(stated[0], spec), [])
        while waiting and waiting[0].run in taken:
            del waiting[0]
        return waiting

    assign(at_settings, lambda record, stated: any(_agrees(stated, old) for old in record.versions))
    shared = Counter(ledger.records[run].source for run in taken)
    sizes = Counter(record.source for record in ledger.records.values())
    same = {s for s in sizes if s and (2 * shared[s] >= sizes[s] or s.partition(" ")[2] == name)}
    assign(at_settings, lambda record, _: record.source in same or not record.results)
    # A mended setting shows as one row gone and another come, alike in every other cell.
    gone = [
        r
        for r in ledger.records.values()
        if r.source in same and shared[r.source] and r.run not in taken
    ]
    assign(
        lambda _: gone[:100],
        lambda record, stated: (
            stated[1] == record.results and len(stated[0].items() - record.settings.items()) == 1
        ),
    )
    return runs


def _key(settings: Row, spec: Spec) -> tuple[Any, ...]:
    return tuple(_alike(settings.get(name)) for name in spec.variables)
