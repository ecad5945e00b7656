"""A first guess at a specification, from a spreadsheet's columns."""

import math
import re
from dataclasses import dataclass
from typing import Any

from sondage import checks
from sondage.campaign.columns import WORDS
from sondage.campaign.results import Result, noise_names
from sondage.errors import SondageError
from sondage.space.variables import Choice, Real, Variable
from sondage.tables.cells import Percent
from sondage.tables.numbers import BLANKS, is_number
from sondage.tables.sheets import Sheet, folded, without_unit

RESULT = re.compile(r"\b(yield|yld|conversion|selectivity|purity|value|result|response|counts)\b")
LABEL = re.compile(r"(run|id|no|nr|name|index|entry|exp\w*|sample|type|date|timestamp|operator|)")
DERIVED = re.compile(r"variance|why|outlier probability|.* (requested|smiles)")
MAX_LEVELS = 60


@dataclass(frozen=True)
class Draft:
    variables: dict[str, Variable]
    results: dict[str, Result]
    goal: str
    left: dict[str, str]  # why each other heading is not used


def draft(sheet: Sheet, goal: str | None) -> Draft:
    """The variables are the columns before the goal's, and further results those after it.

    Unless it is named, the goal is the first column that sounds like a result, or else the last.
    """
    found: dict[str, Any] = {}
    left: dict[str, str] = {}
    noises = {folded(key) for key in noise_names(sheet.headings)}
    for column, heading in enumerate(sheet.headings):
        plain, (name, unit) = folded(heading), _named(heading, found)
        others = [*WORDS, *WORDS["note"]]
        if heading != goal and (
            LABEL.fullmatch(plain.rstrip("."))
            or DERIVED.fullmatch(plain)
            or plain in others
            or plain in noises
        ):
            left[heading] = "a label"
        elif described := _column(
            sheet, column, name, unit or sheet.units[column].replace("DATA", "")
        ):
            found[name] = described
        else:
            left[heading] = "empty, or free text"
    numeric = [name for name, (variable, _) in found.items() if isinstance(variable, Real)]
    if not numeric or len(found) < 2:
        raise SondageError(f"{sheet.name} needs a column of settings and one of results.")
    if goal is None:
        goal = next(
            (name for name in numeric[1:] + numeric[:1] if RESULT.search(folded(name))), numeric[-1]
        )
    headed = {
        folded(spelling): name
        for name in numeric
        for spelling in (name, found[name][0].column)
        if spelling
    }
    goal = headed.get(folded(goal)) or checks.among(goal, numeric, f"{sheet.name}: the column")
    names = list(found)
    inputs = names[: names.index(goal)] or names[1:]
    left |= {
        found[name][0].column or name: "it has empty cells"
        for name in inputs
        if found[name][1] > found[goal][1]
    }
    variables = {name: found[name][0] for name in inputs if found[name][1] <= found[goal][1]}
    results = {
        name: Result(unit=found[name][0].unit, column=found[name][0].column)
        for name in [goal, *numeric]
        if name not in inputs
    }
    return Draft(variables, results, goal, left)


def _named(heading: str, taken: dict[str, Any]) -> tuple[str, str]:
    name, unit = without_unit(heading)
    return (
        (" ".join(heading.split()), "") if name in taken or heading == f"{name}%" else (name, unit)
    )


def _column(sheet: Sheet, column: int, name: str, unit: str) -> tuple[Variable, int] | None:
    """A variable that holds the column's values, and the number of its empty cells."""
    cells, heading = sheet.columns[column], sheet.headings[column]
    filled = [cell for cell in cells if cell is not None]
    said = [cell for cell in filled if str(cell).casefold() not in {*BLANKS, "nan"}]
    spelt, empty = heading if heading != name else "", len(cells) - len(filled)
    if 2 * sum(map(is_number, said)) > len(said):
        values = [v for v in sheet.numbers(column, unit) if v is not None and not math.isnan(v)]
        unit = unit or "%" * any(isinstance(value, Percent) for value in values)
        return (
            (Real(float(min(values)), float(max(values)), unit=unit, column=spelt), empty)
            if values
            else None
        )
    levels = {checks.plain(word): word for word in reversed(sheet.words(column)) if word}
    if not said or len(levels) > MAX_LEVELS or len(levels) == len(filled) > 12:
        return None
    return Choice(tuple(sorted(levels.values())), column=spelt), empty
