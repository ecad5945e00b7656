"""What every format of table is read into, and the limits on its size."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

MAX_BYTES = 100 * 2**20
MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 1_100_000, 2000, 20_000_000
TITLE = "runs"  # of the sheet in a workbook that is written

Columns = dict[str, list[Any]]
Cell = str | float | None


class Shown(float):
    """A number with what is shown around it: 81 and "%" for 81 %, 7 and "007" for 007."""

    unit: str
    digits: str
    is_typed: bool  # and not a workbook's format

    def __new__(cls, value: float, unit: str, digits: str = "", is_typed: bool = False) -> Self:
        shown = super().__new__(cls, value)
        shown.unit, shown.digits, shown.is_typed = unit, digits, is_typed
        return shown


def unit_of(cell: Cell) -> str:
    return cell.unit if isinstance(cell, Shown) else ""


class Line(NamedTuple):
    number: int  # as an editor or a spreadsheet shows it
    cells: list[Cell]  # up to the last that is filled
    width: int = 0  # with the empty cells at its end
    is_comment: bool = False


class Page(NamedTuple):
    """One text file, or one sheet of a workbook, without its empty lines."""

    lines: list[Line]
    title: str = ""
    delimiter: str = ""
    encoding: str = ""
    merged: frozenset[tuple[int, int]] = frozenset()  # line and column of cells that continue one
    is_hidden: bool = False
    has_extras: bool = False  # such as comments or charts, which are not read

    @classmethod
    def of(cls, rows: Iterable[Sequence[Any]]) -> "Page":
        """From plain values, with the headings first."""
        lines = (
            Line(number, list(map(_cell, row)), len(row)) for number, row in enumerate(rows, 1)
        )
        return cls([line for line in lines if any(cell is not None for cell in line.cells)])


def _cell(value: Any) -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    return None if value is None else str(value).strip() or None
