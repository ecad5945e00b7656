"""Numbers as people type them: decimal commas, thousands, percent signs and units."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from sondage.errors import SondageError
from sondage.results import names_a_limit, require_uncensored, split_side
from sondage.tables.cells import Cell, Shown

ERRORS = {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#WERT!", "#NV"}
BLANKS = {"na", "n/a", "n.a.", "null", "none", "-", "--", "–", "—", "pending", "tbd"}
NUMBER = re.compile(r"([-+]?) ?(?P<digits>\d[\d.,]*|[.,]\d+)((?:[eED][-+]?\d+)?) ?(?P<unit>\D.*)?")
PLAIN = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?")  # as a program writes it
GROUPING = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")
EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # 1,234 is about one, or about a thousand
TIDY = dict[int, Any](
    str.maketrans({"−": "-", "–": "-", "\xa0": " ", "\u202f": " ", "\u2009": " "})
)
TIDY |= {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # full-width digits and signs


def _pieces(cell: str) -> re.Match[str] | None:
    """The sign, the digits, the exponent and the unit."""
    return NUMBER.fullmatch(GROUPING.sub("", cell.translate(TIDY).lstrip("'")))


def _mark(digits: str) -> str | None:
    """The decimal mark that the digits themselves show, if they do."""
    marks = re.findall(r"[.,]", digits)
    if not marks or EITHER.fullmatch(digits):
        return None
    return marks[-1] if marks.count(marks[-1]) == 1 else {".": ",", ",": "."}[marks[-1]]


def is_number(cell: Cell) -> bool:
    """With no unit but a percent sign, so that a name like 2-MeTHF is not one."""
    if not isinstance(cell, str):
        return cell is not None
    if cell in ERRORS or PLAIN.fullmatch(cell) or cell.casefold() == "nan":
        return True
    found = _pieces(cell)
    if not found or found["unit"] not in (None, "%"):
        return False
    return _is_grouped(found["digits"], _mark(found["digits"]) or ".")


def _is_grouped(digits: str, mark: str) -> bool:
    whole, _, fraction = digits.partition(mark)
    return bool(
        re.fullmatch(r"\d*|\d{1,3}([.,]\d{2,3})*[.,]\d{3}", whole)
        and re.fullmatch(r"\d*", fraction)
    )


def bound(cell: Cell) -> Cell:
    """Of "<0,05 %" it is "0,05 %", and "n.d." has none. Any other cell is its own."""
    if not isinstance(cell, str):
        return cell
    return None if names_a_limit(cell) else split_side(cell)[1]


def _digits(cells: Sequence[Cell]) -> Iterator[str]:
    found = (_pieces(cell) for cell in map(bound, cells) if isinstance(cell, str))
    return (pieces["digits"] for pieces in found if pieces)


def _certain_marks(cells: Sequence[Cell]) -> set[str]:
    """The decimal marks that some cell shows beyond doubt."""
    typed = [cell for cell in cells if isinstance(cell, str)]
    with_comma = [cell for cell in typed if "," in cell or "，" in cell]
    marks = {mark for digits in _digits(list(set(with_comma))) if (mark := _mark(digits))}
    # Most columns are a program's, and show their point in the first few cells.
    return marks | set(islice(filter(None, map(_mark, _digits(typed))), 1))


def decimal_marks(cells: Sequence[Cell], beside: list[list[Cell]], delimiter: str) -> set[str]:
    """What a column's own cells show; or else what the used columns `beside` it bear out.

    They can confirm that 1,250 has decimals. To make it a thousand, they need the support of
    small whole numbers in the column itself, or of a file whose commas are taken.
    """
    if own := _certain_marks(cells):
        return own
    digits = set(_digits(cells))
    doubtful = {"," if "," in each else "." for each in digits if EITHER.fullmatch(each)}
    if not doubtful:
        return {"."}
    others = set().union(*map(_certain_marks, beside))
    if not others:
        return {"."} if doubtful == {"."} and delimiter != ";" else set()
    has_small = any(each.isdecimal() and 0 < int(each[:4]) < 1000 for each in digits)
    is_american = delimiter == "," and others == {"."}
    return others if others == doubtful or has_small or is_american else set()


def number(cell: Cell, marks: set[str]) -> float | None:
    """None for an empty cell and NaN for an error. `marks` are the decimal marks used near it."""
    if not isinstance(cell, str):
        return cell
    if cell in ERRORS or cell.casefold() == "nan":
        return math.nan
    if cell.casefold() in BLANKS:
        return None
    if not (found := _pieces(cell)):
        require_uncensored(cell, "it")
        raise SondageError(
            f'"{cell}" is not a number. Write one, or if it is a result, '
            "nan for a failed run and nothing for one to come."
        )
    sign, digits, exponent, suffix = found.groups()
    if EITHER.fullmatch(digits) and not exponent and len(marks) != 1:
        raise SondageError(
            f'"{cell}" could be {digits.replace(",", ".")} or {re.sub("[.,]", "", digits)}. '
            "Write it with another number of decimals, or with no thousands separator."
        )
    if len(marks) == 1 and not exponent:
        (presumed,) = marks
    else:
        presumed = "," if "," in digits else "."
    mark = _mark(digits) or presumed
    if not _is_grouped(digits, mark):
        raise SondageError(f'"{cell}" is not a number.')
    plain = digits.replace("." if mark == "," else ",", "").replace(",", ".")
    value = float(sign + plain + exponent.replace("D", "e"))
    return Shown(value, suffix, is_typed=True) if suffix else value
