"""What is measured, and what is believed about it."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sondage import checks
from sondage.checks import shown
from sondage.errors import SondageError

OVERSHOOT = 0.1  # of the possible range: noise can carry an honest reading this far outside it
CAUSES = ("instrument", "conditions")  # of a failure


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

    side: int


def side_of(reading: Any) -> int:
    """−1 for a reading like "<0.05", +1 for one like ">99", and 0 for a plain number."""
    return reading.side if isinstance(reading, Censored) else 0


@dataclass(frozen=True, kw_only=True)
class Result:
    """A measured quantity. A reading well outside `possible` is kept, but not modelled.

    `log` says whether it is modelled on a logarithmic scale. Left out, the evidence decides.
    """

    unit: str = ""
    possible: tuple[float, float] = (-math.inf, math.inf)
    at_least: float = -math.inf  # limits that `ask` and `best` keep to
    at_most: float = math.inf
    noise: str = ""  # or "counts"
    column: str = ""
    log: bool | None = None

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

    @property
    def is_limited(self) -> bool:
        return math.isfinite(self.at_least) or math.isfinite(self.at_most)

    @property
    def admitted(self) -> tuple[float, float]:
        low, high = self.possible
        return low - OVERSHOOT * (high - low), high + OVERSHOOT * (high - low)

    def admits(self, readings: Any) -> Any:
        return (self.admitted[0] <= readings) & (readings <= self.admitted[1])

    def show(self, value: float, uncertainty: float = 0.0) -> str:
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
