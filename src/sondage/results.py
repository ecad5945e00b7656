"""What is measured, and what is believed about it."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sondage import checks
from sondage.checks import shown
from sondage.errors import SondageError

OVERSHOOT = 0.1  # of the possible range: noise can carry an honest reading this far outside it
CAUSES = ("instrument", "conditions")  # of a failure
# A sign counts only before a number. The last of each kind is the full-width form.
SIGN = re.compile(r"\s*'?(?:(?P<below><=?|=<|[≤≦⩽＜])|>=?|=>|[≥≧⩾＞])\s*(?=[-+−–]? ?[.,]?\d)")
_UNDER = r"(<=?|≤|below|under) ?(the )?"
UNDETECTED = re.compile(
    r"n[./]? ?d\.?|(not|none?|un)[- ]?detect(ed|able)?|b\.?d\.?l\.?|bl?ld|blod"
    rf"|{_UNDER}(l?l\.?o\.?d\.?|m?d\.?l\.?|detection( limit)?|limit of detection)"
)
UNQUANTIFIED = re.compile(
    rf"n\.?q\.?|b(lq|ql|loq)|({_UNDER}|(>=?|≥|above) ?)([lu]?l\.?o\.?q\.?|ql)"
)


def noise_names(results: Iterable[str]) -> list[str]:
    """The names under which these results' noise can be stated."""
    return [f"{name}{suffix}" for name in results for suffix in ("_sd", "_var")]


def written(value: Any) -> str:
    """A setting or a reading, with all the digits that someone gave it."""
    if value in (None, ""):
        return "nothing"
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def amount(value: Any, unit: str) -> str:
    return f"{written(value)} {unit}".strip()


def listed(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {written(value)}" for name, value in values.items())


class Censored(float):
    """A reading that is only known to lie below (`side` −1) or above (+1) this number."""

    __slots__ = ("side",)
    side: int

    def __new__(cls, bound: float, side: int) -> Self:
        reading = super().__new__(cls, bound)
        reading.side = side
        return reading

    def __reduce__(self) -> tuple[Any, ...]:
        return Censored, (float(self), self.side)

    def __eq__(self, other: Any) -> bool:
        return side_of(other) == self.side and float(other) == float(self)

    def __ne__(self, other: object) -> bool:  # or float's own would answer
        return not self == other

    def __hash__(self) -> int:
        return hash((float(self), self.side))

    def __format__(self, form: str) -> str:
        """The one spelling that is written. With no `form`, the bound keeps every digit."""
        bound = format(float(self), form) if form else repr(float(self)).removesuffix(".0")
        return f"{'<' if self.side < 0 else '>'}{bound}"

    def __repr__(self) -> str:
        return format(self)


def side_of(reading: Any) -> int:
    """−1 for a reading like "<0.05", +1 for one like ">99", and 0 for a plain number."""
    return reading.side if isinstance(reading, Censored) else 0


def sided(number: float, side: int) -> float:
    """A censored reading, or with a `side` of 0 the plain number."""
    return Censored(number, side) if side else number


def spelt(value: Any) -> Any:
    """A censored reading as text, since JSON and tables would keep only its number."""
    return str(value) if isinstance(value, Censored) else value


def only_finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: only_finite(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return list(map(only_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def split_side(text: str) -> tuple[int, str]:
    """From "< 0.05 %", the side −1 and "0.05 %". Text with no sign has the side 0."""
    if not (found := SIGN.match(text)):
        return 0, text
    return -1 if found["below"] else 1, text[found.end() :]


def names_a_limit(value: Any) -> bool:
    """As "n.d." and "<LOQ" do, which have no number."""
    if not isinstance(value, str) or value[-1:].isdigit():  # quick, for a long column of numbers
        return False
    words = checks.plain(value)
    return bool(UNDETECTED.fullmatch(words) or UNQUANTIFIED.fullmatch(words))


def is_censored(value: Any) -> bool:
    """Whether it is such a reading, or any spelling of one."""
    if isinstance(value, str):
        return bool(SIGN.match(value)) or names_a_limit(value)
    return isinstance(value, Censored)


def require_uncensored(value: Any, what: str) -> None:
    if is_censored(value):
        raise SondageError(f'{what} needs a plain number. Only a result can be like "{value}".')


@dataclass(frozen=True, kw_only=True)
class Result:
    """A measured quantity. A reading well outside `possible` is kept, but not modelled.

    `log` says whether it is modelled on a logarithmic scale. Left out, the evidence decides.
    "n.d." and "<LOD" stand for a reading below the `detection_limit`.
    """

    unit: str = ""
    possible: tuple[float, float] = (-math.inf, math.inf)
    at_least: float = -math.inf  # limits that `ask` and `best` keep to
    at_most: float = math.inf
    noise: str = ""  # or "counts"
    column: str = ""
    log: bool | None = None
    detection_limit: float | None = None

    def __post_init__(self) -> None:
        checks.text(self.unit, "unit")
        checks.text(self.column, "column")
        for name, none in (("at_least", -math.inf), ("at_most", math.inf)):
            given = getattr(self, name)
            object.__setattr__(
                self, name, none if given in (None, none) else checks.finite(given, name)
            )
        if self.at_least >= self.at_most:
            raise SondageError(
                f"at_least ({self.at_least:g}) must be below at_most ({self.at_most:g})."
            )
        if not isinstance(self.log, bool | None):
            raise SondageError(f"log must be true or false, not {self.log!r}.")
        if self.noise != "":
            checks.among(self.noise, ["counts"], "A result's noise")
        ends = tuple(checks.parsed(v, "possible") for v in checks.listed(self.possible, "possible"))
        if len(ends) != 2 or not ends[0] < ends[1]:
            raise SondageError(f"possible must be a low and a higher value, not {self.possible}.")
        object.__setattr__(self, "possible", ends)
        if self.detection_limit is not None:
            limit = checks.finite(self.detection_limit, "detection_limit")
            if not ends[0] < limit < ends[1]:
                raise SondageError(
                    f"detection_limit ({limit:g}) must lie inside what is possible, "
                    f"{ends[0]:g} to {ends[1]:g}."
                )
            if self.log or self.noise == "counts":
                checks.positive(limit, "detection_limit")
            object.__setattr__(self, "detection_limit", limit)

    def reading(self, given: Any, name: str) -> float:
        """From a number or its text, which may have a sign like "<" and this result's unit."""
        if isinstance(given, Censored):
            return given
        if not isinstance(given, str):
            return checks.parsed(given, name)
        if names_a_limit(given):
            return self._undetected(given, name)
        side, number = split_side(given)
        return sided(checks.parsed(number.removesuffix(self.unit), name), side)

    def _undetected(self, words: str, name: str) -> Censored:
        if UNQUANTIFIED.fullmatch(checks.plain(words)):
            raise SondageError(
                f'{name} is "{words}", but a limit of quantification is not the detection limit. '
                'Write its number, as in "<0.05" or ">99".'
            )
        if self.detection_limit is None:
            raise SondageError(
                f'{name} is "{words}", but has no detection_limit. '
                'Give the result one, or write a bound like "<0.05", or nan for a failed run.'
            )
        return Censored(self.detection_limit, -1)

    @property
    def is_limited(self) -> bool:
        return math.isfinite(self.at_least) or math.isfinite(self.at_most)

    @property
    def admitted(self) -> tuple[float, float]:
        low, high = self.possible
        return low - OVERSHOOT * (high - low), high + OVERSHOOT * (high - low)

    def admits(self, readings: Any, sides: Any = None) -> Any:
        """One reading, or an array and its `sides`. "<150" is true of any yield, and so passes."""
        sides = side_of(readings) if sides is None else sides
        low, high = self.admitted
        return ((low <= readings) | (sides > 0)) & ((readings <= high) | (sides < 0))

    def keeps(self, readings: Any, sides: Any) -> Any:
        """Whether each of an array is within the limits. A bound must be so all the way."""
        lowest, highest = (np.where(sides == s, s * math.inf, readings) for s in (-1, 1))
        return (self.at_least <= lowest) & (highest <= self.at_most)

    def show(self, value: float, uncertainty: float = 0.0) -> str:
        if side_of(value):
            return amount(value, self.unit)
        return f"{shown(value, uncertainty)} {self.unit}".strip()


def limits_in_words(results: Mapping[str, Result]) -> str:
    return ", ".join(
        f"{name} {words} {end:g}"
        for name, result in results.items()
        for words, end in (("at least", result.at_least), ("at most", result.at_most))
        if math.isfinite(end)
    )


@dataclass(frozen=True)
class Estimate:
    """The true response at one setting: its mean, standard deviation and 95 % interval."""

    mean: float
    sd: float
    low: float
    high: float

    def show(self, result: Result) -> str:
        if math.isinf(self.sd):
            return f"{result.show(self.mean)} (no two readings differ, so nothing says how sure)"
        low, high = shown(self.low, self.sd), shown(self.high, self.sd)
        return f"{result.show(self.mean, self.sd)} (95 %: {low} to {high})"


class Run(Mapping[str, Any]):
    """A suggestion: a mapping of "run" (its id) and the variables.

    `why` says how it was chosen. `expected` is None until two readings differ.
    """

    def __init__(
        self, run: int, settings: Mapping[str, Any], why: str, expected: Estimate | None
    ) -> None:
        self._values = {"run": run, **settings}
        self.why, self.expected = why, expected
        self.worker = 0  # which of a loop's instruments is to make it

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"Run({self._values})"
