"""The local scale: how much rougher or smoother than usual the response is at each place.

A stationary fit errs too much at edges and peaks, and too little on plains. The leave-one-out
errors of the nearest runs say by what factor its variance there is out. The factor has a log-normal
prior, whose width is chosen by how well each run's neighbours foretell the size of its own error.
So a map that is equally rough everywhere keeps a factor of 1.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax

from sondage.inference.likelihood import Likelihood, log_normal

NEIGHBOURS = 16
LOG_FACTORS = np.arange(-16.0, 7.0)
WIDTHS = np.array([0.1, 0.5, 1.0, 2.0, 4.0])
RELUCTANCE = 2.0  # log odds against each unit of width
CHUNK = 4096

Scale = Callable[[np.ndarray], np.ndarray]  # points -> the factor on the variance at each


def apart(x: np.ndarray, choices: np.ndarray) -> np.ndarray:
    """Coordinates in which another level of a choice is far away."""
    return np.where(choices, 10 * x, x)


def nearest_others(x: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The distances to each point's nearest others, and which they are."""
    gaps, nearest = KDTree(x).query(x, range(1, min(count + 1, len(x)) + 1))
    own = nearest == np.arange(len(x))[:, None]
    own[~own.any(axis=1), -1] = True  # among many repeats, a point may not find itself
    return gaps[~own].reshape(len(x), -1), nearest[~own].reshape(len(x), -1)


class LocalScale:
    """From the first runs' leave-one-out `errors`, and their variances from response and noise."""

    def __init__(
        self, likelihood: Likelihood, errors: np.ndarray, response: np.ndarray, noise: np.ndarray
    ) -> None:
        self.choices, runs, factors = (
            likelihood.process.frame.choices,
            len(errors),
            np.exp(LOG_FACTORS),
        )
        x = apart(likelihood.x[:runs], self.choices)
        # A learnt noise that the errors fall far short of was roughness elsewhere, and not noise.
        shrinking = np.where(np.isnan(likelihood.stated[:runs, None]), np.minimum(factors, 1), 1)
        variances = response[:, None] * factors + noise[:, None] * shrinking
        self.tree, self.fits = KDTree(x), log_normal(errors[:, None], variances)
        around = self._pooled(*nearest_others(x, NEIGHBOURS + 1))
        priors = -0.5 * (LOG_FACTORS / WIDTHS[:, None]) ** 2
        foretold = [
            (softmax(around + prior, axis=1) * np.exp(self.fits)).sum(axis=1) for prior in priors
        ]
        scores = np.log(np.array(foretold) + 1e-30).sum(axis=1) - RELUCTANCE * WIDTHS
        self.prior = priors[scores.argmax()]

    def _pooled(self, gaps: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        """Weights fall to 0 at the last neighbour, so the scale is continuous."""
        weights = (1 - (gaps / (gaps[:, -1:] + 1e-12)) ** 2) ** 2
        return (weights[:, None] @ self.fits[nearest])[:, 0]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        ranks, factors = range(1, min(NEIGHBOURS + 1, self.tree.n) + 1), np.empty(len(x))
        for start in range(0, len(x), CHUNK):
            found = self.tree.query(apart(x[start : start + CHUNK], self.choices), ranks)
            chances = softmax(self._pooled(*found) + self.prior, axis=1)
            factors[start : start + CHUNK] = chances @ np.exp(LOG_FACTORS)
        return factors
