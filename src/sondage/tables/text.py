"""Tables as text, with commas, semicolons, tabs, bars or spaces between the cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from sondage.errors import SondageError
from sondage.tables.cells import Cell, Line, Page

WIDE, SPACE = "  ", " "
DELIMITERS = ("\t", ";", ",", "|", SPACE, WIDE)  # of two that fit as well, the first is taken
SAMPLED = 300  # lines
ENCODINGS = ("utf-16", "cp1252", "cp1250", "cp1251", "cp932", "gb18030")  # besides UTF-8
COMMENT = re.compile(r"\s*#(?!DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)")
# A spreadsheet would run such a cell as a formula, so it is written behind an apostrophe.
FORMULA = re.compile(r"'*[=+\-@\t\r]")


def decoded(data: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text, and the encoding that it was taken to be in."""
    encoding = encoding or _encoding(data)
    try:
        text = data.decode(encoding).rstrip("\0\x1a")  # padding, and the end mark of DOS
    except LookupError:
        raise SondageError(f'"{encoding}" is not an encoding, as "cp1250" is.') from None
    except UnicodeError:
        text = "\0"
    if 10 * text.count("\0") > len(text):
        raise SondageError(
            f'It is not text in {encoding}. Name its --encoding, or save it as "CSV UTF-8".'
        )
    return text.lstrip("\ufeff"), encoding


def _encoding(data: bytes) -> str:
    with suppress(UnicodeError):  # valid UTF-8 is no accident, and the detector is slow to load
        data.decode()
        return "utf-8"
    import chardet

    # Numbers say nothing of the language, and would drown the few words that do.
    words = (cell for cell in re.split(rb"[,;\t\n]", data) if not cell.isascii())
    sample = b" ".join(islice(words, SAMPLED))
    return chardet.detect(sample, include_encodings=ENCODINGS)["encoding"] or "utf-8"


def page(data: bytes, encoding: str | None = None) -> Page:
    text, encoding = decoded(data, encoding)
    lines = io.StringIO(text, newline=None).readlines()
    if lines and (hint := re.fullmatch(r'"?sep=(?P<sep>.)"?\s*', lines[0], re.IGNORECASE)):
        lines[0], delimiter = "\n", hint["sep"]
    else:
        sample = list(
            islice((line for line in lines if line.strip() and not COMMENT.match(line)), SAMPLED)
        )
        sample = sample or lines[:SAMPLED]
        delimiter = max(DELIMITERS, key=lambda candidate: _evenness(sample, candidate))
    filled = [line for line in _lines(lines, delimiter) if line.cells]
    return Page(filled, delimiter=delimiter, encoding=encoding)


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
    cuts_most = 2 * widths.total() > len(lines)
    if delimiter in (WIDE, SPACE):  # the lone heading "time (s)" is not two
        return False, 0.6 * fit if cuts_most else 0
    return delimiter in "\t;" and cuts_most, fit


def _lines(lines: list[str], delimiter: str) -> Iterator[Line]:
    number, width = 0, 0
    while number < len(lines):
        line, first = lines[number], number + 1
        number += 1
        is_simple = '"' not in line and delimiter not in (WIDE, SPACE)
        # Spreadsheets pad a row with thousands of empty cells, if some far cell was ever touched.
        body = line.rstrip(f"{delimiter}\n")
        cells = body.split(delimiter) if is_simple else _split(body, delimiter)
        padding = 0 if delimiter in (WIDE, SPACE) else line.count(delimiter, len(body))
        # Among delimited rows, one that starts with # and has every cell is sample #1, say.
        if COMMENT.match(line) and (delimiter in (WIDE, SPACE) or len(cells) + padding != width):
            bare = body.lstrip()[1:]
            yield _line(first, _split(bare, delimiter), padding)._replace(is_comment=True)
            width = len(cells) + padding if len(cells) + padding > 1 and not width else width
            continue
        if '"' in line and delimiter not in (WIDE, SPACE) and line.count('"') % 2:
            reader = csv.reader(
                islice(lines, first - 1, None),
                delimiter=delimiter,
                skipinitialspace=True,
                strict=True,
            )
            try:
                cells, padding = next(reader), 0
            except csv.Error:
                raise SondageError(
                    f"Row {first} opens a quotation mark that is not closed."
                ) from None
            number += reader.line_num - 1
        width = max(width, len(cells) + padding)
        yield _line(first, cells, padding)


def _line(number: int, texts: list[str], padding: int) -> Line:
    cells = list(map(_cell, texts))
    while cells and cells[-1] is None:
        cells.pop()
    return Line(number, cells, len(texts) + padding)


def _cell(text: str) -> Cell:
    text = text.strip()
    if text.startswith('="') and text.endswith('"'):  # how programs keep Excel from converting
        return text[2:-1] or None
    return (text[1:] if text.startswith("'") and FORMULA.match(text) else text) or None
