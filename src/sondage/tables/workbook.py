"""Excel workbooks."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any
from zipfile import ZipFile

from openpyxl import Workbook, load_workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import WorkSheetParser

from sondage.errors import SondageError
from sondage.tables.cells import (
    MAX_BYTES,
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_ROWS,
    TITLE,
    Cell,
    Line,
    Page,
)
from sondage.tables.number_formats import as_shown

UNCALCULATED = "a formula with no value that can be trusted: open the workbook in Excel and save it"
# A program that writes formulas stores 0 for them, or an old value, and leaves one of these.
AWAITS_CALCULATION = re.compile(
    rb"""fullCalcOnLoad=["'](1|true)|calc(Completed|OnSave)=["'](0|false)"""
)
STRICT = {
    b"http://purl.oclc.org/ooxml/spreadsheetml/main": (
        b"http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    ),
    b"http://purl.oclc.org/ooxml/officeDocument/relationships": (
        b"http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    ),
}

Rows = dict[int, dict[int, Cell]]  # the filled cells, by row and column


def pages(data: bytes) -> list[Page]:
    """Every sheet, with the values that its formulas had when it was saved."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            return list(_pages(_transitional(data)))
    except SondageError:
        raise
    except Exception as error:  # openpyxl has no one error for a damaged file
        raise SondageError(
            f"It cannot be read as a workbook ({error}). Save it as .xlsx."
        ) from None


def _transitional(data: bytes) -> bytes:
    """Strict Open XML differs, in all that is read here, only by its namespaces."""
    archive = ZipFile(io.BytesIO(data))
    if sum(part.file_size for part in archive.infolist()) > 5 * MAX_BYTES:
        raise SondageError(f"Unpacked, it is over {5 * MAX_BYTES // 2**20} MB.")
    if b"purl.oclc.org/ooxml" not in archive.read("_rels/.rels"):
        return data
    file = io.BytesIO()
    with ZipFile(file, "w") as rewritten:
        for name in archive.namelist():
            part = archive.read(name)
            for strict, usual in STRICT.items():
                part = part.replace(strict, usual)
            rewritten.writestr(name, part)
    return file.getvalue()


def _pages(data: bytes) -> Iterator[Page]:
    archive = ZipFile(io.BytesIO(data))
    book: Any = load_workbook(io.BytesIO(data), read_only=True)
    settings = (archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
    is_stale = any(map(AWAITS_CALCULATION.search, settings))
    has_extras = any(re.search("comment|drawing|chart", name, re.I) for name in archive.namelist())
    for sheet in book.worksheets:
        source = archive.read(sheet._worksheet_path)
        if sheet.sheet_state != "visible":
            yield Page([], sheet.title, is_hidden=True)
            continue
        rows = _rows(sheet, source, is_stale)
        merged = _merge(rows, source)
        yield _compact(rows, merged)._replace(title=sheet.title, has_extras=has_extras)


def _stored_cells(sheet: Any, source: bytes, values: bool) -> Iterator[dict[str, Any]]:
    """Straight from the parser: `iter_rows` pads each row out to its last styled cell."""
    book = sheet.parent
    dates = book.epoch, book._date_formats, book._timedelta_formats
    parser = WorkSheetParser(io.BytesIO(source), sheet._shared_strings, values, *dates)
    return (cell for _, row in parser.parse() for cell in row)


def _rows(sheet: Any, source: bytes, is_stale: bool) -> Rows:
    @cache
    def number_format(style: int) -> str:
        return str(ReadOnlyCell(sheet, 1, 1, None, "n", style).number_format)

    rows: Rows = {}
    calculated = set()  # a formula may rightly have given empty text
    for count, stored in enumerate(_stored_cells(sheet, source, values=True)):
        if count > MAX_CELLS or stored["row"] > MAX_ROWS:
            raise SondageError(f"It has over {MAX_CELLS} cells or {MAX_ROWS} rows.")
        if (cell := _cell(stored["value"], number_format(stored["style_id"] or 0))) is not None:
            rows.setdefault(stored["row"], {})[stored["column"]] = cell
        elif stored["data_type"] != "n":
            calculated.add((stored["row"], stored["column"]))
    if re.search(rb"<(\w+:)?f[ >/]", source):
        for stored in _stored_cells(sheet, source, values=False):
            row, column = stored["row"], stored["column"]
            has_value = column in rows.get(row, ()) or (row, column) in calculated
            if stored["data_type"] == "f" and (is_stale or not has_value):
                rows.setdefault(row, {})[column] = UNCALCULATED
    return rows


def _cell(value: Any, number_format: str) -> Cell:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return re.sub("\r\n?", "\n", unescape(str(value))).strip() or None
    return as_shown(float(value), number_format)


def _merge(rows: Rows, source: bytes) -> set[tuple[int, int]]:
    """Copies each merged cell down its first column, and gives the places that continue one."""
    columns = {column for cells in rows.values() for column in cells}
    merged = set()
    for span in re.findall(rb"""mergeCell ref=["']([A-Z]+\d+:[A-Z]+\d+)""", source):
        left, top, right, bottom = (int(end or 0) for end in range_boundaries(span.decode()))
        across = [column for column in columns if left <= column <= right]
        places = [(r, c) for r in range(top, bottom + 1) if r in rows for c in across]
        first = rows.get(top, {}).get(left)
        for row, column in places:
            if (row, column) == (top, left):
                continue
            merged.add((row, column))
            rows[row].pop(column, None)  # some programs keep what the merge has hidden
            if column == left and first is not None:
                rows[row][column] = first
    return merged


def _compact(rows: Rows, merged: set[tuple[int, int]]) -> Page:
    """Without its empty columns."""
    columns = sorted({column for cells in rows.values() for column in cells})
    if len(columns) > MAX_COLUMNS:
        raise SondageError(f"It is over the limit of {MAX_COLUMNS} columns.")
    index = {column: i for i, column in enumerate(columns)}
    lines = [
        Line(number, list(map(cells.get, columns[: index[max(cells)] + 1])), len(columns))
        for number, cells in sorted(rows.items())
        if cells
    ]
    return Page(lines, merged=frozenset((r, index[c]) for r, c in merged if c in index))


def saved(columns: Mapping[str, Sequence[Any]]) -> bytes:
    book, file = Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet(TITLE)
    sheet.freeze_panes = "A2"
    for i, heading in enumerate(columns, 1):
        sheet.column_dimensions[get_column_letter(i)].width = max(len(heading) + 3, 11)

    def cell(value: Any, font: Font | None = None) -> Any:
        if not isinstance(value, str):
            return value
        literal = re.sub("(?=_x[0-9A-Fa-f]{4}_)", "_x005F", value)  # or it would read as an escape
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", literal))
        text.data_type = "s"  # never a formula, whatever it starts with
        if font:
            text.font = font
        return text if value else None

    sheet.append([cell(heading, Font(bold=True)) for heading in columns])
    for row in zip(*columns.values(), strict=True):
        sheet.append([cell(value) for value in row])
    book.save(file)
    return file.getvalue()
