"""Which of a sheet's run numbers Sondage wrote. A laboratory may number its rows too."""

from collections.abc import Mapping
from typing import NamedTuple

from sondage.sheets.rows import SheetRow, has_had, is_near
from sondage.spec.specification import Spec
from sondage.store.events import source_name
from sondage.store.records import Record
from sondage.store.run_table import RunTable, SeenSheet


class Numbering(NamedTuple):
    """Both by row. They are empty if the numbers are the laboratory's own."""

    runs: dict[int, int]
    unproven: dict[int, int]  # numbers that a person may have added, and that are taken


def numbering(
    rows: Mapping[int, SheetRow], source: str, has_settings: bool, spec: Spec, run_table: RunTable
) -> Numbering:
    """`has_settings` says whether the sheet has a column for every variable."""
    renumbered = run_table.sheets.get(source, SeenSheet()).numbers
    numbers = {i: row.number for i, row in rows.items() if row.number is not None}
    named = {i: run_table.records[n] for i, n in numbers.items() if n in run_table.records}

    def is_exact(i: int) -> bool:
        row, record = rows[i], named[i]
        could_be_ours = not has_settings or (row.settings and (record.asked or row.is_exported))
        return bool(could_be_ours) and all(has_had(record, *cell) for cell in row.settings.items())

    def could_be_achieved(i: int) -> bool:
        return bool(named[i].asked or rows[i].is_exported) and is_near(rows[i], named[i], spec)

    exact = set(filter(is_exact, named))
    runs = {i: r.run for i, r in named.items() if i in exact or written_to(r) == source}
    for i, number in numbers.items():
        if str(number) in renumbered and not (i in exact and not named[i].results):
            runs[i] = renumbered[str(number)]
        elif i not in runs and (run := _renumbered_elsewhere(rows[i], run_table)):
            runs[i] = run
    rest = {i: record for i, record in named.items() if i not in runs}
    near = set(filter(could_be_achieved, rest))
    if not runs and 2 * len(near) < len(numbers):
        return Numbering({}, {})
    proven_forms = {_form(named[i]) for i in runs if i in named and runs[i] == named[i].run} - {
        None
    }
    is_one_form = len({_form(record) for record in named.values()}) == 1
    for i, record in rest.items():
        is_mended_export = rows[i].is_exported and _has_its_readings(rows[i], record)
        is_as_achieved = i in near and is_one_form and record.asked
        if _form(record) in proven_forms or is_mended_export or is_as_achieved:
            runs[i] = record.run
    return Numbering(runs, {i: record.run for i, record in rest.items() if i not in runs})


def _renumbered_elsewhere(row: SheetRow, run_table: RunTable) -> int | None:
    """The run that this very row became in another sheet, of which this one may be a copy."""
    for sheet in run_table.sheets.values():
        record = run_table.records.get(sheet.numbers.get(str(row.number), 0))
        is_ours = record and record.run != row.number and _has_its_readings(row, record)
        if record and is_ours and all(has_had(record, *cell) for cell in row.settings.items()):
            return record.run
    return None


def written_to(record: Record) -> str:
    """The sheet that its ask was written to, if any."""
    return source_name(record.asked.sheet) if record.asked else ""


def _form(record: Record) -> tuple[str, float] | None:
    """What the runs of one batch sheet have in common."""
    return (written_to(record), record.asked.time) if record.asked and written_to(record) else None


def _has_its_readings(row: SheetRow, record: Record) -> bool:
    cells = row.readings.items()
    return bool(cells) and all(has_had(record, name, value) for name, value in cells)
