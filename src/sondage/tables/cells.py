"""What every format of table is read into, and the limits on its size."""

from typing import Any, NamedTuple

MAX_BYTES = 100 * 2**20
MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 1_100_000, 2000, 20_000_000
TITLE = "runs"  # of the sheet in a workbook that is written

Columns = dict[str, list[Any]]
Cell = str | float | None


class Percent(float):
    """A number that is shown with a percent sign: 81 for 81 %."""


class Line(NamedTuple):
    number: int  # as an editor or a spreadsheet shows it
    cells: list[Cell]
    is_comment: bool = False


class Page(NamedTuple):
    """One text file, or one sheet of a workbook, without its empty lines."""

    lines: list[Line]
    title: str = ""
    delimiter: str = ""
