"""The one reader: from a file as it was saved to its headings and its rows."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from sondage import checks
from sondage.errors import SondageError
from sondage.results import is_censored
from sondage.tables import formats, numbers, text
from sondage.tables.cells import MAX_BYTES, MAX_COLUMNS, Cell, Line, Page
from sondage.tables.statistics import LABEL
from sondage.tables.units import without_unit

HEADER_WITHIN = 200  # lines


@lru_cache(maxsize=4096)
def folded(heading: str) -> str:
    return re.sub(r"[\s_\-]+", " ", checks.plain(heading)).strip(" :*#")


@dataclass(frozen=True)
class Sheet:
    name: str  # for messages
    headings: list[str]
    units: list[str]  # from a row under the headings
    groups: list[str]  # from a row over them, such as "Inputs" and "Results"
    rows: list[int]  # their numbers
    columns: list[list[Cell]]
    asides: list[set[str]]  # in each column, the words of rows that were passed over
    merged: list[set[int]]  # in each column, the numbers of rows that continue a merged cell
    passed_over: list[int]  # rows of units, totals or remarks
    delimiter: str
    encoding: str
    is_alone: bool = True  # is it all that its file holds?
    source: str = ""  # the file's name and the tab

    def place(self, row: int, column: int) -> str:
        return f'{self.name}, row {self.rows[row]}, column "{self.headings[column]}"'

    def marks(self, column: int, used: Collection[int] = ()) -> set[str]:
        beside = [self.columns[other] for other in used if other != column]
        return numbers.decimal_marks(self.columns[column], beside, self.delimiter)

    def numbers(
        self, column: int, used: Collection[int] = (), of_readings: bool = False
    ) -> list[float | None]:
        """`used` are the other columns of numbers that are being read.

        Only readings may be censored, and then these are their bounds.
        """
        marks, found = self.marks(column, used), list[float | None]()
        has_points = marks == {"."}
        cells = self.columns[column]
        for row, cell in enumerate(map(numbers.bound, cells) if of_readings else cells):
            plain = has_points and isinstance(cell, str) and numbers.PLAIN.fullmatch(cell)
            try:
                found.append(float(cell or 0) if plain else numbers.number(cell, marks))
            except SondageError as error:
                raise SondageError(f"{self.place(row, column)}: {error}") from None
        return found

    def words(self, column: int) -> list[str | None]:
        return [as_word(cell) if isinstance(cell, float) else cell for cell in self.columns[column]]

    def without(self, indices: Collection[int]) -> "Sheet":
        """With these rows passed over."""
        if not indices:
            return self
        kept = [i for i in range(len(self.rows)) if i not in indices]
        return replace(
            self,
            rows=[self.rows[i] for i in kept],
            columns=[[cells[i] for i in kept] for cells in self.columns],
            passed_over=sorted([*self.passed_over, *(self.rows[i] for i in indices)]),
        )


def as_word(cell: float) -> str:
    return getattr(cell, "digits", "") or f"{cell:.15g}"


def read(
    path: Path, wanted: Collection[str] = (), title: str | None = None, encoding: str | None = None
) -> Sheet:
    """The table whose headings best match those `wanted`. `title` picks a sheet of a workbook."""
    known = set(map(folded, wanted))
    try:
        everything = [page for page in _pages(path, encoding) if page.lines or page.is_hidden]
        pages = [page for page in everything if page.lines and title in (None, page.title)]
        if not pages:
            lacks = "It is empty." if title is None else f'It has no sheet "{title}".'
            has_hidden = any(page.is_hidden for page in everything)
            raise SondageError(f"{lacks} Hidden sheets are not read." if has_hidden else lacks)
        found = [(*_header(page.lines, known), page) for page in pages]
        # A tab of results that someone added has no run numbers, and must not be passed over.
        scores = [min(s, _matches(page.lines[i], known - {"run"})) for s, i, page in found]
        best = [each for each, score in zip(found, scores, strict=True) if score == max(scores)]
        if len(best) > 1:
            titles = ", ".join(f'"{page.title}"' for _, _, page in best)
            raise SondageError(f"The sheets {titles} could each be meant. Name one with --sheet.")
        ((_, header, page),) = best
        is_alone = len(everything) == 1 and not page.has_extras
        source = source_of(path, page.title)
        return replace(_sheet(str(path), page, header), is_alone=is_alone, source=source)
    except SondageError as error:
        raise SondageError(f"{path}: {error}") from None


def source_of(path: Path, title: str) -> str:
    """With no folder, so that a sheet can be moved, and a campaign says nothing of its machine."""
    return f"{path.name} {title}".strip()


def _pages(path: Path, encoding: str | None) -> list[Page]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SondageError(f"It cannot be read: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise SondageError(f"It is over the limit of {MAX_BYTES // 2**20} MB.")
    return formats.for_reading(path, data).pages(data, encoding)


def _filled(line: Line) -> list[Cell]:
    return [cell for cell in line.cells if cell is not None]


def _matches(line: Line, known: set[str]) -> int:
    words = [cell for cell in line.cells[:MAX_COLUMNS] if isinstance(cell, str)]
    return len(known & {folded(form) for word in words for form in (word, without_unit(word).name)})


def _header(lines: list[Line], known: set[str]) -> tuple[int, int]:
    """A score, and the header's index: the best match, or else the fullest line above the data."""
    rows = [i for i, line in enumerate(lines) if not line.is_comment][:HEADER_WITHIN]
    near = list(range(max(rows[0] - 5, 0), rows[-1] + 1)) if rows else [0]
    scores = [_matches(lines[i], known) for i in near]
    if score := max(scores):
        best = [i for i, each in zip(near, scores, strict=True) if each == score]
        uncommented = [i for i in best if not lines[i].is_comment]
        return score, uncommented[0] if uncommented else best[-1]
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
    lines = [line for line in below if line.cells != first.cells]
    width = min(first.width, max(len(line.cells) for line in [first, *lines]))
    if width > MAX_COLUMNS:
        raise SondageError(f"It is over the limit of {MAX_COLUMNS} columns.")
    headings = _texts(first, width)
    for i in range(1, width):
        if not headings[i] and (first.number, i) in page.merged:
            headings[i] = headings[i - 1]
    unit_lines, kept = _body(lines, first.width, page.delimiter)
    columns = [
        [line.cells[i] if i < len(line.cells) else None for line in kept] for i in range(width)
    ]
    # A heading that is merged across only stands for the further columns that hold something.
    named = [bool(heading) for heading in _texts(first, width)]
    used = [i for i in range(width) if named[i] or any(cell is not None for cell in columns[i])]
    units = _units(unit_lines, headings)
    groups = _groups(page.lines[header - 1], first, width) if header else [""] * width
    passed_over = sorted({line.number for line in lines} - {line.number for line in kept})
    around = {first.number - 1, *passed_over[:HEADER_WITHIN]}
    asides = [
        _texts(line, width) for line in page.lines if line.number in around and not line.is_comment
    ]
    return Sheet(
        name,
        headings=[headings[i] for i in used],
        units=[units[i] for i in used],
        groups=[groups[i] for i in used],
        rows=[line.number for line in kept],
        columns=[columns[i] for i in used],
        asides=[{texts[i].strip("()[] ") for texts in asides} - {""} for i in used],
        merged=[{row for row, column in page.merged if column == i} for i in used],
        passed_over=passed_over,
        delimiter=page.delimiter,
        encoding=page.encoding,
    )


def _texts(line: Line, width: int) -> list[str]:
    texts = ["" if cell is None else str(cell) for cell in line.cells[:width]]
    return texts + [""] * (width - len(texts))


def _body(lines: list[Line], width: int, delimiter: str) -> tuple[list[Line], list[Line]]:
    """The lines of units under the headings, and those of data. The rest are remarks."""
    has_numbers = any(numbers.is_number(cell) for line in lines[:50] for cell in line.cells)
    is_aligned = delimiter in (text.WIDE, text.SPACE)
    unit_lines, kept = list[Line](), list[Line]()
    for line in lines:
        if line.is_comment:
            continue
        is_wordy = not (any(map(numbers.is_number, line.cells)) or _has_censored(line))
        is_misfit = len(line.cells) > width or (is_aligned and line.width < width)
        if is_wordy and has_numbers and not kept and len(unit_lines) < 2 and not _is_a_run(line):
            unit_lines.append(line)
        elif is_wordy and (is_misfit or (has_numbers and len(_filled(line)) == 1 < width)):
            continue
        elif not is_misfit:
            kept.append(line)
        elif not LABEL.fullmatch(str(_filled(line)[0])):
            raise SondageError(
                f"Row {line.number} has {line.width} cells under {width} headings, so they "
                "cannot be told apart. Put quotation marks around a cell that holds the separator."
            )
    return unit_lines, kept


def _has_censored(line: Line) -> bool:
    """A cell that stands alone is a footnote, such as "<0.05: not detected"."""
    return len(_filled(line)) > 1 and any(map(is_censored, line.cells))


def _is_a_run(line: Line) -> bool:
    """Though it has no bare number: it has one with a unit, or a rough one like ~5."""
    return any(re.match(r"[<>≤≥~]|-?\d(?!\s?/)", str(cell)) for cell in _filled(line))


def _units(lines: list[Line], headings: list[str]) -> list[str]:
    units = [""] * len(headings)
    for line in reversed(lines):
        for i, cell in enumerate(_texts(line, len(headings))):
            is_blank = cell.strip("()[] ").casefold() in {*numbers.BLANKS, "", "data"}
            if not is_blank and cell != headings[i]:  # a heading may be merged over both rows
                units[i] = cell.strip("()[] ")
    return units


def _groups(above: Line, header: Line, width: int) -> list[str]:
    """Titles over the headings, each of which reaches to the next. One alone is the table's."""
    titles = _texts(above, width)
    if above.number != header.number - 1 or above.is_comment or not any(titles[1:]):
        return [""] * width
    for i in range(1, width):
        titles[i] = titles[i] or titles[i - 1]
    return titles
