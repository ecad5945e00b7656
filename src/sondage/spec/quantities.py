"""A sheet's column of numbers, in the unit that the campaign keeps them in."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sondage.errors import SondageError
from sondage.lazy import cached_property
from sondage.results import Result, names_a_limit, sided, split_side
from sondage.tables import units
from sondage.tables.cells import Cell, Shown, unit_of
from sondage.tables.reader import Sheet, folded
from sondage.tables.units import UnrelatedUnits, is_unit, squared, with_unit, without_unit


@dataclass
class Quantity:
    """A cell's own unit outranks its column's. With neither, it is in the `wanted` unit."""

    sheet: Sheet
    column: int
    name: str
    given: Any  # its variable or result; None for a result's noise
    wanted: str
    used: Collection[int]  # all the columns of numbers that are read

    @property
    def heading(self) -> str:
        return self.sheet.headings[self.column]

    @property
    def _is_vouched_for(self) -> bool:
        """Whether the user has said, by `column`, that this is the quantity."""
        return bool(self.given) and self.heading == self.given.column

    @cached_property
    def _numbers(self) -> list[float | None]:
        return self.sheet.numbers(self.column, self.used, isinstance(self.given, Result))

    @cached_property
    def _shown(self) -> dict[str, int]:
        """The units that cells show, each with its first row."""
        found: dict[str, int] = {}
        for row, number in enumerate(self._numbers):
            if isinstance(number, Shown) and number.unit:
                found.setdefault(number.unit, row)
        return found

    @cached_property
    def _stated(self) -> str:
        """The column's unit, from its heading or from the row below."""
        stated = without_unit(self.heading).unit.strip("-")
        if self.heading == with_unit(self.name, self.wanted):
            stated = self.wanted
        elif folded(self.heading) == folded(self.name):  # any unit is part of the name
            self._factor(stated, without_unit(self.name).unit, self._whole_column)
            stated = ""
        stated = stated or self.sheet.units[self.column]
        if stated in ("", self.wanted):
            return stated
        if is_unit(stated):
            is_variance = self.given is None and self.name.endswith("_var")
            return squared(stated) if is_variance and stated[-1] not in "²2" else stated
        if self._is_vouched_for:
            return ""
        raise SondageError(
            f'{self._whole_column}: "{stated}" is no unit, so this may be another quantity than '
            f'{self.name}. If it is the same, set column = "{self.heading}" in campaign.toml.'
        )

    @cached_property
    def unit(self) -> str:
        """The wanted one, or if there is none, the sheet's."""
        if self.wanted or self._is_a_fraction:
            return self.wanted
        formats = (unit for unit, row in self._shown.items() if not self._is_typed(row))
        return self._stated or next(filter(is_unit, formats), "")

    @property
    def _is_a_fraction(self) -> bool:
        if self.given is None or self.given.unit or "%" not in (self._stated, *self._shown):
            return False
        high = max(self.given.possible) if isinstance(self.given, Result) else self.given.high
        return high <= 1

    @property
    def _whole_column(self) -> str:
        return f'{self.sheet.name}, column "{self.heading}"'

    def _is_typed(self, row: int) -> bool:
        return bool(getattr(self._numbers[row], "is_typed", False))

    @cached_property
    def _factors(self) -> dict[str, float]:
        """By the unit that a cell shows."""
        shown = {unit: self._cell_factor(unit, row) for unit, row in self._shown.items()}
        return {"": self._column_factor} | shown

    @property
    def _is_converted(self) -> bool:
        return set(self._factors.values()) != {1}

    def values(self) -> list[Cell]:
        """Words like "n.d." stay words: their limit is the result's, and needs no converting."""
        return list(map(_as_censored, self._converted(), self.sheet.columns[self.column]))

    def _converted(self) -> list[float | None]:
        self._refuse_other_units()
        if "%" in self._factors and not self._is_a_fraction:
            self._refuse_bare_fractions()
        if not self._is_converted:
            return [None if number is None else float(number) for number in self._numbers]
        return [
            None if number is None else float(units.scaled(number, self._factors[unit_of(number)]))
            for number in self._numbers
        ]

    @cached_property
    def _column_factor(self) -> float:
        if not (self._stated and self.unit):
            return 1.0
        try:
            return self._factor(self._stated, self.unit, self._whole_column)
        except UnrelatedUnits as error:
            if self._is_vouched_for:
                return 1.0
            advice = f'If they are the same, set column = "{self.heading}" in campaign.toml.'
            raise SondageError(f"{error} {advice if self.given else 'Convert it.'}") from None

    def _cell_factor(self, shown: str, row: int) -> float:
        place = self.sheet.place(row, self.column)
        if shown == self._stated and shown != "%":
            return self._column_factor
        if shown == "%":
            if self.unit and "%" not in self.unit and not self._is_a_fraction:
                raise SondageError(f"{place}: a percentage, but {self.name} is in {self.unit}.")
            return 0.01 if self._is_a_fraction else 1.0
        if self._is_typed(row) and shown != self.unit and not (self.unit and is_unit(shown)):
            cell = self.sheet.columns[self.column][row]
            unit = f" in {self.unit}" if self.unit else f", and {self.name} has no unit"
            raise SondageError(f'{place}: "{cell}" is not a number{unit}.')
        return self._factor(shown, self.unit, place) if self.unit else 1.0

    def _factor(self, stated: str, wanted: str, place: str) -> float:
        try:
            return units.factor(stated, wanted)
        except SondageError as error:
            message = f"{place}: it is in {stated}, but {self.name} is in {wanted}, and {error}."
            raise type(error)(message) from None

    def _refuse_other_units(self) -> None:
        """Such as one over the heading, over a second block, or in a column of units."""
        unit, sheet = self._stated or self.unit, self.sheet
        if not unit:
            return
        named = {"unit", "units", f"{folded(self.name)} unit", f"{folded(self.name)} units"}
        others = set(sheet.asides[self.column])
        for column, heading in enumerate(map(folded, sheet.headings)):
            if heading in named and (" " in heading or column == self.column + 1):
                others |= set(filter(None, sheet.words(column)))
        for other in sorted(others - {unit}):
            if units.conflict(other, unit):
                raise SondageError(
                    f"{self._whole_column}: it is taken to be in {unit}, but the sheet also says "
                    f"{other}. Give one unit in the heading, or each cell its own, as in 2 {other}."
                )

    def _refuse_bare_fractions(self) -> None:
        """In a workbook, a cell that has lost its percent format shows 0.81 for 81 %."""
        bare = {i: abs(v) for i, v in enumerate(self._numbers) if v and v == v and not unit_of(v)}
        small = [row for row, size in bare.items() if size <= 1]
        if small and (len(small) == len(bare) or not self._is_typed(self._shown["%"])):
            row = small[0]
            raise SondageError(
                f"{self.sheet.place(row, self.column)}: {self._numbers[row]:g} stands among "
                "percentages, and could be a fraction. Write it with a percent sign."
            )

    def require_unit_beside(self, result: "Quantity") -> None:
        """Of a noise. Its unit can be left to its result's only if that needs no converting."""
        if result._is_converted and not (self._stated or self._shown):
            raise SondageError(
                f"{self._whole_column}: it has no unit, while {result.name} is converted. "
                "Give it one, in its heading or its cells."
            )


def _as_censored(number: float | None, cell: Cell) -> Cell:
    """The number that was read from a cell, with any sign that the cell has."""
    if number is None:
        return cell if names_a_limit(cell) else None
    side, _ = split_side(cell) if isinstance(cell, str) else (0, "")
    return sided(number, side)
