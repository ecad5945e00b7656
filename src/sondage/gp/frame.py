"""A frame says how the scaled problem relates to the user's names and units.

Inputs are codes, from 0 to 1 or the index of a choice. The response has a spread of about 1.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import ndtr

from sondage import checks
from sondage.errors import SondageError
from sondage.gp.bends import Straight
from sondage.gp.links import Link, RootOfCounts
from sondage.lazy import cached_property

CURVED = 4.0  # times steeper at one end than elsewhere: a bend that is worth a name
SCALES = {  # by whether the lowest readings are drawn apart, and the highest
    (False, False): "linear",
    (True, False): "logarithmic",
    (False, True): "saturating",
    (True, True): "sigmoid",
}


@dataclass(frozen=True)
class Axis:
    """An axis is a variable. With `log`, `low` and `width` are of its natural logarithm."""

    name: str
    low: float = 0.0
    width: float = 1.0
    log: bool = False
    levels: tuple[str, ...] = ()
    unit: str = ""

    def values(self, codes: np.ndarray) -> np.ndarray:
        if self.levels:
            return np.array(self.levels)[codes.astype(int)]
        linear = self.low + self.width * codes
        return np.exp(linear) if self.log else linear

    def stretch(self, codes: np.ndarray) -> np.ndarray:
        """The derivative of `values`, or NaN where the variable cannot move."""
        return (self.width or np.nan) * (self.values(codes) if self.log else np.ones_like(codes))


@dataclass(frozen=True)
class Frame:
    axes: tuple[Axis, ...]
    unit: str = ""  # of the result
    link: Link = field(default_factory=Link)
    possible: tuple[float, float] = (-np.inf, np.inf)
    centre: float = 0.0
    spread: float = 1.0
    may_bend: bool = False  # do the readings decide its scale?
    bend: Straight = field(default=Straight(), repr=False, compare=False)  # once they have

    @cached_property
    def choices(self) -> np.ndarray:
        """For each input, its number of levels, or 0 where it is a number."""
        return np.array([len(axis.levels) for axis in self.axes])

    def index(self, variable: str | int) -> int:
        if isinstance(variable, int) and 0 <= variable < len(self.axes):
            return variable
        names = [axis.name for axis in self.axes]
        return names.index(checks.among(variable, names, "The variable"))

    def columns(self, on: Sequence[str | int]) -> tuple[list[int], list[int]]:
        """The numbers and the choices among the named variables, or among all if none is named."""
        if not on:
            return self._all_columns
        return self._split(sorted({self.index(variable) for variable in on}))

    @cached_property
    def _all_columns(self) -> tuple[list[int], list[int]]:
        return self._split(range(len(self.axes)))

    def _split(self, chosen: Sequence[int]) -> tuple[list[int], list[int]]:
        return [i for i in chosen if not self.choices[i]], [i for i in chosen if self.choices[i]]

    def numbers(self, on: Sequence[str | int], part: str) -> list[int]:
        """For a part that has no meaning for a choice."""
        numbers, choices = self.columns(on)
        if not numbers or (on and choices):
            raise SondageError(
                f"{part} needs numbers, but {self.axes[choices[0]].name} is a choice."
            )
        return numbers

    def as_read(self, quantum: float = 0.0, is_flag: bool = False) -> "Frame":
        """For readings that prove to be counts of this quantum, or only ever 0 or 1."""
        link = RootOfCounts(self.link.sign, quantum) if quantum else self.link
        return replace(self, link=link, possible=(0.0, 1.0) if is_flag else self.possible)

    def scaled(self, response: np.ndarray) -> np.ndarray:
        return self.bend.forward((self.link.forward(response) - self.centre) / self.spread)

    def unscaled(self, scaled: np.ndarray) -> np.ndarray:
        return self.link.inverse(self.centre + self.spread * self.bend.inverse(scaled))

    @property
    def is_straight(self) -> bool:
        return self.link.is_straight and type(self.bend) is Straight

    @property
    def scale_name(self) -> str:
        """Linear, logarithmic, saturating, sigmoid or counts."""
        if not self.link.is_straight:
            return "counts" if isinstance(self.link, RootOfCounts) else "logarithmic"
        at_low, at_high = (fold > CURVED for fold in self.bend.folds[:: self.link.sign])
        return SCALES[bool(at_low), bool(at_high)]

    @property
    def limits(self) -> tuple[float, float]:
        """What the response can be, in the user's units."""
        return max(self.possible[0], self.link.least), self.possible[1]

    def band(self, above: float, below: float) -> np.ndarray:
        """The lower and the upper limit on the scaled problem."""
        low, high = self.limits
        above = -np.inf if above < low else np.inf if above >= high else above
        below = np.inf if below > high else -np.inf if below <= low else below
        return np.sort([self.scaled(np.array(end)) for end in (above, below)], axis=0)

    def chance_between(
        self, mean: np.ndarray, sd: np.ndarray, above: float, below: float
    ) -> np.ndarray:
        """That a scaled normal response lies between two values in the user's units."""
        low, high = ((end - mean) / sd for end in self.band(above, below))
        side = np.where(low > 0, -1, 1)  # from the nearer tail, so small chances keep their digits
        return np.abs(ndtr(side * high) - ndtr(side * low))

    def slope(self, scaled: np.ndarray) -> np.ndarray:
        """How many of the result's units one scaled unit is worth here."""
        straight = self.bend.inverse(scaled)
        linked = self.centre + self.spread * straight
        return self.spread * self.link.slope(linked) / self.bend.slope(straight)

    def scatter(self, scaled: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """The standard deviation of a reading in the user's units, from its scaled variance."""
        linked_sd = self.spread * np.sqrt(noise) / self.bend.slope(self.bend.inverse(scaled))
        return self.link.scatter(self.unscaled(scaled), linked_sd)


class Columns(Mapping[Any, np.ndarray]):
    """A user's function is given this: each variable's values, by name or by position."""

    def __init__(self, frame: Frame, x: np.ndarray, rows: np.ndarray | slice = slice(None)) -> None:
        self._frame, self._x, self._rows = frame, x, rows
        self._known: dict[int, np.ndarray] = {}

    def __getitem__(self, variable: Any) -> np.ndarray:
        if (i := self._frame.index(variable)) not in self._known:
            self._known[i] = self._frame.axes[i].values(self._x[:, i])[self._rows]
            self._known[i].flags.writeable = False  # it is handed out again
        return self._known[i]

    def __contains__(self, name: object) -> bool:
        return any(axis.name == name for axis in self._frame.axes)

    def __iter__(self) -> Iterator[str]:
        return (axis.name for axis in self._frame.axes)

    def __len__(self) -> int:
        return len(self._frame.axes)
