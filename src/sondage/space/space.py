"""A space is the variables together, and converts between settings, points and codes.

Settings are what people read: a mapping of names to numbers and words. Points are rows of values,
one column for each variable. Codes are the points as a model sees them, and shares are the points
as a search does: from 0 to 1 across each range. The two differ only where a variable has a span.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from sondage.errors import SondageError
from sondage.space.variables import Choice, Real, Variable

Settings = dict[str, Any]

ROUNDING, MOST_TIDIED = 1e-6, 1e-3  # what a float32 may miss by: of the value, and of the range
NEAR_PIN = 0.1  # of a range: a context this close to another counts as the same
GRID_EXCESS = 100  # a grid may have at most this many times the points asked for


class Space:
    """`pinned` holds some variables at a value, as a context does. Their codes stay as they are.

    `spans` are the wider ranges that some variables are encoded by, as runs lie far outside them.
    """

    def __init__(
        self,
        variables: Mapping[str, Variable],
        pinned: Mapping[str, float] | None = None,
        spans: Mapping[str, Real] | None = None,
    ) -> None:
        self.variables, self.spans = dict(variables), dict(spans or {})
        self.encoded: dict[str, Variable] = {**self.variables, **self.spans}
        # A single value has no width to take a share of, so its span tells the runs apart.
        self._measures = {k: self.encoded[k] if v.count == 1 else v for k, v in variables.items()}
        self.pins = np.array([(pinned or {}).get(name, np.nan) for name in variables])
        self.is_pinned = ~np.isnan(self.pins)
        self._any_pinned = bool(pinned)
        self.counts = np.where(self.is_pinned, 1, [float(v.count) for v in variables.values()])
        self.is_choice = np.array([isinstance(v, Choice) for v in variables.values()])
        self.size = math.prod(self.counts.tolist())

    def pin(self, points: np.ndarray) -> np.ndarray:
        return np.where(self.is_pinned, self.pins, points) if self._any_pinned else points

    def near_pins(self, points: np.ndarray) -> np.ndarray:
        """Which points have the pinned choices, and about the pinned numbers."""
        gaps = np.abs(self.shares(points) - self.shares(self.pin(points)))
        return np.asarray((gaps <= NEAR_PIN).all(axis=1))

    def __len__(self) -> int:
        return len(self.variables)

    def encode(self, points: np.ndarray) -> np.ndarray:
        return _each(self.encoded, points, lambda variable, values: variable.encode(values))

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """The nearest points that can be set."""
        shares = codes.astype(float)
        for i, (name, variable) in enumerate(self.variables.items()):
            if span := self.spans.get(name):
                shares[:, i] = variable.encode(span.unrounded(codes[:, i]))
        return self.at(shares)

    def shares(self, points: np.ndarray) -> np.ndarray:
        return _each(self._measures, points, lambda variable, values: variable.encode(values))

    def at(self, shares: np.ndarray) -> np.ndarray:
        """The nearest points that can be set."""
        points = _each(self.variables, shares, lambda variable, column: variable.decode(column))
        return self.pin(points)

    def spread(self, uniform: np.ndarray) -> np.ndarray:
        points = _each(self.variables, uniform, lambda variable, column: variable.spread(column))
        return self.pin(points)

    def holds(self, points: np.ndarray) -> np.ndarray:
        inside = _each(self.variables, points, lambda variable, values: variable.holds(values))
        return np.asarray(np.where(self.is_pinned, points == self.pins, inside).all(axis=1))

    def tidied(self, points: np.ndarray) -> np.ndarray:
        """Values that miss a step or a bound only by a float32's rounding are put on it."""
        shares = self.shares(points)
        nearest = self.at(shares)
        largest = np.abs(nearest).max(axis=0, initial=0)
        close = np.isclose(points, nearest, rtol=ROUNDING, atol=1e-12 * largest)
        close &= np.abs(self.shares(nearest) - shares) < MOST_TIDIED
        stepped_or_outside = np.isfinite(self.counts) | (np.abs(shares - 0.5) > 0.5)
        return np.where(close & stepped_or_outside, nearest, points)

    def all_points(self) -> np.ndarray:
        return self._crossed(lambda variable: variable.all_values())

    def grid(self, count: int) -> np.ndarray:
        """About `count` points that can be set, with every level of each choice."""
        free = max(int((~self.is_choice & (self.counts > 1)).sum()), 1)
        side = max(round((count / self.counts[self.is_choice].prod()) ** (1 / free)) + 1, 2)
        sides = np.where(self.is_choice, self.counts, np.minimum(side, self.counts))
        if math.prod(sides) > GRID_EXCESS * count:
            raise SondageError("There are too many variables for a grid. Give the points instead.")
        even = np.linspace(0, 1, side)
        return self._crossed(
            lambda v: v.all_values() if isinstance(v, Choice) else np.unique(v.decode(even))
        )

    def _crossed(self, values: Callable[[Variable], np.ndarray]) -> np.ndarray:
        pairs = zip(self.variables.values(), self.pins, strict=True)
        axes = [values(variable) if np.isnan(pin) else [pin] for variable, pin in pairs]
        points = np.empty((1, 0))
        for axis in axes:
            points = np.column_stack([points.repeat(len(axis), axis=0), np.tile(axis, len(points))])
        return points

    def columns(self, points: np.ndarray) -> dict[str, list[Any]]:
        pairs = zip(self.variables.items(), points.T.tolist(), strict=True)
        return {name: list(map(variable.setting, values)) for (name, variable), values in pairs}

    def settings(self, point: np.ndarray) -> Settings:
        pairs = zip(self.variables.items(), point.tolist(), strict=True)
        return {name: variable.setting(value) for (name, variable), value in pairs}

    def point(self, settings: Mapping[str, Any]) -> np.ndarray:
        return self.points({name: [setting] for name, setting in settings.items()})[0]

    def points(self, columns: Mapping[str, Sequence[Any]]) -> np.ndarray:
        """Points from a column for each variable. Other columns are passed over."""
        self.require(columns)
        if len({len(columns[name]) for name in self.variables}) > 1:
            raise SondageError("The columns differ in length.")
        return np.array([_values(v, columns[name], name) for name, v in self.variables.items()]).T

    def require(self, given: Mapping[str, Any]) -> None:
        if missing := [name for name in self.variables if name not in given]:
            raise SondageError(f"No setting is given for {', '.join(missing)}.")


def _each(
    variables: Mapping[str, Variable], array: np.ndarray, act: Callable[[Variable, np.ndarray], Any]
) -> np.ndarray:
    columns = zip(variables.values(), array.T, strict=True)
    return np.array([act(variable, column) for variable, column in columns]).T


def _values(variable: Variable, cells: Sequence[Any], name: str) -> np.ndarray:
    if not isinstance(variable, Choice):
        # Sound numbers are taken in one step; the rest go cell by cell, to name the bad one.
        with suppress(TypeError, ValueError, OverflowError):
            values = np.fromiter(cells, float)
            if (np.isfinite(values) & ((values > 0) | (not variable.log))).all():
                return values
    try:
        known = {cell: variable.value(cell, name) for cell in dict.fromkeys(cells)}
    except TypeError:
        raise SondageError(f"Each setting of {name} must be a single value.") from None
    return np.fromiter(map(known.__getitem__, cells), float)
