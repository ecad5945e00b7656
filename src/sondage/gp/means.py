"""Trends: polynomials whose coefficients have normal priors and are integrated out.

A trend F(x)β with β ~ N(0, S) adds F(a) S F(b)ᵀ to the covariance, so no β is ever sampled. The
size of the slopes, and of the curvatures, is a hyperparameter.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sondage.gp.priors import LogNormal, Priors

LEVEL_VARIANCE = 1.0
SLOPE = LogNormal(0.5, 1.0)
CURVATURE = LogNormal(0.5, 1.0)


@dataclass(frozen=True)
class Constant:
    """An unknown level."""

    terms: ClassVar[Priors] = {}

    def features(self, x: np.ndarray, choices: np.ndarray) -> dict[str, np.ndarray]:
        """The columns of F beyond the level, under the hyperparameter that scales them."""
        return {}


@dataclass(frozen=True)
class Linear(Constant):
    """A level, a slope for each number, and an offset for each level of a choice."""

    terms: ClassVar[Priors] = {"slope": SLOPE}

    def features(self, x: np.ndarray, choices: np.ndarray) -> dict[str, np.ndarray]:
        offsets = [x[:, [i]] == np.arange(choices[i]) for i in np.flatnonzero(choices)]
        return {"slope": np.hstack([_centred(x, choices), *offsets]) / np.sqrt(len(choices))}


@dataclass(frozen=True)
class Quadratic(Linear):
    """A linear trend, and every square and product of the numbers."""

    terms: ClassVar[Priors] = {"slope": SLOPE, "curvature": CURVATURE}

    def features(self, x: np.ndarray, choices: np.ndarray) -> dict[str, np.ndarray]:
        centred = _centred(x, choices)
        first, second = np.triu_indices(centred.shape[1])
        products = centred[:, first] * centred[:, second] - (first == second)
        return super().features(x, choices) | {"curvature": products / np.sqrt(len(first) or 1)}


def _centred(x: np.ndarray, choices: np.ndarray) -> np.ndarray:
    """The numbers, with mean 0 and variance 1 across their ranges."""
    return np.asarray(np.sqrt(12) * (x[:, choices == 0] - 0.5))
