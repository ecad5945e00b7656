"""Kernels: how alike the response is at two settings.

`choices` holds, for each input column, its number of levels, or 0 where the column is a number.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sondage.errors import SondageError
from sondage.gp.priors import LogNormal, OneOf, Priors, Theta

Covariance = Callable[[Theta], np.ndarray]  # hyperparameters -> (members, rows, columns)

SIGNAL = LogNormal(1.0, 0.7)
LENGTH, LENGTH_SD, LENGTH_CORRELATION = 0.35, 0.8, 0.3
CHOICE_LENGTH = 1.5
SMOOTHNESS = (1.5, 2.5, math.inf)


def _matern(squared: np.ndarray, nu: float) -> np.ndarray:
    """The correlation at squared scaled distance r², which is overwritten to spare memory traffic.

    With s = √(2ν) r it is e⁻ˢ, (1 + s) e⁻ˢ and (1 + s + s²/3) e⁻ˢ for ν = 1/2, 3/2 and 5/2, and
    exp(−r²/2) in the limit.
    """
    if nu == math.inf:
        squared *= -0.5
        # Below this, exp and all that follows would run slowly on subnormal numbers.
        return np.asarray(np.exp(np.maximum(squared, -100, out=squared), out=squared))
    s = np.sqrt(squared)
    s *= -math.sqrt(2 * nu)
    decay: np.ndarray = np.exp(s)
    if nu > 0.5:
        squared *= 5 / 3 if nu == 2.5 else 0
        squared -= s
        squared += 1
        decay *= squared
    return decay


@dataclass(frozen=True)
class Matern:
    """A Matérn kernel with a length scale for each variable.

    `nu` is 0.5 (rough), 1.5, 2.5 or inf (smooth); with None the data choose. Two different levels
    of a choice are all the same distance apart, and that distance is learnt too.
    """

    nu: float | None = None

    def __post_init__(self) -> None:
        if self.nu not in (None, 0.5, 1.5, 2.5, math.inf):
            raise SondageError(f"nu must be 0.5, 1.5, 2.5 or inf, not {self.nu!r}.")

    def priors(self, choices: np.ndarray) -> Priors:
        size, numbers = len(choices), int((choices == 0).sum())
        median = LENGTH * math.sqrt(size / 2)
        priors: Priors = {
            "signal": SIGNAL,
            "length": LogNormal(median, LENGTH_SD, numbers, LENGTH_CORRELATION),
            "choice_length": LogNormal(CHOICE_LENGTH, LENGTH_SD, size - numbers),
        }
        return priors if self.nu else priors | {"nu": OneOf(SMOOTHNESS)}

    def variance(self, theta: Theta) -> np.ndarray:
        return theta["signal"] ** 2

    def between(self, a: np.ndarray, b: np.ndarray, choices: np.ndarray) -> Covariance:
        order = np.argsort(choices > 0, kind="stable")
        gaps = a.T[order, :, None] - b.T[order, None, :]
        gaps *= gaps
        if choices.any():
            of_choices = gaps[-np.count_nonzero(choices) :]
            np.minimum(of_choices, 1, out=of_choices)
        gaps = gaps.reshape(len(choices), -1)

        def covariance(theta: Theta) -> np.ndarray:
            weights = np.concatenate([theta["length"], theta["choice_length"]], axis=1) ** -2
            smoothness = np.full(len(weights), self.nu) if self.nu else theta["nu"][:, 0]
            matrix = np.empty((len(weights), gaps.shape[1]))
            for nu in set(smoothness.tolist()):
                alike = smoothness == nu
                matrix[alike] = _matern(weights[alike] @ gaps, nu)
            matrix *= self.variance(theta)
            return matrix.reshape(len(weights), len(a), len(b))

        return covariance


def SquaredExponential() -> Matern:  # noqa: N802
    """The infinitely smooth limit of the Matérn family."""
    return Matern(math.inf)
