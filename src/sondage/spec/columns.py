"""Tables of any kind, matched to a campaign's variables and results."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from sondage import checks
from sondage.errors import SondageError
from sondage.results import Result, noise_names
from sondage.space.variables import Choice, Variable
from sondage.spec.quantities import Quantity
from sondage.tables import reader
from sondage.tables.cells import Columns, unit_of
from sondage.tables.numbers import PLAIN
from sondage.tables.reader import Sheet, as_word, folded
from sondage.tables.summaries import without_summaries
from sondage.tables.units import is_unit, squared, with_unit, without_unit

Described = Mapping[str, Variable | Result]

WORDS = {
    "run": (),
    "status": (),
    "cause": (),
    "reason": (),
    "note": ("notes", "comment", "comments"),
}  # and their other names
IN_THE_SAME_UNIT = ("_requested", "_mean", "_low", "_high", "_sd", "_noise_sd")
NO_UNITS: Mapping[str, str] = {}
FORECAST = re.compile(r"\b(predict\w*|pred|expect\w*|forecast\w*|theor\w*)\b")


@dataclass(frozen=True)
class Matched:
    """A sheet's columns under the campaign's names, as numbers and levels."""

    sheet: Sheet
    used: dict[str, int]
    columns: Columns
    units: dict[str, str]  # that the sheet gives to quantities which had none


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
        if gappy:
            for row in range(len(found.sheet.rows)):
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


def read(
    path: Path, described: Described, title: str | None = None, encoding: str | None = None
) -> Sheet:
    wanted = ["run", *described, *(given.column for given in described.values() if given.column)]
    return reader.read(path, wanted, title, encoding)


def matched(
    path: Path, described: Described, title: str | None = None, encoding: str | None = None
) -> Matched:
    return match(read(path, described, title, encoding), described)


def match(sheet: Sheet, described: Described, stored: Mapping[str, str] = NO_UNITS) -> Matched:
    """`stored` are the units of earlier runs, which hold wherever none is declared."""
    units = units_of(described, stored)
    results = [name for name, given in described.items() if isinstance(given, Result)]
    used = _assigned(sheet, described, units, results)
    numeric = {name: column for name, column in used.items() if name in units}
    settings = {name: i for name, i in used.items() if name in described and name not in results}
    choices = {k: given.choices for k, given in described.items() if isinstance(given, Choice)}
    levels = {column: choices[name] for name, column in settings.items() if name in choices}
    for column in levels:
        if sheet.units[column] in levels[column]:
            raise SondageError(
                f'{sheet.name}: the row under the headings is a run with "{sheet.units[column]}", '
                "but has no number for a result. Write one, or nan for a failed run."
            )
    sheet = without_summaries(sheet, numeric.values(), settings.values(), levels)
    columns: Columns = {
        name: _levels(sheet, column, levels[column]) if column in levels else sheet.words(column)
        for name, column in used.items()
        if name not in numeric
    }
    quantities = _quantities(sheet, numeric, described, units)
    columns |= {name: quantity.values() for name, quantity in quantities.items()}
    of_a_run = [*settings, *used.keys() & {"run"}]
    for name in results:
        if name in used:
            _read_merged_once(sheet, name, used[name], columns, of_a_run)
    learnt = {k: q.unit for k, q in quantities.items() if k in described and q.unit != units[k]}
    return Matched(sheet, used, {name: columns[name] for name in used}, learnt)


def _quantities(
    sheet: Sheet, numeric: Mapping[str, int], described: Described, units: Mapping[str, str]
) -> dict[str, Quantity]:
    def quantity(name: str, unit: str) -> Quantity:
        return Quantity(sheet, numeric[name], name, described.get(name), unit, numeric.values())

    found = {name: quantity(name, units[name]) for name in numeric if name in described}
    units = units_of(described, {**units, **{name: each.unit for name, each in found.items()}})
    noises = [name for name in numeric if name not in described]
    for name in noises:
        found[name] = noise = quantity(name, units[name])
        if result := found.get(name.rpartition("_")[0]):
            noise.require_unit_beside(result)
    return found


def units_of(described: Described, stored: Mapping[str, str]) -> dict[str, str]:
    """Of everything that is a number, the results' noise included."""
    units = {}
    for name, given in described.items():
        if not isinstance(given, Choice):
            units[name] = unit = given.unit or stored.get(name, "")
        if isinstance(given, Result):
            units |= zip(noise_names([name]), (unit, squared(unit)), strict=True)
    return units


def with_units(
    table: Columns, described: Described, stored: Mapping[str, str] = NO_UNITS
) -> Columns:
    """Under headings like "temp (°C)", so that a file means the same wherever it goes."""
    units = units_of(described, stored)
    derived = {f"{name}{end}": unit for name, unit in units.items() for end in IN_THE_SAME_UNIT}
    known = {**stored, **derived, **dict.fromkeys(described, ""), **units}
    return {with_unit(name, known.get(name, "")): cells for name, cells in table.items()}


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


def _assigned(
    sheet: Sheet, described: Described, units: Mapping[str, str], results: list[str]
) -> dict[str, int]:
    """Exact headings first, then any letter case, then those that add a unit."""
    spellings = {name: [given.column, name] for name, given in described.items()}
    spellings |= {name: [name] for name in noise_names(results)}
    spellings |= {name: [name, *others] for name, others in WORDS.items() if name not in described}

    def is_exact(heading: str, name: str) -> bool:
        return heading in (*spellings[name], with_unit(name, units.get(name, "")))

    def is_alike(heading: str, name: str) -> bool:
        return folded(heading) in map(folded, filter(None, spellings[name]))

    def adds_a_unit(heading: str, name: str) -> bool:
        bare, unit = without_unit(heading)
        if not is_alike(bare, name):
            return False
        # In "yield (predicted)" the brackets make it another quantity.
        return name not in units or unit in (units[name], "", "-") or is_unit(unit)

    used: dict[str, int] = {}
    free = {i: heading for i, heading in enumerate(sheet.headings) if heading}
    for fits in (is_exact, is_alike, adds_a_unit):
        unmatched = [name for name in spellings if name not in used]
        for name in unmatched:
            found = [i for i, heading in free.items() if fits(heading, name)]
            if found := [i for i in found if name not in results or not _is_forecast(sheet, i)]:
                used[name] = _only(sheet, name, found)
                del free[used[name]]
    for name in used.keys() & units.keys():
        # Of "Yield" and "Yield %", either could be meant.
        rivals = [i for i, h in free.items() if without_unit(h).unit and adds_a_unit(h, name)]
        if sheet.headings[used[name]] != spellings[name][0] or name not in described:
            _only(sheet, name, [used[name], *(i for i in rivals if not _is_forecast(sheet, i))])
    if len(results) == 1 and not used.keys() & noise_names(results):
        used |= {f"{results[0]}_var": i for i, heading in free.items() if heading == "variance"}
    return used


def _is_forecast(sheet: Sheet, column: int) -> bool:
    return bool(FORECAST.match(folded(sheet.groups[column])))


def _only(sheet: Sheet, name: str, columns: list[int]) -> int:
    filled = [i for i in columns if any(cell is not None for cell in sheet.columns[i])] or columns
    if name != "note" and any(sheet.columns[i] != sheet.columns[filled[0]] for i in filled):
        rivals = " and ".join(
            '"{}"'.format(f"{sheet.headings[i]} {sheet.units[i]}".strip()) for i in filled
        )
        raise SondageError(f"{sheet.name} has more than one column for {name}: {rivals}.")
    return filled[0]


def _levels(sheet: Sheet, column: int, levels: tuple[str, ...]) -> list[str | None]:
    """As they are shown. A spreadsheet makes 7 of "007", which serves if no other level is 7."""
    by_value: dict[float, list[str]] = {}
    for level in filter(PLAIN.fullmatch, levels):
        by_value.setdefault(float(level), []).append(level)

    def level_of(cell: str | float) -> str:
        word = cell if isinstance(cell, str) else as_word(cell)
        if (whole := word + unit_of(cell)) in levels:
            return whole
        equal = by_value.get(float(word), []) if by_value and PLAIN.fullmatch(word) else []
        return equal[0] if len(equal) == 1 else word

    return [None if cell is None else level_of(cell) for cell in sheet.columns[column]]


def _read_merged_once(
    sheet: Sheet, name: str, column: int, columns: Columns, settings: list[str]
) -> None:
    """A result that is merged over several rows was still measured only once."""
    readings, merged = columns[name], sheet.merged[column]
    if not merged:
        return
    for row in range(1, len(readings)):
        if sheet.rows[row] in merged and readings[row] is not None:
            if any(columns[k][row] != columns[k][row - 1] for k in settings):
                raise SondageError(
                    f"{sheet.place(row, column)}: one result is merged over different runs. "
                    "Unmerge it, and put it in the row of the run that gave it."
                )
            readings[row] = None
