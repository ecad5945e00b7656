"""What can be said while no two readings differ."""

from dataclasses import dataclass, replace

import numpy as np

from sondage.inference.likelihood import Likelihood
from sondage.results import Estimate, sided
from sondage.surrogate.mixture import Prediction
from sondage.surrogate.predictive import TAILS
from sondage.surrogate.surrogate import Surrogate


@dataclass(frozen=True)
class Flat:
    """This is one `value`, or with the chance `differs` anything from `low` to `high`.

    That is even between finite ends. An infinite end takes it all, for nothing says how far.
    """

    value: float
    differs: np.ndarray
    low: float
    high: float

    @property
    def _share_below(self) -> float:
        """Of the chance that it differs."""
        if np.isfinite(width := self.high - self.low):
            return (self.value - self.low) / width
        return 0.0 if self.value == self.low else 1.0 if self.value == self.high else 0.5

    def _tail(self, level: float, side: int) -> np.ndarray:
        """The chance of lying beyond a level, where that is on this side of the value."""
        end = self.high if side > 0 else self.low
        if side * level >= side * end:
            return 0 * self.differs
        share = 1 - self._share_below if side > 0 else self._share_below
        return (
            self.differs * share * ((end - level) / (end - self.value) if np.isfinite(end) else 1)
        )

    def between(self, above: float, below: float) -> np.ndarray:
        over = self._tail(above, 1) if above >= self.value else 1 - self._tail(above, -1)
        beyond = self._tail(below, 1) if below > self.value else 1 - self._tail(below, -1)
        return over - beyond

    def quantile(self, levels: np.ndarray) -> np.ndarray:
        found = np.full(np.broadcast_shapes(levels.shape, self.differs.shape), self.value)
        for end, side, tail in ((self.low, -1, levels), (self.high, 1, 1 - levels)):
            whole = self._tail(self.value, side)
            is_beyond = tail < whole
            found[is_beyond] += (end - self.value) * (1 - tail / (whole + 1e-300))[is_beyond]
        return found

    def interval(self) -> np.ndarray:
        return self.quantile(TAILS)

    def moments(self) -> np.ndarray:
        if not np.isfinite(width := self.high - self.low):
            return np.array([self.value + 0 * self.differs, np.where(self.differs, np.inf, 0)])
        offset = self.low + width / 2 - self.value
        variance = self.differs * (width**2 / 12 + (1 - self.differs) * offset**2)
        return np.array([self.value + self.differs * offset, np.sqrt(variance)])


def is_blind(likelihood: Likelihood) -> bool:
    """Whether nothing gives a scale: no two readings, no stated noise, and not the model."""
    if likelihood.readings.has_signal:
        return False
    is_unscaled = (likelihood.stated == 0).all() and not likelihood.model.is_in_units
    return bool(is_unscaled or np.isnan(likelihood.stated).any())


class Blind(Surrogate):
    """All the readings are the same, which says nothing of how much the response can vary.

    Another setting reads the same too, but for a chance of one in n + 1 (the rule of succession).
    It may then be anything that is possible.
    """

    is_blind = True

    @property
    def _side(self) -> int:
        """Of the readings, if they are censored."""
        return int(self.frame.link.sign * self._readings.sides[0])

    def _flat(self, x: np.ndarray) -> Flat:
        readings = self._readings
        differs = np.full(len(x), 1 / (len(np.unique(readings.x, axis=0)) + 1))
        known = {row.tobytes() for row in readings.x[readings.variance == 0]}
        differs[[row.tobytes() in known for row in x]] = 0
        value = float(self.values[0])
        value = np.nextafter(value, self._side * np.inf) if self._side else value
        return Flat(float(np.clip(value, *self.frame.limits)), differs, *self.frame.limits)

    def predict(self, x: np.ndarray) -> Prediction:
        flat = self._flat(x)
        (mean, sd), (low, high) = flat.moments(), flat.interval()
        low = np.full_like(low, flat.low) if self._side < 0 else low
        high = np.full_like(high, flat.high) if self._side > 0 else high
        return Prediction(mean, sd, low, high, super().predict(x).noise_sd)

    def estimate(self, x: np.ndarray) -> Estimate:
        found = super().estimate(x)
        return replace(found, mean=sided(found.mean, self._side))

    def probability(self, x: np.ndarray, above: float, below: float) -> np.ndarray:
        return self._flat(x).between(above, below)

    def sample(self, x: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        return self._flat(x).quantile(rng.random((count, len(x))))
