"""A link leads from a result as it is measured to the quantity that a Gaussian process models.

`sign` is −1 where the result is minimised, so that all that follows can maximise.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import gammaln, xlogy

LARGEST_LOG = 300.0  # its exponential's square still fits in a float


@dataclass(frozen=True)
class Link:
    """The identity link models the result itself."""

    sign: int = 1
    is_straight = True
    least = -np.inf  # that the response can be

    def forward(self, response: np.ndarray) -> np.ndarray:
        return self.sign * response + 0.0

    def inverse(self, linked: np.ndarray) -> np.ndarray:
        return self.sign * linked + 0.0

    def slope(self, linked: np.ndarray) -> np.ndarray:
        """The size of the inverse's derivative."""
        return np.ones_like(linked)

    def unit(self, unit: str) -> str:
        return unit

    def readings(self, y: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The linked readings and their stated variances."""
        linked = self.forward(y)
        return linked, variance / self.slope(linked) ** 2

    def scatter(self, response: np.ndarray, linked_sd: np.ndarray) -> np.ndarray:
        """The standard deviation of a reading."""
        return linked_sd * self.slope(self.forward(response))

    def log_jacobian(self, linked: np.ndarray) -> float:
        """What turns the log density of linked readings into that of the readings."""
        return -float(np.log(self.slope(linked)).sum())


@dataclass(frozen=True)
class Logarithm(Link):
    is_straight = False
    least = 0.0

    def forward(self, response: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return self.sign * np.log(np.maximum(response, 0))

    def inverse(self, linked: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(self.sign * linked, LARGEST_LOG))

    def slope(self, linked: np.ndarray) -> np.ndarray:
        return self.inverse(linked)

    def unit(self, unit: str) -> str:
        return "ln units"


@dataclass(frozen=True)
class RootOfCounts(Link):
    """Anscombe's (1948) √(count + 3/8) has a variance of 1/4, or less where the rate is below 3.

    A rate is linked to the exact mean of that root, so that low rates come back unbiased.
    """

    quantum: float = 1.0  # what one count is worth, in the result's unit
    is_straight = False
    least = 0.0

    def forward(self, response: np.ndarray) -> np.ndarray:
        rates, squares = _squared_mean_roots()
        rate = np.maximum(response, 0) / self.quantum
        root = np.sqrt(rate + np.interp(rate, rates, squares - rates))
        return self.sign * np.where(response == -np.inf, response, root)

    def inverse(self, linked: np.ndarray) -> np.ndarray:
        rates, squares = _squared_mean_roots()
        square = np.maximum(self.sign * linked, 0) ** 2
        return self.quantum * np.maximum(square - np.interp(square, squares, squares - rates), 0)

    def slope(self, linked: np.ndarray) -> np.ndarray:
        rates, squares = _squared_mean_roots()
        square = np.maximum(np.maximum(self.sign * linked, 0) ** 2, squares[0])
        steepness = np.interp(square, squares, np.gradient(rates, squares))
        return 2 * self.quantum * np.sqrt(square) * steepness

    def unit(self, unit: str) -> str:
        return "√counts"

    def readings(self, y: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # A stated variance can only add to that of counting: √0 is not an exact reading.
        counts, variance = y / self.quantum, variance / self.quantum**2
        return self.sign * np.sqrt(counts + 3 / 8), np.fmax(variance / (counts + 1), 1) / 4

    def scatter(self, response: np.ndarray, linked_sd: np.ndarray) -> np.ndarray:
        return 2 * linked_sd * np.sqrt(response * self.quantum)

    def log_jacobian(self, linked: np.ndarray) -> float:
        return -float(np.log(2 * self.quantum * np.abs(linked)).sum())


@cache
def _squared_mean_roots() -> tuple[np.ndarray, np.ndarray]:
    """Rates, and (E √(count + 3/8))². Beyond them it exceeds the rate by a constant 1/8."""
    rates = 40 * np.linspace(0, 1, 400) ** 2
    counts = np.arange(100)[:, None]
    chances = np.exp(xlogy(counts, rates) - rates - gammaln(counts + 1))
    return rates, (np.sqrt(counts + 3 / 8) * chances).sum(axis=0) ** 2
