"""A variable is a number in a range, one of some listed numbers, or a choice.

A value is a float in the user's units, or the index of a choice. Its code is
0 to 1 across the range, or again the index.
"""

import math
from dataclasses import KW_ONLY, dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np

from sondage import checks
from sondage.errors import SondageError
from sondage.lazy import cached_property

DIGITS = 4  # a variable with no step is rounded to between 10⁴ and 10⁵ parts of its range
STRAY = 0.5  # a told setting further outside its range than this share of it is a likely typo
SLIP = 2.0  # so is one beyond a logarithmic range by more than this factor
SINGLE = float(np.finfo(np.float32).eps)  # of a value: what single precision may change it by


@dataclass(frozen=True)
class Real:
    """A number from `low` to `high`; `step` counts from `low`, and `log` suits wide ranges."""

    low: float
    high: float
    _: KW_ONLY
    step: float | None = None
    log: bool = False
    unit: str = ""
    column: str = ""

    def __post_init__(self) -> None:
        for bound in ("low", "high"):
            object.__setattr__(self, bound, self._number(getattr(self, bound), bound))
        checks.text(self.unit, "unit")
        checks.text(self.column, "column")
        if self.low > self.high:
            raise SondageError(f"low ({self.low:g}) is above high ({self.high:g}).")
        if not isinstance(self.log, bool):
            raise SondageError(f"log must be true or false, not {self.log!r}.")
        if self.log and self.low <= 0:
            raise SondageError(f"A log range must lie above 0, but low is {self.low:g}.")
        if self.step is not None:
            object.__setattr__(self, "step", self._number(self.step, "step"))
            if checks.positive(self.step, "step") > (self.high - self.low) * (1 + 1e-9) > 0:
                raise SondageError(f"step ({self.step:g}) is wider than the range.")

    def _number(self, value: object, what: str) -> float:
        # A float32 step of 0.1 is meant as 0.1, not as 0.10000000149.
        return checks.finite(float(str(value)) if isinstance(value, np.float32) else value, what)

    @cached_property
    def count(self) -> float:
        """How many values it can take."""
        if self.low == self.high:
            return 1
        return math.floor((self.high - self.low) / self.step + 1e-9) + 1 if self.step else math.inf

    def encode(self, values: np.ndarray) -> np.ndarray:
        if self.low == self.high:
            return np.zeros_like(values)
        if self.log:
            return np.log(values / self.low) / math.log(self.high / self.low)
        return (values - self.low) / (self.high - self.low)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """The nearest values that can be set."""
        return self.rounded(self.unrounded(codes))

    def unrounded(self, codes: np.ndarray) -> np.ndarray:
        codes = np.minimum(np.maximum(codes, 0), 1)
        if self.log:
            values = self.low * (self.high / self.low) ** codes
        else:
            values = self.low + (self.high - self.low) * codes
        return np.where(codes == 1, self.high, values)

    def rounded(self, values: np.ndarray) -> np.ndarray:
        if self.low == self.high:
            return np.full_like(values, self.low)
        if self.step:
            steps = np.clip(np.rint((values - self.low) / self.step), 0, self.count - 1)
            nearest = _to_decimals(self.low + self.step * steps, self._decimals)
        else:
            span = values * math.log(self.high / self.low) if self.log else self.high - self.low
            nearest = _to_decimals(values, DIGITS - np.floor(np.log10(span)))
            nearest = np.where((values == self.low) | (values == self.high), values, nearest)
        return np.minimum(np.maximum(nearest, self.low), self.high)

    @cached_property
    def _decimals(self) -> int:
        return max(-int(Decimal(repr(v)).as_tuple().exponent) for v in (self.low, self.step))

    def spread(self, uniform: np.ndarray) -> np.ndarray:
        """Values spread evenly, from draws on [0, 1): the end steps get a full share."""
        if self.step and not self.log:
            return self.rounded(self.low + self.step * np.floor(uniform * self.count))
        return self.decode(uniform)

    def all_values(self) -> np.ndarray:
        return self.rounded(self.low + (self.step or 0.0) * np.arange(self.count, dtype=float))

    def holds(self, values: np.ndarray) -> np.ndarray:
        return (values >= self.low) & (values <= self.high)

    def value(self, setting: object, name: str) -> float:
        number = checks.finite(checks.parsed(setting, name), name)
        if self.log:
            checks.positive(number, name)
        return number

    def setting(self, value: float) -> float | str:
        return value

    def is_far(self, values: np.ndarray) -> np.ndarray:
        """Which values lie well outside the range. If it is a single value, any other does."""
        if self.low == self.high:
            return np.abs(values - self.low) > SINGLE * abs(self.low)
        return np.abs(self.encode(values) - 0.5) > 0.5 + STRAY

    def refuse_typo(self, value: float, name: str) -> None:
        if self.low == self.high:
            return  # with no width, nothing says how far is too far
        far = bool(self.is_far(np.array(value)))
        # Half of a logarithmic range may be many decades, and a slipped point is only one.
        far = far or (self.log and not self.low / SLIP <= value <= self.high * SLIP)
        if far:
            raise SondageError(
                f"{name} = {value:g} is far outside its range, {self.low:g} to {self.high:g}, "
                "and looks like a typo. If it is right, widen the range."
            )


@dataclass(frozen=True)
class Integer(Real):
    """A whole number from `low` to `high`."""

    _: KW_ONLY
    step: int = 1

    def _number(self, value: object, what: str) -> float:
        return checks.whole(value, what)

    def holds(self, values: np.ndarray) -> np.ndarray:
        return super().holds(values) & (values == np.rint(values))

    def setting(self, value: float) -> float | str:
        return int(value) if value.is_integer() else value


@dataclass(frozen=True)
class Levels:
    """A number that takes only the listed values. Near values are expected to behave alike."""

    levels: tuple[float, ...]
    _: KW_ONLY
    log: bool = False
    unit: str = ""
    column: str = ""
    range: Real = field(init=False, repr=False)

    def __post_init__(self) -> None:
        levels = sorted(checks.finite(v, "A level") for v in checks.listed(self.levels, "levels"))
        object.__setattr__(self, "levels", _distinct(levels))
        span = Real(levels[0], levels[-1], log=self.log, unit=self.unit, column=self.column)
        object.__setattr__(self, "range", span)

    @property
    def low(self) -> float:
        return self.levels[0]

    @property
    def high(self) -> float:
        return self.levels[-1]

    @property
    def count(self) -> float:
        return len(self.levels)

    def encode(self, values: np.ndarray) -> np.ndarray:
        return self.range.encode(values)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        marks = self.encode(self.all_values())
        return self.all_values()[np.searchsorted((marks[1:] + marks[:-1]) / 2, codes)]

    def rounded(self, values: np.ndarray) -> np.ndarray:
        return self.decode(self.encode(values))

    def spread(self, uniform: np.ndarray) -> np.ndarray:
        return self.all_values()[(uniform * self.count).astype(int)]

    def all_values(self) -> np.ndarray:
        return np.array(self.levels)

    def holds(self, values: np.ndarray) -> np.ndarray:
        return np.isin(values, self.levels)

    def value(self, setting: object, name: str) -> float:
        return self.range.value(setting, name)

    def setting(self, value: float) -> float | str:
        return int(value) if value.is_integer() and abs(value) < 2**53 else value

    def is_far(self, values: np.ndarray) -> np.ndarray:
        return self.range.is_far(values)

    def refuse_typo(self, value: float, name: str) -> None:
        self.range.refuse_typo(value, name)


@dataclass(frozen=True)
class Choice:
    """One of several named options, in no order."""

    choices: tuple[str, ...]
    _: KW_ONLY
    column: str = ""

    def __post_init__(self) -> None:
        checks.text(self.column, "column")
        choices = checks.listed(self.choices, "choices")
        if not all(isinstance(choice, str) and choice.strip() for choice in choices):
            raise SondageError(f"Choices must be words, not {list(choices)}. Numbers are Levels.")
        object.__setattr__(self, "choices", _distinct([choice.strip() for choice in choices]))

    @property
    def count(self) -> float:
        return len(self.choices)

    def encode(self, values: np.ndarray) -> np.ndarray:
        return values

    decode = encode

    def spread(self, uniform: np.ndarray) -> np.ndarray:
        return np.floor(uniform * self.count)

    def all_values(self) -> np.ndarray:
        return np.arange(self.count, dtype=float)

    def holds(self, values: np.ndarray) -> np.ndarray:
        return np.isin(values, self.all_values())

    def value(self, setting: object, name: str) -> float:
        word = str(setting).strip()
        if word not in self.choices:
            alike = [level for level in self.choices if checks.plain(level) == checks.plain(word)]
            word = alike[0] if len(alike) == 1 else checks.among(word, self.choices, name)
        return float(self.choices.index(word))

    def setting(self, value: float) -> float | str:
        return self.choices[int(value)]


Variable = Real | Levels | Choice


@dataclass(frozen=True)
class Context:
    """A variable that is known for each run but not chosen, such as the humidity or the batch."""

    variable: Any


def variable(given: Any) -> Variable:
    """Expand the short spellings: a tuple of two numbers, or a list of words."""
    if isinstance(given, Variable):
        return given
    values = checks.listed(given, "A variable")
    if any(isinstance(value, str) for value in values) or not values:
        return Choice(values)
    if isinstance(given, tuple) and len(given) == 2:
        return Real(*given)
    low, high = values[0], values[-1]
    raise SondageError(
        f"{list(values)} could be a range or levels. Write sd.Real({low}, {high}) or "
        f"sd.Levels({list(values)}); in campaign.toml, {{ low = {low}, high = {high} }} or "
        f"{{ levels = {list(values)} }}."
    )


def _distinct(levels: list[Any]) -> tuple[Any, ...]:
    if not levels or len(set(levels)) < len(levels):
        raise SondageError(f"List at least one level, and each only once, not {levels}.")
    return tuple(levels)


def _to_decimals(values: np.ndarray, decimals: np.ndarray | int) -> np.ndarray:
    # Dividing by an exact power of ten gives the float that prints as the short decimal.
    up, down = 10.0 ** np.maximum(decimals, 0), 10.0 ** np.maximum(-decimals, 0)
    return np.rint(values * up / down) * down / up + 0.0
