"""Excel workbooks."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from zipfile import ZipFile

from openpyxl import Workbook, load_workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from sondage.errors import SondageError
from sondage.tables.cells import MAX_BYTES, MAX_CELLS, MAX_ROWS, TITLE, Cell, Line, Page, Percent

UNCALCULATED = "a formula with no value: open the workbook in Excel and save it"


def pages(data: bytes) -> list[Page]:
    """The visible sheets, with the values that their formulas had when they were saved."""
    try:
        with ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            if sum(part.file_size for part in archive.infolist()) > 5 * MAX_BYTES:
                raise SondageError(f"Unpacked, it is over {5 * MAX_BYTES // 2**20} MB.")
            values, formulas = (
                load_workbook(io.BytesIO(data), read_only=True, data_only=only)
                for only in (True, False)
            )
            found = []
            for sheet in (sheet for sheet in values.worksheets if sheet.sheet_state == "visible"):
                source = archive.read(sheet._worksheet_path)  # type: ignore[attr-defined]
                lines = _lines(
                    sheet, formulas[sheet.title] if re.search(rb"<(\w+:)?f[ >]", source) else None
                )
                found.append(Page(_merged(list(lines), source), sheet.title))
            return found
    except SondageError:
        raise
    except Exception as error:  # openpyxl has no one error for a damaged file
        raise SondageError(
            f"It cannot be read as a workbook ({error}). Save it as .xlsx."
        ) from None


def _lines(sheet: Any, formulas: Any) -> Iterator[Line]:
    for each in filter(None, (sheet, formulas)):
        each.reset_dimensions()  # some programs state them wrongly
    written, total = formulas and formulas.iter_rows(), 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_cell(cell) for cell in row]
        for i, source in enumerate(next(written) if written else ()):
            if source.data_type == "f" and row[i].value is None and row[i].data_type == "n":
                cells[i] = UNCALCULATED
        if (total := total + len(cells)) > MAX_CELLS or number > MAX_ROWS:
            raise SondageError(f"It has over {MAX_CELLS} cells or {MAX_ROWS} rows.")
        if any(cell is not None for cell in cells):
            yield Line(number, cells)


def _merged(lines: list[Line], source: bytes) -> list[Line]:
    """A cell that is merged down a column stands for each of its rows."""
    from openpyxl.utils import range_boundaries

    by_number = {line.number: line.cells for line in lines}
    for span in re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', source):
        left, top, right, bottom = (int(end or 0) for end in range_boundaries(span.decode()))
        if left == right and len(first := by_number.get(top, [])) >= left:
            for cells in filter(None, map(by_number.get, range(top + 1, bottom + 1))):
                cells += [None] * (left - len(cells))
                cells[left - 1] = first[left - 1]
    return lines


def _cell(cell: Any) -> Cell:
    if (value := cell.value) is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value).strip() or None
    # A percent sign in quotes is only a label. A bare one shows a hundred times the value.
    if "%" in cell.number_format and "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format):
        return Percent(f"{100 * value:.15g}")
    return float(value)


def saved(columns: Mapping[str, Sequence[Any]]) -> bytes:
    book, file = Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet(TITLE)
    sheet.freeze_panes = "A2"
    for i, heading in enumerate(columns, 1):
        sheet.column_dimensions[get_column_letter(i)].width = max(len(heading) + 3, 11)

    def cell(value: Any, font: Font | None = None) -> Any:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
        text.data_type = "s"  # never a formula, whatever it starts with
        if font:
            text.font = font
        return text if value else None

    sheet.append([cell(heading, Font(bold=True)) for heading in columns])
    for row in zip(*columns.values(), strict=True):
        sheet.append([cell(value) for value in row])
    book.save(file)
    return file.getvalue()
