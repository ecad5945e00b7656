"""Numbers as people type them: decimal commas, thousands, percent signs and units."""

import math
import re
from collections.abc import Iterable
from typing import Any

from sondage.errors import SondageError
from sondage.tables.cells import Cell, Percent

ERRORS = {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#WERT!", "#NV"}
BLANKS = {"na", "n/a", "n.a.", "null", "none", "-", "--", "–", "—"}
NUMBER = re.compile(r"([-+]?) ?(\d[\d.,]*|[.,]\d+)((?:[eED][-+]?\d+)?) ?(\D.*)?")
PLAIN = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?")  # as a program writes it
GROUPING = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")
EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # 1,234 is about one, or about a thousand
TIDY = dict[int, Any](
    str.maketrans({"−": "-", "–": "-", "\xa0": " ", "\u202f": " ", "\u2009": " "})
)
TIDY |= {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # full-width digits and signs
SAME_UNITS = {
    "degc": "c",
    "celsius": "c",
    "mins": "min",
    "sec": "s",
    "hr": "h",
    "mol/l": "m",
    "percent": "%",
    "equiv": "eq",
}


def same_unit(first: str, second: str) -> bool:
    bare = (re.sub(r"[\s°º.]", "", unit.casefold().replace("μ", "u")) for unit in (first, second))
    return len({SAME_UNITS.get(unit, unit) for unit in bare}) == 1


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
    if cell in ERRORS or PLAIN.fullmatch(cell):
        return True
    found = _pieces(cell)
    return bool(found and found[4] in (None, "%") and _is_grouped(found[2], _mark(found[2]) or "."))


def _is_grouped(digits: str, mark: str) -> bool:
    whole, _, fraction = digits.partition(mark)
    return bool(
        re.fullmatch(r"\d*|\d{1,3}([.,]\d{2,3})*[.,]\d{3}", whole)
        and re.fullmatch(r"\d*", fraction)
    )


def decimal_marks(cells: Iterable[Cell]) -> set[str]:
    found = (_pieces(cell) for cell in set(cells) if isinstance(cell, str) and is_number(cell))
    return {mark for pieces in found if pieces and (mark := _mark(pieces[2]))}


def number(cell: Cell, marks: set[str], unit: str = "") -> float | None:
    """None for an empty cell and NaN for an error. `marks` are the decimal marks used near it."""
    if not isinstance(cell, str):
        return cell
    if cell in ERRORS or cell.casefold() == "nan":
        return math.nan
    if cell.casefold() in BLANKS:
        return None
    if not (found := _pieces(cell)):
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
    mark = _mark(digits) or (
        min(marks) if len(marks) == 1 and not exponent else "," if "," in digits else "."
    )
    if not _is_grouped(digits, mark) or not (suffix in (None, "%") or same_unit(suffix, unit)):
        raise SondageError(
            f'"{cell}" is not a number' + (f" in {unit}." if unit and suffix else ".")
        )
    plain = digits.replace("." if mark == "," else ",", "").replace(",", ".")
    return (Percent if suffix == "%" else float)(sign + plain + exponent.replace("D", "e"))
