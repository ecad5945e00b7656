"""Tables of any kind, matched to a campaign's variables and results."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from sondage import checks
from sondage.campaign.results import Result, noise_names
from sondage.errors import SondageError
from sondage.space.variables import Choice, Variable
from sondage.tables import sheets
from sondage.tables.cells import Columns, Percent
from sondage.tables.numbers import same_unit
from sondage.tables.sheets import Sheet, folded, without_unit

Described = Mapping[str, Variable | Result]

WORDS = {
    "run": (),
    "status": (),
    "cause": (),
    "reason": (),
    "note": ("notes", "comment", "comments"),
}  # and their other names


@dataclass(frozen=True)
class Matched:
    """A sheet's columns under the campaign's names, as numbers and levels."""

    sheet: Sheet
    used: dict[str, int]
    columns: Columns


def by_name(by_heading: Mapping[str, Any], described: Described) -> dict[str, Any]:
    names = {given.column: name for name, given in described.items() if given.column}
    named = {names.get(heading, heading): value for heading, value in by_heading.items()}
    if len(named) < len(by_heading):
        raise SondageError("A quantity is given under both its name and its column.")
    return named


def columns_of(table: Any, described: Described) -> Columns:
    """A DataFrame, a spreadsheet's path, rows or columns, with each `column` under its name."""
    if isinstance(table, str | PathLike):
        found = matched(Path(table).expanduser(), described)
        gappy = [name for name in found.used if name in described and None in found.columns[name]]
        for row in range(len(found.sheet.rows)) if gappy else ():
            require_cells(found, row, gappy)
        return found.columns
    if isinstance(table, Mapping):
        columns = {name: list(checks.listed(cells, name)) for name, cells in table.items()}
    elif hasattr(table, "columns"):
        if len(set(table.columns)) < len(table.columns):
            raise SondageError("The table has two columns of one name.")
        columns = {name: table[name].to_list() for name in table.columns}
    else:
        rows = checks.listed(table, "A table")
        for row in rows:
            checks.like(row, Mapping, "A row", '{"temp": 80}')
        names = dict.fromkeys(name for row in rows for name in row)
        columns = {name: [row.get(name) for row in rows] for name in names}
    return by_name(columns, described)


def matched(path: Path, described: Described, title: str | None = None) -> Matched:
    wanted = ["run", *described, *(given.column for given in described.values() if given.column)]
    return match(sheets.read(path, wanted, title), described)


def match(sheet: Sheet, described: Described) -> Matched:
    results = {name: given for name, given in described.items() if isinstance(given, Result)}
    noises = {key: results[name] for name in results for key in noise_names([name])}
    spellings = {name: [given.column, name] for name, given in described.items()}
    spellings |= {name: [name] for name in noises}
    spellings |= {name: [name, *others] for name, others in WORDS.items() if name not in described}
    used = _assigned(sheet, spellings)
    if len(results) == 1 and not used.keys() & noises:
        variance = [
            i for i, h in enumerate(sheet.headings) if h == "variance" and i not in used.values()
        ]
        used |= {f"{min(results)}_var": i for i in variance}
    columns: Columns = {}
    for name, column in used.items():
        given = described.get(name) or noises.get(name)
        is_words = given is None or isinstance(given, Choice)
        columns[name] = sheet.words(column) if is_words else _numbers(sheet, column, name, given)
    return Matched(sheet, used, columns)


def require_columns(found: Matched, names: Collection[str]) -> None:
    if missing := [name for name in names if name not in found.used]:
        raise SondageError(
            f"{found.sheet.name} has no column for {', '.join(missing)}. Its headings are: "
            f"{', '.join(found.sheet.headings[:40])}. Rename one, or give it in campaign.toml, "
            'like column = "Temp /°C".'
        )


def require_cells(found: Matched, row: int, names: Collection[str]) -> None:
    for name in names:
        if found.columns[name][row] is None:
            raise SondageError(f"{found.sheet.place(row, found.used[name])}: the cell is empty.")


def _assigned(sheet: Sheet, spellings: Mapping[str, list[str]]) -> dict[str, int]:
    """Exact headings first, then any letter case, then those that add a unit."""
    used: dict[str, int] = {}
    for form, of_heading in (
        (str, str),
        (folded, folded),
        (folded, lambda h: folded(without_unit(h)[0])),
    ):
        headings = {
            i: of_heading(h) for i, h in enumerate(sheet.headings) if i not in used.values()
        }
        for name, names in spellings.items():
            wanted = {form(spelling) for spelling in names if spelling}
            found = [i for i, h in headings.items() if h in wanted and i not in used.values()]
            if found and name not in used:
                if name != "note" and any(
                    sheet.columns[i] != sheet.columns[found[0]] for i in found
                ):
                    rivals = " and ".join(f'"{sheet.headings[i]}"' for i in found)
                    raise SondageError(
                        f"{sheet.name} has more than one column for {name}: {rivals}."
                    )
                used[name] = found[0]
    return used


def _numbers(sheet: Sheet, column: int, name: str, given: Any) -> list[float | None]:
    heading, is_variance = sheet.headings[column], name.endswith("_var")
    in_heading = "" if folded(heading) == folded(name) else without_unit(heading)[1]
    stated = in_heading or sheet.units[column].replace("DATA", "").strip("-")
    if (
        stated
        and given.unit
        and heading != given.column
        and not (is_variance or same_unit(stated, given.unit))
    ):
        raise SondageError(
            f'{sheet.name}: the column "{heading}" is in {stated}, but {name} is in {given.unit}. '
            f'Convert it or, if they are the same, set column = "{heading}" in campaign.toml.'
        )
    values = sheet.numbers(column, given.unit or stated)
    if not (percents := [i for i, value in enumerate(values) if isinstance(value, Percent)]):
        return values
    high = given.possible[1] if isinstance(given, Result) else given.high
    if "%" not in given.unit and high <= 1:
        return [float(f"{v / 100:.15g}") if isinstance(v, Percent) else v for v in values]
    if given.unit and "%" not in given.unit:
        raise SondageError(
            f"{sheet.place(percents[0], column)}: a percentage, but {name} is in {given.unit}."
        )
    # In a workbook, a cell that has lost its percent format shows 0.81 for 81 %.
    plain = [i for i, v in enumerate(values) if v and not isinstance(v, Percent) and v == v]
    if plain and all(abs(values[i] or 0) <= 1 for i in plain):
        raise SondageError(
            f"{sheet.place(plain[0], column)}: {values[plain[0]]:g} stands among percentages, and "
            "could be a fraction. Write it with a percent sign."
        )
    return [value if value is None else float(value) for value in values]
