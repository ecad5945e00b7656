"""Rows of totals, means and the like. A label alone proves nothing: a sample may be called Max."""

import math
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

from sondage.checks import plain
from sondage.errors import SondageError
from sondage.lazy import cached_property
from sondage.results import names_a_limit
from sondage.tables import numbers
from sondage.tables.reader import Sheet
from sondage.tables.statistics import DOUBLE, LABEL, PLAIN, Statistic, named

MOST_REPLICATES = 12  # rows that a mean in the middle of a table is tried against


def without_summaries(
    sheet: Sheet,
    numeric: Collection[int],
    settings: Collection[int],
    levels: Mapping[int, Collection[str]],
) -> Sheet:
    """Of the columns that are read, `settings` are filled in every run, and some have `levels`."""
    labels = _labels(sheet, levels)
    return sheet.without(_Table(sheet, numeric, settings, labels).summaries()) if labels else sheet


def _labels(
    sheet: Sheet, levels: Mapping[int, Collection[str]]
) -> dict[int, tuple[int, re.Match[str]]]:
    """For each row that has one, its column and the label."""
    labels: dict[int, tuple[int, re.Match[str]]] = {}
    for column, cells in enumerate(sheet.columns):
        words = {cell for cell in cells if isinstance(cell, str) and not cell[0].isdigit()}
        allowed = set(map(plain, levels.get(column, ())))
        found = {w: m for w in words if (m := LABEL.fullmatch(w)) and plain(w) not in allowed}
        found = {w: m for w, m in found.items() if not names_a_limit(w)}  # "n. d." is no count
        for row, cell in enumerate(cells if found else ()):
            if isinstance(cell, str) and cell in found:
                labels.setdefault(row, (column, found[cell]))
    return labels


@dataclass
class _Table:
    sheet: Sheet
    numeric: Collection[int]
    settings: Collection[int]
    labels: dict[int, tuple[int, re.Match[str]]]

    def summaries(self) -> set[int]:
        found: set[int] = set()
        names: set[tuple[str, bool]] = set()  # labels that have proved to be those of runs
        for row, (column, label) in sorted(self.labels.items()):
            is_bare = label[0].rstrip(".:") == label["word"]
            name = label["word"], is_bare  # as in Std 1, Std 2 and so on
            # In a note, "mean of two injections" is about a run.
            is_plain = named(label["word"], PLAIN) and (is_bare or column == 0)
            if column in self.settings or self._lacks_a_setting(row):
                found.add(row)
            elif name in names:
                continue
            elif self._sums_up(row, label["word"]):
                found.add(row)
            elif is_plain or (is_bare and self._is_apart(row, found)):
                raise SondageError(
                    f'{self.sheet.place(row, column)}: "{label[0]}" may be a run, or a summary '
                    "whose numbers do not fit the other rows. Remove the row, or relabel it."
                )
            else:
                names.add(name)
        return found

    def _lacks_a_setting(self, row: int) -> bool:
        return any(self.sheet.columns[column][row] is None for column in self.settings)

    def _is_apart(self, row: int, summaries: set[int]) -> bool:
        numbers = self.sheet.rows
        return row > 0 and (row - 1 in summaries or numbers[row - 1] < numbers[row] - 1)

    def _sums_up(self, row: int, word: str) -> bool:
        statistic = named(word, PLAIN | DOUBLE)
        stated = [values for values in self._values if not math.isnan(values[row])]
        if statistic is None or not stated:
            return False
        return any(
            all(_agrees(values[row], statistic, [values[i] for i in group]) for values in stated)
            for group in self._groups(row)
        )

    def _groups(self, row: int) -> Iterator[list[int]]:
        """The sets of rows that it may be about: the last few, its block, or all."""
        block, above = [], row - 1
        while above in self.labels:
            above -= 1
        while above >= 0 and above not in self.labels:
            block.append(above)
            above -= 1
            if 2 <= len(block) <= MOST_REPLICATES:
                yield block
        yield block
        yield [i for i in range(len(self.sheet.rows)) if i not in self.labels]
        yield list(range(row))

    @cached_property
    def _values(self) -> list[list[float]]:
        """Of each numeric column, with NaN for whatever is no number."""
        found = []
        for column in self.numeric:
            marks = self.sheet.marks(column, self.numeric)
            found.append([_number(cell, marks) for cell in self.sheet.columns[column]])
        return found


def _number(cell: str | float | None, marks: set[str]) -> float:
    with suppress(SondageError):
        if (value := numbers.number(cell, marks)) is not None and math.isfinite(value):
            return float(value)
    return math.nan


def _agrees(stated: float, statistic: Statistic, cells: list[float]) -> bool:
    """To the digits that are shown. A setting that the rows share may just be copied."""
    values = [value for value in cells if not math.isnan(value)]
    if len(values) < 2:
        return False
    last_place = min(int(Decimal(f"{stated:.10g}").as_tuple().exponent), 0)
    expected = [*statistic(values), *(values[:1] if len(set(values)) == 1 else ())]
    return any(abs(stated - value) <= 0.51 * 10.0**last_place for value in expected)
