"""A bend is a learnt link: straight, or logarithmic towards either end of the readings, or both.

With t running from 0 at the lowest reading to 1 at the highest, it is

    log(1 + p t) − log(1 + q (1 − t)),

shifted and stretched so that the readings keep their mean and spread. This is a warped Gaussian
process (Snelson, Rasmussen and Ghahramani, 2004). Its poles lie just beyond the readings and not at
0, so no answer depends on where the result's unit has its zero.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sondage.lazy import cached_property

STRAIGHT = 1e-9  # the p that stands for 0, where the formula is 0 / 0
POLE = 0.98  # of the way to a pole, from where it goes on straight so that every value has a place


class Span(NamedTuple):
    """The readings as a bend sees them."""

    low: float
    high: float
    room_below: float  # the nearest that a pole may come, or one reading would be infinitely likely
    room_above: float
    lowest: float  # beyond these it goes on straight, or a remote tail would rule the mean
    highest: float
    marks: tuple[float, ...]  # values that stand for all the readings

    def suits(self, other: "Span") -> bool:
        ratios = np.divide(self[2:4], other[2:4])
        has_its_ends = self[:2] + self[4:6] == other[:2] + other[4:6]
        return has_its_ends and bool(((ratios > 0.5) & (ratios < 2)).all())

    def scaled(self, centre: float, spread: float) -> "Span":
        low, high, lowest, highest, *marks = (
            (value - centre) / spread for value in (*self[:2], *self[4:6], *self.marks)
        )
        rooms = self.room_below / spread, self.room_above / spread
        return Span(low, high, *rooms, lowest, highest, tuple(marks))


class Straight:
    """No bend. Arrays end in (members, points), or broadcast to that."""

    @property
    def folds(self) -> tuple[np.ndarray, np.ndarray]:
        """1 + p and 1 + q: how many times steeper each logarithm is at its own end."""
        return np.ones(()), np.ones(())

    def forward(self, y: np.ndarray) -> np.ndarray:
        return y

    def inverse(self, bent: np.ndarray) -> np.ndarray:
        return bent

    def slope(self, y: np.ndarray) -> np.ndarray:
        """The derivative of `forward`."""
        return np.ones_like(y)


@dataclass(frozen=True, eq=False)
class Bend(Straight):
    """`below` and `above` are log(1 + p) and log(1 + q), as numbers or a row for each member."""

    span: Span
    below: np.ndarray
    above: np.ndarray

    @cached_property
    def _width(self) -> float:
        return self.span.high - self.span.low

    @cached_property
    def _p(self) -> np.ndarray:
        return self._sharpness(self.below, self.span.room_below) + STRAIGHT

    @cached_property
    def _q(self) -> np.ndarray:
        return self._sharpness(self.above, self.span.room_above) + STRAIGHT

    def _sharpness(self, bend: np.ndarray, room: float) -> np.ndarray:
        wanted = np.expm1(np.minimum(bend, 100))
        return wanted / (1 + wanted * (room / self._width))

    @property
    def folds(self) -> tuple[np.ndarray, np.ndarray]:
        return 1 + self._p, 1 + self._q

    @cached_property
    def _ends(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the curved part."""
        span, width = self.span, self._width
        low = np.maximum(span.low - POLE * width / self._p, span.lowest)
        return low, np.minimum(span.high + POLE * width / self._q, span.highest)

    @cached_property
    def _rates(self) -> tuple[np.ndarray, np.ndarray]:
        return self._p / self._width, self._q / self._width

    def _arguments(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        p, q = self._rates
        return p * (y - self.span.low), q * (self.span.high - y)

    def _curve(self, y: np.ndarray) -> np.ndarray:
        rising, falling = self._arguments(y)
        return np.log1p(rising) - np.log1p(falling)

    def _steepness(self, y: np.ndarray) -> np.ndarray:
        rising, falling = self._arguments(y)
        return (self._p / (1 + rising) + self._q / (1 + falling)) / self._width

    @cached_property
    def _affine(self) -> tuple[np.ndarray, np.ndarray]:
        marks = np.array(self.span.marks)
        curved = self._curve(marks.reshape(-1, *[1] * self.below.ndim))
        centre = curved.sum(axis=0) / len(marks)
        stretch = np.sqrt(len(marks) * marks.var() / ((curved - centre) ** 2).sum(axis=0))
        return marks.sum() / len(marks) - stretch * centre, stretch

    def _inside(self, y: np.ndarray) -> np.ndarray:
        low, high = self._ends
        return np.minimum(np.maximum(y, low), high)

    def forward(self, y: np.ndarray) -> np.ndarray:
        (shift, stretch), inside = self._affine, self._inside(y)
        curved = self._curve(inside)
        if (beyond := y - inside).any():
            curved += beyond * self._steepness(inside)
        return shift + stretch * curved

    def slope(self, y: np.ndarray) -> np.ndarray:
        return self._affine[1] * self._steepness(self._inside(y))

    @cached_property
    def _curved_ends(self) -> tuple[np.ndarray, ...]:
        return tuple(map(self._curve, self._ends))

    def inverse(self, bent: np.ndarray) -> np.ndarray:
        (shift, stretch), (low, high) = self._affine, self._curved_ends
        curved = (bent - shift) / stretch
        inside = np.minimum(np.maximum(curved, low), high)
        excess = np.expm1(inside)
        t = (excess + self._q * (1 + excess)) / (self._p + self._q * (1 + excess))
        y = self.span.low + self._width * t
        if (beyond := curved - inside).any():
            y += beyond / self._steepness(self._inside(y))
        return y
