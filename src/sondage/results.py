"""What is measured, and what is believed about it."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from sondage import checks
from sondage.analysis.fit import Fit
from sondage.checks import shown
from sondage.decide.goals import Region
from sondage.errors import SondageError

OVERSHOOT = 0.1  # of the possible range: noise can carry an honest reading this far outside it
CAUSES = ("instrument", "conditions")  # of a failure


def noise_names(results: Iterable[str]) -> list[str]:
    """The names under which these results' noise can be stated."""
    return [f"{name}{suffix}" for name in results for suffix in ("_sd", "_var")]


@dataclass(frozen=True, kw_only=True)
class Result:
    """A measured quantity. A reading well outside `possible` is kept, but not modelled."""

    unit: str = ""
    possible: tuple[float, float] = (-math.inf, math.inf)
    at_least: float = -math.inf  # limits that `ask` and `best` keep to
    at_most: float = math.inf
    noise: str = ""  # or "counts"
    column: str = ""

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


@dataclass(frozen=True)
class Best(Estimate):
    """The settings expected to do best. `observed` is the best raw reading, wherever it was."""

    at: dict[str, Any]
    observed: float
    others: dict[str, Estimate]  # the limited results there


@dataclass(frozen=True)
class FoundRegion:
    """Its `area` as a share of all that is allowed, with a standard deviation and 95 % interval."""

    area: float
    sd: float
    low: float
    high: float
    _: KW_ONLY
    _fit: Fit = field(repr=False, compare=False)
    _band: Region = field(repr=False)

    def probability(self, settings: Any) -> np.ndarray:
        """That one mapping of settings, or each row of a table, lies in the region."""
        return self._fit.probability(settings, below=self._band.below, above=self._band.above)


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
