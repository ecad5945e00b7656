"""Trends: sums of simple shapes, whose coefficients have normal priors and are integrated out.

A trend F(x)β with β ~ N(0, S) adds F(a) S F(b)ᵀ to the covariance, so no β is ever sampled. The
size of each kind of coefficient is a hyperparameter.
"""

from dataclasses import dataclass

import numpy as np

from sondage.gp.priors import LogNormal, Priors

LEVEL_VARIANCE = 1.5
BOWL = LogNormal(0.3, 1.0, amplitude=True)
EFFECT = LogNormal(0.18, 1.0, amplitude=True)
HARMONICS = np.array([1, 1, 0.7, 0.5, 0.3])  # the sizes of cos(πx), cos(2πx), ... in an effect
OFFSET = LogNormal(0.3, 1.0, amplitude=True)
SLOPE = CURVATURE = LogNormal(0.5, 1.0, amplitude=True)


@dataclass(frozen=True)
class Constant:
    """An unknown level."""

    def priors(self, choices: np.ndarray) -> Priors:
        return {}

    def features(self, x: np.ndarray, choices: np.ndarray) -> dict[str, np.ndarray]:
        """The columns of F beyond the level, under the hyperparameter that scales them."""
        return {}


@dataclass(frozen=True)
class _WithOffsets(Constant):
    """Each level of a choice raises or lowers the whole response."""

    def priors(self, choices: np.ndarray) -> Priors:
        return {"offset": OFFSET} if choices.any() else {}

    def features(self, x: np.ndarray, choices: np.ndarray) -> dict[str, np.ndarray]:
        levels = [x[:, [i]] == np.arange(choices[i]) for i in np.flatnonzero(choices)]
        return {"offset": np.hstack(levels).astype(float)} if levels else {}


@dataclass(frozen=True)
class MainEffects(_WithOffsets):
    """A smooth effect of each number alone, and one curvature about the centre.

    Every run informs each effect, and through the curvature a few poor corners speak for the rest.
    """

    def priors(self, choices: np.ndarray) -> Priors:
        return super().priors(choices) | {"effect": EFFECT, "bowl": BOWL}

    def features(self, x: np.ndarray, choices: np.ndarray) -> dict[str, np.ndarray]:
        numbers = x[:, choices == 0]
        count = numbers.shape[1] or 1
        waves = np.cos(numbers[..., None] * (np.pi * np.arange(1, len(HARMONICS) + 1)))
        waves *= HARMONICS * np.sqrt(2 / count / (HARMONICS @ HARMONICS))
        bowl = ((numbers - 0.5) ** 2 - 1 / 12).sum(axis=1, keepdims=True) * np.sqrt(180 / count)
        effects = waves.reshape(len(x), numbers.shape[1] * len(HARMONICS))
        return super().features(x, choices) | {"effect": effects, "bowl": bowl}


@dataclass(frozen=True)
class Linear(_WithOffsets):
    """A slope for each number."""

    def priors(self, choices: np.ndarray) -> Priors:
        return super().priors(choices) | {"slope": SLOPE}

    def features(self, x: np.ndarray, choices: np.ndarray) -> dict[str, np.ndarray]:
        slopes = _centred(x, choices) / np.sqrt(len(choices))
        return super().features(x, choices) | {"slope": slopes}


@dataclass(frozen=True)
class Quadratic(Linear):
    """A linear trend, and every square and product of the numbers."""

    def priors(self, choices: np.ndarray) -> Priors:
        return super().priors(choices) | {"curvature": CURVATURE}

    def features(self, x: np.ndarray, choices: np.ndarray) -> dict[str, np.ndarray]:
        centred = _centred(x, choices)
        first, second = np.triu_indices(centred.shape[1])
        products = centred[:, first] * centred[:, second] - (first == second)
        return super().features(x, choices) | {"curvature": products / np.sqrt(len(first) or 1)}


def _centred(x: np.ndarray, choices: np.ndarray) -> np.ndarray:
    """The numbers, with mean 0 and variance 1 across their ranges."""
    return np.asarray(np.sqrt(12) * (x[:, choices == 0] - 0.5))
