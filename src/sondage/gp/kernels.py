"""Kernels: how alike the response is at two settings.

All are functions of r² = Σ (gap / length)², with a length for each variable. The gap between two
different levels of a choice is 1. `choices` holds, for each input column, its number of levels, or
0 where the column is a number.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sondage import checks
from sondage.errors import SondageError
from sondage.gp.priors import LogNormal, Priors, Theta, blocks, select

Covariance = Callable[[Theta], np.ndarray]  # hyperparameters -> (members, pairs of points)
Pairs = np.ndarray | slice  # which entries of the flattened matrix are wanted

SIGNAL = LogNormal(1.3, 0.6, amplitude=True)
LENGTH, LENGTH_SD, IDLE = 0.4, 1.1, 0.8
CHOICE_LENGTH = 2.0


def matern(squared: np.ndarray, nu: float, fineness: float = 1.0) -> np.ndarray:
    """The correlation at r = fineness · √squared, in place wherever that spares memory traffic.

    With s = √(2ν) r it is e⁻ˢ, (1 + s) e⁻ˢ and (1 + s + s²/3) e⁻ˢ for ν = 1/2, 3/2 and 5/2, and
    exp(−r²/2) in the limit.
    """
    if nu == math.inf:
        exponent = squared * (-0.5 * fineness**2)
        return np.asarray(np.exp(exponent, out=exponent))
    minus_s = np.sqrt(squared)
    minus_s *= -math.sqrt(2 * nu) * fineness
    decay: np.ndarray = np.exp(minus_s)
    if nu == 2.5:
        minus_s -= squared * (5 / 3 * fineness**2)
    if nu > 0.5:
        decay *= np.subtract(1, minus_s, out=minus_s)
    return decay


class Kernel(ABC):
    @abstractmethod
    def profile(self, squared: np.ndarray, theta: Theta) -> np.ndarray:
        """The covariance at r² = `squared`: (members, pairs)."""

    def priors(self, choices: np.ndarray) -> Priors:
        size, numbers = len(choices), int((choices == 0).sum())
        return {
            "signal": SIGNAL,
            "length": LogNormal(LENGTH * math.sqrt(size / 2), LENGTH_SD, numbers, upper_tail=IDLE),
            "choice_length": LogNormal(CHOICE_LENGTH, 0.8, size - numbers),
        }

    def variance(self, theta: Theta) -> np.ndarray:
        return theta["signal"] ** 2

    def between(
        self, a: np.ndarray, b: np.ndarray, choices: np.ndarray, pairs: Pairs
    ) -> Covariance:
        order = np.argsort(choices > 0, kind="stable")
        gaps = a.T[order, :, None] - b.T[order, None, :]
        gaps *= gaps
        if choices.any():
            of_choices = gaps[-np.count_nonzero(choices) :]
            np.minimum(of_choices, 1, out=of_choices)
        gaps = np.ascontiguousarray(gaps.reshape(len(choices), -1)[:, pairs])

        def covariance(theta: Theta) -> np.ndarray:
            weights = np.concatenate([theta["length"], theta["choice_length"]], axis=1) ** -2
            parts = [
                self.profile(weights[block] @ gaps, select(theta, block))
                for block in blocks(len(weights), gaps.shape[1])
            ]
            return parts[0] if len(parts) == 1 else np.concatenate(parts)

        return covariance


@dataclass(frozen=True)
class Matern(Kernel):
    """`nu` is 0.5 (rough), 1.5, 2.5 or inf (smooth)."""

    nu: float = 2.5

    def __post_init__(self) -> None:
        if self.nu not in (0.5, 1.5, 2.5, math.inf):
            raise SondageError(f"nu must be 0.5, 1.5, 2.5 or inf, not {self.nu!r}.")

    def profile(self, squared: np.ndarray, theta: Theta) -> np.ndarray:
        correlation = matern(squared, self.nu)
        correlation *= self.variance(theta)
        return correlation


def SquaredExponential() -> Matern:  # noqa: N802
    """The infinitely smooth limit of the Matérn family."""
    return Matern(math.inf)


@dataclass(frozen=True)
class TwoScale(Kernel):
    """A smooth response, plus as much fine and rough detail as the data call for.

    `detail` is the prior median of the rough part's size, relative to the smooth part's. Its
    length scales are `fineness` times shorter.
    """

    detail: float = 0.02
    fineness: float = 3.0

    def __post_init__(self) -> None:
        checks.positive(self.detail, "detail")
        checks.positive(self.fineness, "fineness")

    def priors(self, choices: np.ndarray) -> Priors:
        return super().priors(choices) | {"detail": LogNormal(self.detail, 1.5)}

    def profile(self, squared: np.ndarray, theta: Theta) -> np.ndarray:
        smooth, rough = matern(squared, math.inf), matern(squared, 1.5, self.fineness)
        smooth_variance = self.variance(theta) / (1 + theta["detail"] ** 2)
        smooth *= smooth_variance
        rough *= smooth_variance * theta["detail"] ** 2
        smooth += rough
        return smooth
