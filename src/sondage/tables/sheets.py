"""The one reader: from a file as it was saved to its headings and its rows."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from sondage import checks
from sondage.errors import SondageError
from sondage.lazy import cached_property
from sondage.tables import grids, numbers, text
from sondage.tables.cells import MAX_BYTES, MAX_COLUMNS, MAX_ROWS, Cell, Line, Page

HEADER_WITHIN = 200  # lines
SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|mean|average|avg|median|std ?dev|summe|mittelwert):?", re.IGNORECASE
)
STATISTIC = re.compile(r"(max|min|best|mean|average|total|std|sd)(imum)?\b.*", re.IGNORECASE)
WITH_UNIT = re.compile(r"(.+?)[\s_]*(?:\((.*)\)|\[(.*)\]|(?:\s/|/\s|/(?=[%°]))\s*(.+)|(%))")


def folded(heading: str) -> str:
    return re.sub(r"[\s_\-]+", " ", checks.plain(heading)).strip(" :*#")


def without_unit(heading: str) -> tuple[str, str]:
    """From "Temp /°C" or "Temp (°C)", both parts."""
    found = WITH_UNIT.fullmatch(" ".join(heading.split())) if len(heading) < 200 else None
    return (found[1], "".join(filter(None, found.groups()[1:]))) if found else (heading, "")


@dataclass(frozen=True)
class Sheet:
    name: str
    headings: list[str]
    units: list[str]  # from a row under the headings
    rows: list[int]  # their numbers
    columns: list[list[Cell]]
    passed_over: list[int]  # rows of totals or remarks
    delimiter: str
    pages: int = 1  # in its file
    source: str = ""  # what tells it from every other sheet

    @cached_property
    def _marks(self) -> set[str]:
        """With nothing to go by, a point is a decimal point unless semicolons suggest otherwise."""
        return numbers.decimal_marks(cell for cells in self.columns for cell in cells[:500])

    def place(self, row: int, column: int) -> str:
        return f'{self.name}, row {self.rows[row]}, column "{self.headings[column]}"'

    def numbers(self, column: int, unit: str = "") -> list[float | None]:
        cells = self.columns[column]
        marks = numbers.decimal_marks(cells[:2000]) or self._marks
        if not marks and self.delimiter != ";" and not any("," in str(cell) for cell in cells):
            marks = {"."}
        found: list[float | None] = []
        has_points = marks == {"."}
        for row, cell in enumerate(cells):
            plain = has_points and isinstance(cell, str) and numbers.PLAIN.fullmatch(cell)
            try:
                found.append(float(cell or 0) if plain else numbers.number(cell, marks, unit))
            except SondageError as error:
                raise SondageError(f"{self.place(row, column)}: {error}") from None
        return found

    def words(self, column: int) -> list[str | None]:
        return [
            f"{cell:.15g}" if isinstance(cell, float) else cell for cell in self.columns[column]
        ]


def read(path: Path, wanted: Collection[str] = (), title: str | None = None) -> Sheet:
    """The table whose headings best match those `wanted`. `title` picks a sheet of a workbook."""
    known = set(map(folded, wanted))
    try:
        pages = [page for page in _pages(path) if page.lines and title in (None, page.title)]
        if not pages:
            raise SondageError("It is empty." if title is None else f'It has no sheet "{title}".')
        found = [(*_header(page.lines, known), page) for page in pages]
        best = [each for each in found if each[0] == max(score for score, _, _ in found)]
        if len(best) > 1:
            titles = ", ".join(f'"{page.title}"' for _, _, page in best)
            raise SondageError(f"The sheets {titles} could each be meant. Name one with --sheet.")
        return replace(
            _sheet(str(path), best[0][2], best[0][1]),
            pages=len(pages),
            source=source_of(path, best[0][2].title),
        )
    except SondageError as error:
        raise SondageError(f"{path}: {error}") from None


def source_of(path: Path, title: str) -> str:
    return f"{path.resolve()} {title}".strip()


def _pages(path: Path) -> list[Page]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SondageError(f"It cannot be read: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise SondageError(f"It is over the limit of {MAX_BYTES // 2**20} MB.")
    if path.suffix.lower() == ".npz":
        return [grids.page(data)]
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise SondageError("It is an old .xls workbook, or has a password. Save it as plain .xlsx.")
    if data.startswith(b"PK\x03\x04"):
        from sondage.tables import workbook

        return workbook.pages(data)
    if data.count(b"\n") > MAX_ROWS:
        raise SondageError(f"It is over the limit of {MAX_ROWS} rows.")
    return [text.page(data)]


def _filled(line: Line) -> list[Cell]:
    return [cell for cell in line.cells if cell is not None]


def _matches(line: Line, known: set[str]) -> int:
    words = [cell for cell in line.cells[:MAX_COLUMNS] if isinstance(cell, str)]
    return len(known & {folded(form) for word in words for form in (word, without_unit(word)[0])})


def _header(lines: list[Line], known: set[str]) -> tuple[int, int]:
    """A score, and the header's index: the best match, or else the fullest line above the data."""
    rows = [i for i, line in enumerate(lines) if not line.is_comment][:HEADER_WITHIN]
    near = list(range(max(rows[0] - 5, 0), rows[-1] + 1)) if rows else [0]
    if score := max(scores := [_matches(lines[i], known) for i in near]):
        best = [i for i, each in zip(near, scores, strict=True) if each == score]
        return score, min(best, key=lambda i: (lines[i].is_comment, -i * lines[i].is_comment))
    width = max(len(_filled(lines[i])) for i in rows or near)
    data = [
        i
        for i in rows
        if 2 * len(_filled(lines[i])) > width
        and 4 * sum(map(numbers.is_number, lines[i].cells)) >= len(_filled(lines[i]))
    ]
    above = [i for i in near if i < (data[0] if data else len(lines))]
    plain = [i for i in above if not lines[i].is_comment and 2 * len(_filled(lines[i])) > width]
    as_wide = [i for i in above if len(_filled(lines[i])) == width]
    if not (plain or as_wide):
        return -1, near[0]
    return 0 if data else -1, max(plain or as_wide[-1:], key=lambda i: len(set(_filled(lines[i]))))


def _sheet(name: str, page: Page, header: int) -> Sheet:
    first, *below = page.lines[header:]
    if all(map(numbers.is_number, _filled(first))):
        raise SondageError("It has no row of headings above its numbers.")
    if len(first.cells) > MAX_COLUMNS:
        raise SondageError(f"It is over the limit of {MAX_COLUMNS} columns.")
    headings = ["" if cell is None else str(cell) for cell in first.cells]
    lines = [line for line in below if line.cells != first.cells]
    width, units = len(headings), [""] * len(headings)
    has_numbers = any(numbers.is_number(cell) for line in lines[:50] for cell in line.cells)
    passed_over, remarks, kept = list[int](), list[int](), list[Line]()
    for line in lines:
        filled = _filled(line)
        wordy = not any(map(numbers.is_number, filled))
        if line.is_comment:
            remarks.append(line.number)
        elif has_numbers and wordy and not kept and len(passed_over) < 2:
            units = [
                unit or str(cell or "").strip("()[] ")
                for unit, cell in zip(units, line.cells + [None] * width, strict=False)
            ]
            passed_over.append(line.number)
        elif (
            (kept and len(filled) < len(_filled(kept[-1])) and STATISTIC.fullmatch(str(filled[0])))
            or (wordy and len(filled) == 1 < width and has_numbers)
            or SUMMARY.fullmatch(str(filled[0]))
        ):
            passed_over.append(line.number)
        elif page.delimiter and (
            any(line.cells[width:])
            or (page.delimiter in (text.WIDE, text.SPACE) and len(line.cells) < width)
        ):
            if wordy:
                passed_over.append(line.number)
                continue
            raise SondageError(
                f"Row {line.number} has {len(line.cells)} cells under {width} headings, so they "
                "cannot be told apart. Put quotation marks around a cell that holds the separator."
            )
        else:
            kept.append(line)
    columns = [
        [line.cells[i] if i < len(line.cells) else None for line in kept] for i in range(width)
    ]
    used = [i for i in range(width) if headings[i] or any(cell is not None for cell in columns[i])]
    return Sheet(
        name,
        [headings[i] for i in used],
        [units[i] for i in used],
        [line.number for line in kept],
        [columns[i] for i in used],
        sorted(passed_over + remarks),
        page.delimiter,
    )
