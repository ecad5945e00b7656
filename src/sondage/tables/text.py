"""Tables as text, with commas, semicolons, tabs, bars or spaces between the cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from sondage.errors import SondageError
from sondage.tables.cells import Cell, Line, Page

WIDE, SPACE = "  ", " "
DELIMITERS = ("\t", ";", ",", "|", SPACE, WIDE)  # of two that fit as well, the first is taken
SAMPLED = 300  # lines
COMMENT = re.compile(r"\s*#(?!DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)")
# A spreadsheet would run such a cell as a formula, so it is written behind an apostrophe.
FORMULA = re.compile(r"'*[=+\-@\t\r]")


def decoded(data: bytes) -> str:
    from charset_normalizer import from_bytes

    if not (readings := from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)):
        raise SondageError('It is not text. Save it as "CSV UTF-8" or as .xlsx.')
    # UTF-8 comes first whatever its rank: a lone "−" can look likelier as Windows-1252.
    return str(max(readings, key=lambda reading: reading.encoding == "utf_8"))


def page(data: bytes) -> Page:
    lines = io.StringIO(decoded(data).lstrip("\ufeff").rstrip("\x1a"), newline=None).readlines()
    if lines and (hint := re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE)):
        lines[0], delimiter = "\n", hint[1]
    else:
        sample = list(
            islice((line for line in lines if line.strip() and not COMMENT.match(line)), SAMPLED)
        )
        sample = sample or lines[:SAMPLED]
        delimiter = max(DELIMITERS, key=lambda candidate: _evenness(sample, candidate))
    return Page([line for line in _lines(lines, delimiter) if any(line.cells)], delimiter=delimiter)


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == WIDE:
        return re.split(r"\s{2,}|\t", line.strip())
    if delimiter == SPACE:
        return [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', line.partition(" #")[0])]
    return next(
        csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), []
    )


def _evenness(lines: list[str], delimiter: str) -> tuple[bool, float]:
    """How well it cuts the lines into one number of cells.

    Commas and spaces also stand inside cells, so a tab or a semicolon in most lines outranks them.
    Lines that are cut unevenly count for half, since empty last cells may be left off.
    """
    widths = Counter(len(_split(line, delimiter)) for line in lines)
    del widths[1]
    fit = (max(widths.values(), default=0) + widths.total()) / 2
    is_telling = delimiter in "\t;" and 2 * widths.total() > len(lines)
    return is_telling, fit * (0.6 if delimiter in (WIDE, SPACE) else 1)


def _lines(lines: list[str], delimiter: str) -> Iterator[Line]:
    number, width = 0, 0
    while number < len(lines):
        line, first = lines[number], number + 1
        number += 1
        cells = (
            _split(line, delimiter)
            if '"' in line or delimiter in (WIDE, SPACE)
            else line.split(delimiter)
        )
        # Among delimited rows, one that starts with # and has every cell is sample #1, say.
        if COMMENT.match(line) and (delimiter in (WIDE, SPACE) or len(cells) != width):
            bare = line.lstrip()[1:]
            yield Line(first, [_cell(cell) for cell in _split(bare, delimiter)], is_comment=True)
            width = len(cells) if len(cells) > 1 and not width else width
            continue
        if '"' in line and delimiter not in (WIDE, SPACE) and line.count('"') % 2:
            reader = csv.reader(
                islice(lines, first - 1, None),
                delimiter=delimiter,
                skipinitialspace=True,
                strict=True,
            )
            try:
                cells = next(reader)
            except csv.Error:
                raise SondageError(
                    f"Row {first} opens a quotation mark that is not closed."
                ) from None
            number += reader.line_num - 1
        width = max(width, len(cells))
        yield Line(first, [_cell(cell) for cell in cells])


def _cell(text: str) -> Cell:
    text = text.strip()
    if text.startswith('="') and text.endswith('"'):  # how programs keep Excel from converting
        return text[2:-1] or None
    return (text[1:] if text.startswith("'") and FORMULA.match(text) else text) or None
