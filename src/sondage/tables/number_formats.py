"""What a workbook's number format makes of a cell: a percentage, a unit, a bound, fixed digits."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from sondage.results import sided, split_side
from sondage.tables.cells import Shown

# Quoted text, an escaped letter, room or filling for a letter, a colour or condition, or one sign.
TOKEN = re.compile(r'"[^"]*"|\\.|[_*].|\[[^\]]*\]|General|[eE][-+]|.', re.DOTALL)
PLACEHOLDERS = {"0", "#", "?", "General"}


class Format(NamedTuple):
    is_percentage: bool
    unit: str  # the text after the number
    whole: int  # digits that are always shown, before the point and after it
    decimals: int
    side: int  # of a sign like "<" before the number


def as_shown(value: float, number_format: str) -> float | str:
    if number_format == "General":
        return value
    form = _format(number_format, value < 0)
    shown = _shown(value, form)
    return f"{sided(shown, form.side)} {shown.unit}".strip() if form.side else shown


def _shown(value: float, form: Format) -> Shown:
    if form.is_percentage:
        return Shown(float(f"{100 * value:.15g}"), "%")
    width = form.whole + (form.decimals and form.decimals + 1)
    digits = f"{value:0{width}.{form.decimals}f}"
    return Shown(value, form.unit, digits if float(digits) == value else "")


@lru_cache(maxsize=256)
def _format(text: str, is_negative: bool) -> Format:
    sections: list[list[str]] = [[]]
    for token in TOKEN.findall(text):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    forms = list(map(_section, sections))
    if re.search(r"\[[<>=]", text):  # the value picks the section, and any of them may apply
        unit = " or ".join(dict.fromkeys(f.unit for f in forms if f.unit))
        return forms[0]._replace(unit=unit, side=0)  # such a sign only hides a number that is known
    return forms[1] if is_negative and len(forms) > 1 else forms[0]


def _section(tokens: list[str]) -> Format:
    last = max((i for i, token in enumerate(tokens) if token in PLACEHOLDERS), default=len(tokens))
    number, after = tokens[: last + 1], tokens[last + 1 :]
    unit = _text(after).strip(" )")
    if after[:1] == [","]:  # it shows thousands, and so the unit is not that of the stored value
        unit = unit.strip(", ") and f"thousandths of {unit.strip(', ')}"
    whole, _, decimals = "".join(token for token in number if token in "0.").partition(".")
    before = takewhile(lambda token: token not in PLACEHOLDERS, number)
    side, _ = split_side(f"{_text(before)}0")
    return Format("%" in tokens, unit, len(whole), decimals.count("0"), side)


def _text(tokens: Iterable[str]) -> str:
    shown = filter(_shows, tokens)
    return "".join(token.strip('"') if token[0] == '"' else token[-1] for token in shown)


def _shows(token: str) -> bool:
    return len(token) == 1 or token[0] not in "_*["
