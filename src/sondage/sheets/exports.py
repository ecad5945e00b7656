"""Tables for people to keep or to fill in. No file is replaced that holds something unrecorded."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from sondage.errors import SondageError
from sondage.results import Run
from sondage.sheets.importer import Import
from sondage.spec.columns import match, units_of, with_units
from sondage.spec.specification import Spec
from sondage.store.run_table import RunTable
from sondage.store.store import Store
from sondage.tables import formats, reader, writer
from sondage.tables.cells import Columns
from sondage.tables.reader import Sheet
from sondage.tables.units import conflict, with_unit, without_unit


def form(runs: Sequence[Run], spec: Spec, run_table: RunTable) -> Columns:
    """The runs, with empty cells for their results and for notes."""
    table: Columns = {"run": [run["run"] for run in runs]}
    units = units_of(spec.described, run_table.units)
    for name, given in spec.described.items():
        unit = units.get(name, "")
        heading = given.column if _suits(given.column, unit) else with_unit(name, unit)
        table[heading] = [run.get(name) for run in runs]
    return table | ({} if "note" in spec.described else {"note": [None] * len(runs)})


def _suits(column: str, unit: str) -> bool:
    """A heading like "Time /min" would misstate numbers that are now kept in seconds."""
    return bool(column) and not conflict(without_unit(column).unit, unit)


def source_of(path: Path) -> str:
    """What the reader will call a sheet that is written here."""
    return reader.source_of(path, formats.for_writing(path).title)


def export(path: Path, columns: Columns, store: Store, spec: Spec, run_table: RunTable) -> None:
    columns = with_units(columns, spec.described, run_table.units)
    require_replaceable(path, list(columns), store, spec, run_table)
    writer.write_table(path, columns)


def require_replaceable(
    path: Path, headings: list[str], store: Store, spec: Spec, run_table: RunTable
) -> None:
    """It may be replaced if Sondage could have written it, and it holds nothing new."""
    if store.file and store.file.candidates and path.resolve() == store.file.candidates.resolve():
        raise SondageError(f"{path} is the campaign's list of candidates. Choose another name.")
    formats.for_writing(path)
    if not path.exists() or not path.stat().st_size:
        return
    with suppress(SondageError):
        old = reader.read(path, headings)
        if _is_predictions(old, headings, spec) or _is_recorded(old, headings, spec, run_table):
            return
    raise SondageError(
        f"{path} exists, and holds things that the campaign does not. Choose another name, or "
        "import any results in it first."
    )


def _is_bare(sheet: Sheet) -> bool:
    return sheet.is_alone and not sheet.passed_over and sheet.rows[:1] in ([], [2])


def _bare(headings: Iterable[str]) -> list[str]:
    return [without_unit(heading).name for heading in headings]


def _is_predictions(old: Sheet, headings: list[str], spec: Spec) -> bool:
    """Or a front: intervals and no readings."""
    has_intervals = any(f"{name}_low" in _bare(headings) for name in spec.results)
    return _is_bare(old) and has_intervals and _bare(old.headings) == _bare(headings)


def _is_recorded(old: Sheet, headings: list[str], spec: Spec, run_table: RunTable) -> bool:
    if old.headings[0] != "run":
        return False
    found = match(old, spec.described, run_table.units)
    again = Import(found, spec, run_table.draft(), "import")
    derived = {"why", "outlier_probability", *(f"{name}_requested" for name in spec.variables)}
    has_our_columns = set(_bare(again.report.left)) <= {*derived, *_bare(headings)}
    is_ours = (again.numbered or not old.rows) and has_our_columns
    return _is_bare(found.sheet) and is_ours and not again.events and not again.has_strays
