"""A first specification from a spreadsheet's columns; or a question, where they leave one open."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import NoReturn

import numpy as np

from sondage import checks
from sondage.errors import SondageError
from sondage.results import Result
from sondage.sheets import column_roles as roles
from sondage.sheets.column_roles import Column
from sondage.space.variables import Choice, Real, Variable
from sondage.spec.columns import match
from sondage.store.intake import LARGEST
from sondage.tables import reader
from sondage.tables.cells import unit_of
from sondage.tables.numbers import bound
from sondage.tables.reader import Sheet, folded
from sondage.tables.summaries import without_summaries
from sondage.tables.units import is_unit, without_unit

SAMPLED = 2000  # cells, to find a unit in
ENOUGH_ROWS = 8  # to see that columns move together
LOCKSTEP = 0.99  # a correlation that two settings do not have by design
GOAL = "Name the goal's column with --maximize, --minimize or --map."
SETTINGS = "Name each column that you set with --setting."


@dataclass(frozen=True)
class Draft:
    variables: dict[str, Variable]
    results: dict[str, Result]
    goal: str
    rules: list[str]
    columns: list[Column]


def read(path: Path, goal: str | None, title: str | None, encoding: str | None) -> Sheet:
    sheet = reader.read(path, [goal] if goal else [], title, encoding)
    numeric = [i for i, cells in enumerate(sheet.columns) if roles.is_numeric(cells)]
    nearly_full = [i for i in numeric if 2 * sheet.columns[i].count(None) < len(sheet.rows)]
    return without_summaries(sheet, numeric, nearly_full[:1], {})


def draft(
    sheet: Sheet, goal: str | None, settings: Sequence[str] | None = None, may_guess: bool = False
) -> Draft:
    """With `may_guess` it asks nothing, as suits a rehearsal that saves nothing."""
    columns = [roles.by_itself(sheet, i) for i in range(len(sheet.headings))]
    aim = _named(sheet, columns, goal) if goal else _plain_goal(sheet, columns, may_guess)
    if not aim.is_numeric:
        raise SondageError(f'{sheet.name}: the column "{aim.heading}" does not hold numbers.')
    columns[aim.index] = aim = aim.taken_as("result", "it is the goal")
    if settings:
        named = {_named(sheet, columns, heading).index for heading in settings}
        for i in named:
            if not roles.said(sheet.columns[i]):
                raise SondageError(f'{sheet.name}: the column "{columns[i].heading}" is empty.')
        columns = roles.as_named(columns, named - {aim.index})
    else:
        columns = roles.by_place(sheet, columns, aim)
        columns = roles.without_idle_settings(sheet, columns, aim, keep_constants=may_guess)
    if not (settings or may_guess):
        columns = _with_lockstep_unclear(sheet, columns)
        if any(column.role == "unclear" for column in columns):
            _ask(sheet, columns, "which columns are set is not plain", SETTINGS)
    if not any(column.role == "setting" for column in columns):
        _ask(sheet, columns, "no column looks like a setting", SETTINGS)
    return _described(sheet, columns, aim)


def _ask(sheet: Sheet, columns: list[Column], problem: str, way_on: str) -> NoReturn:
    lines = [f"{sheet.name}: {problem}. Its columns are:", *roles.in_words(columns)]
    raise SondageError("\n".join([*lines, f"{way_on} Nothing was written."]))


def _named(sheet: Sheet, columns: list[Column], heading: str) -> Column:
    for found in (
        [column for column in columns if column.heading == heading],
        [column for column in columns if folded(column.heading) == folded(heading)],
        [column for column in columns if column.words == folded(heading)],
    ):
        if len(found) == 1:
            return found[0]
    checks.among(heading, sheet.headings, f"{sheet.name}: the column")
    raise SondageError(f'{sheet.name} has more than one column "{heading}".')


def _plain_goal(sheet: Sheet, columns: list[Column], may_guess: bool) -> Column:
    """The one yield; or else the one result, if more of it is plainly better."""
    results = [column for column in columns if column.role == "result"]
    yields = [column for column in results if roles.YIELD.search(column.words)]
    desired = [column for column in results if roles.DESIRED.search(column.words)]
    plain = yields or (desired if len(results) == 1 else [])
    if len(plain) == 1 and not roles.UNWANTED.search(folded(plain[0].heading)):
        return plain[0]
    last = [column for column in columns if column.is_numeric and column.role == "unclear"][-1:]
    if may_guess and (guesses := yields + results + last):
        return guesses[0]
    _ask(sheet, columns, "the goal is not plain", GOAL)


def _with_lockstep_unclear(sheet: Sheet, columns: list[Column]) -> list[Column]:
    """One of two such settings is a readback, or is worked out from the other."""
    found = list(columns)
    settings = [c for c in columns if c.role == "setting" and c.is_numeric]
    used = [c.index for c in columns if c.role in roles.USED and c.is_numeric]
    values = {c.index: np.array(sheet.numbers(c.index, used), float) for c in settings}
    for first, second in combinations(settings, 2):
        pair = np.array([values[first.index], values[second.index]])
        pair = pair[:, np.isfinite(pair).all(axis=0)]
        is_telling = pair.shape[1] >= ENOUGH_ROWS and np.ptp(pair, axis=1).all()
        if is_telling and np.corrcoef(pair)[0, 1] > LOCKSTEP:
            found[second.index] = second.taken_as("unclear", f'it moves with "{first.heading}"')
    return found


def _described(sheet: Sheet, columns: list[Column], goal: Column) -> Draft:
    variables: dict[str, Variable] = {}
    results: dict[str, Result] = {}
    others = [column for column in columns if column.role in roles.USED and column != goal]
    for column in [goal, *others]:
        name, unit = _name_and_unit(sheet, column, {*variables, *results})
        heading = "" if column.heading == name else column.heading
        if column.role == "result":
            results[name] = Result(unit=unit, column=heading)
        elif column.is_numeric:
            variables[name] = Real(-LARGEST, LARGEST, unit=unit, column=heading)
        else:
            spelt = {checks.plain(word): word for word in sheet.words(column.index)[::-1] if word}
            variables[name] = Choice(tuple(sorted(spelt.values())), column=heading)
    # The ranges come from the import's own reading of the sheet, units and all.
    found = match(sheet, variables | results)
    numbers = {}
    for name, variable in variables.items():
        if isinstance(variable, Real):
            numbers[name] = values = np.array(found.columns[name], float)
            low, high = float(np.nanmin(values)), float(np.nanmax(values))
            unit = found.units.get(name, variable.unit)
            variables[name] = replace(variable, low=low, high=high, unit=unit)
    results = {k: replace(r, unit=found.units.get(k, r.unit)) for k, r in results.items()}
    return Draft(variables, results, next(iter(results)), _mixtures(numbers), columns)


def _name_and_unit(sheet: Sheet, column: Column, taken: set[str]) -> tuple[str, str]:
    whole = " ".join(column.heading.split()) or f"column {column.index + 1}"
    name, unit = without_unit(whole)
    if not (unit and column.is_numeric and is_unit(unit)):
        name, unit = whole, ""
    if name in taken or whole == f"{name}%":
        name = whole
    if not unit and column.is_numeric:
        cells = sheet.columns[column.index]
        shown = (roles.typed_unit(bound(cell)) or unit_of(cell) for cell in cells[:SAMPLED])
        unit = next((each for each in shown if each == "%" or (each and is_unit(each))), "")
    return name, unit


def _mixtures(numbers: dict[str, np.ndarray]) -> list[str]:
    """Rules for settings that add up to the same in every row: all of them, or a pair."""
    varied = [name for name, values in numbers.items() if np.ptp(values) > 0]
    for groups in ([tuple(varied)], combinations(varied, 2)):
        totals = {group: np.sum([numbers[name] for name in group], axis=0) for group in groups}
        mixtures = [group for group, total in totals.items() if group and _is_level(total)]
        if mixtures:
            return [f"{' + '.join(group)} == {totals[group][0]:.12g}" for group in mixtures]
    return []


def _is_level(total: np.ndarray) -> bool:
    return len(total) >= ENOUGH_ROWS and bool(np.ptp(total) <= 1e-9 * abs(total[0]))
