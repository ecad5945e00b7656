"""Units as people write them. Pint is slow to load, so it is asked only when spellings differ."""

import math
import re
import unicodedata
from functools import cache, lru_cache
from typing import Any, NamedTuple

from sondage.errors import SondageError
from sondage.results import side_of, sided

LONGEST = 40  # characters
WITH_UNIT = re.compile(r"(.+?)[\s_]*(?:\((.*)\)|\[(.*)\]|(?:\s/|/\s|/(?=[%°]))\s*(.+)|(%))")
SYNONYMS = {
    **dict.fromkeys(["c", "°c", "oc", "degc", "celsius"], "degC"),
    **dict.fromkeys(["eq", "equiv", "equivs", "equivalents"], "eq"),
    **dict.fromkeys(["%", "percent"], "%"),
    **dict.fromkeys(["min", "mins"], "min"),  # "Min" is no mega-inch
}
# Pint lacks these, or takes them for others: mol% for a hundredth of a mole, pH for picohenries.
OF_THE_LABORATORY = re.compile(
    r"(mol|wt|w/w|v/v|w/v|vol|at|area|peakarea|ee)%|%(mol|wt|w/w|v/v|w/v|vol|at|area|ee)"
    r"|eq|m?au|arb(units?)?|ph|od\d*|rfu|adu|px|pixels?|cts|sccm|slm|barg|psig|[$€£¥]|eur|usd|gbp",
    re.IGNORECASE,
)
# Only names, products, quotients and small powers: Pint would work out any arithmetic.
_TERM = r"[(]?(?:[^\W\d]+|%|°[CFK]?)[)]?(?:\^-?\d)?[)]?"
FORMULA = re.compile(rf"(?:1/)?{_TERM}(?:[/ *]{_TERM})*")


class Scale(NamedTuple):
    """What 0 and 1 of a unit are in base units. Those keep radians, so rpm is not 0.1 Hz."""

    base: Any
    zero: float
    one: float


class Heading(NamedTuple):
    name: str
    unit: str


class UnrelatedUnits(SondageError):  # noqa: N818
    """Nothing is known that links two units, so only their user can say that they are the same."""


@lru_cache(maxsize=4096)
def without_unit(heading: str) -> Heading:
    """From "Temp /°C" or "Temp (°C)", both parts. The second may prove to be no unit."""
    found = WITH_UNIT.fullmatch(" ".join(heading.split())) if len(heading) < 200 else None
    if not found:
        return Heading(heading, "")
    name, *spellings = found.groups(default="")
    return Heading(name, "".join(spellings))


def with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def squared(unit: str) -> str:
    if not unit:
        return ""
    return f"({unit})²" if re.search(r"[/ *^·]", unit) else f"{unit}²"


def scaled(value: Any, factor: float) -> Any:
    """With no more digits than a float can vouch for, so that 0.1 min is 6 s."""
    if factor == 1 or not isinstance(value, int | float):
        return value
    return sided(float(f"{value * factor:.15g}"), side_of(value))


@lru_cache(maxsize=256)
def is_unit(text: str) -> bool:
    """As "predicted" is not. What an amount is per can be anything, as in µg/well."""
    forms = text, text.lower(), text.partition("/")[0]
    if any(_bare(form) in SYNONYMS.values() or _is_of_laboratory(form) for form in forms):
        return True
    return any(_parsed(form) is not None for form in forms)


@lru_cache(maxsize=256)
def factor(stated: str, wanted: str) -> float:
    """What turns a number in the `stated` unit into one in the `wanted`."""
    if _bare(stated) == _bare(wanted):
        return 1.0
    first, second = (_parsed(unit) or _parsed(unit.lower()) for unit in (stated, wanted))
    differ_in_case = _bare(stated).casefold() == _bare(wanted).casefold()
    if first is None or second is None or first.base != second.base:
        if differ_in_case:
            return 1.0  # as in "TIME (H)", which is not in henries
        raise UnrelatedUnits(f"{stated} cannot be converted into {wanted}")
    if first.zero != second.zero:
        raise SondageError(
            f"{stated} and {wanted} have different zeros, so a level and a difference would "
            "convert differently"
        )
    ratio = first.one / second.one
    if math.isclose(ratio, 1):
        return 1.0
    if differ_in_case:
        raise SondageError(f"{stated} is {ratio:g} {wanted}, unless it is a slip for {wanted}")
    return ratio


def conflict(first: str, second: str) -> bool:
    """Whether they are different units of one kind of quantity."""
    try:
        return factor(first, second) != 1
    except SondageError as error:
        return not isinstance(error, UnrelatedUnits)


def _tidy(unit: str) -> str:
    signs = unit.replace("º", "°").replace("˚", "°").replace("−", "-").replace("⁻", "-")
    return unicodedata.normalize("NFKC", signs).replace("μ", "u").strip()


def _bare(unit: str) -> str:
    bare = re.sub(r"[\s.^]", "", _tidy(unit))
    return SYNONYMS.get(bare.casefold(), bare)


def _is_of_laboratory(unit: str) -> bool:
    return bool(OF_THE_LABORATORY.fullmatch(_bare(unit).replace("-", "")))


@lru_cache(maxsize=256)
def _parsed(unit: str) -> Scale | None:
    if len(unit) > LONGEST or _is_of_laboratory(unit):
        return None
    spelt = _bare(unit) if _bare(unit) in SYNONYMS.values() else _tidy(unit).rstrip(".")
    spelt = re.sub(r"\s*([/*])\s*", r"\1", re.sub(r"[·.]", "*", spelt))
    spelt = re.sub(r"(?<=[^\W\d]|[)%])(-?\d)", r"^\1", spelt)  # as in mL min-1
    if not FORMULA.fullmatch(spelt):
        return None
    try:
        zero, one = (_registry().Quantity(number, spelt).to_base_units() for number in (0.0, 1.0))
    except Exception:  # Pint has no one error for text that it cannot parse
        return None
    return Scale(one.units, zero.magnitude, one.magnitude)


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
