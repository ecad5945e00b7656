"""The local scale: how much rougher or smoother than usual the response is at each place.

A stationary fit errs too much at edges and peaks, and too little on plains. The leave-one-out
errors of the nearest runs say by what factor its variance there is out. The factor has a log-normal
prior, whose width is chosen by how well each run's neighbours foretell the size of its own error.
So a map that is equally rough everywhere keeps a factor of 1.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax

from sondage import evenly
from sondage.inference.likelihood import Likelihood, log_normal

NEIGHBOURS = 16
LOG_FACTORS = np.arange(-16.0, 7.0)
WIDTHS = np.array([0.1, 0.5, 1.0, 2.0, 4.0])
RELUCTANCE = 5.0  # log odds against each unit of width
CHUNK = 4096
REACHES = np.geomspace(0.2, 3, 60)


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
    """From the first runs' leave-one-out `errors`, and their variances from response and noise.

    Calling it gives the factor at some points. Errors are seldom normal, so 95 % intervals have a
    factor of their own, `reach`, at which they would have held 95 % of those errors, by area.
    """

    def __init__(
        self, likelihood: Likelihood, errors: np.ndarray, response: np.ndarray, noise: np.ndarray
    ) -> None:
        self.choices, runs = likelihood.process.frame.choices, len(errors)
        x, learnt = apart(likelihood.x[:runs], self.choices), np.isnan(likelihood.stated[:runs])

        def variance(factors: np.ndarray) -> np.ndarray:
            # A learnt noise that errors fall far short of was roughness elsewhere, and not noise.
            return response * factors + noise * np.where(learnt, np.minimum(factors, 1), 1)

        self.tree = KDTree(x)
        self.fits = np.ascontiguousarray(
            log_normal(errors, variance(np.exp(LOG_FACTORS[:, None]))).T
        )
        gaps, nearest = nearest_others(x, NEIGHBOURS + 1)
        priors = -0.5 * (LOG_FACTORS / WIDTHS[:, None]) ** 2
        chances = softmax(self._pooled(gaps, nearest) + priors[:, None], axis=2)
        foretold = np.log((chances * np.exp(self.fits)).sum(axis=2) + 1e-30).sum(axis=1)
        self.prior = priors[best := (foretold - RELUCTANCE * WIDTHS).argmax()]

        factors, areas = chances[best] @ np.exp(LOG_FACTORS), self._areas(gaps[:, :4].max(axis=1))
        held = (errors**2 < 1.96**2 * variance(REACHES[:, None] ** 2 * factors)) @ areas
        # Errors that are mostly noise say little about the response, so then it stays near 1.
        say = areas @ (2 - 2 * variance(factors / 2) / variance(factors)) + 0.01
        misfit = (held - 0.95) ** 2 * runs / 0.075 + (np.log(REACHES) / (0.35 * say**2)) ** 2
        self.reach = float(REACHES[misfit.argmin()])

    def _areas(self, spacings: np.ndarray) -> np.ndarray:
        """The share of the space that is nearest to each run, leaving out what is far from all."""
        even = evenly.sequence(len(self.choices), CHUNK)
        even = np.where(self.choices, np.floor(even * self.choices), even)
        gaps, nearest = self.tree.query(apart(even, self.choices))
        counts = np.bincount(nearest, gaps < spacings[nearest], len(spacings)) + 0.01
        return counts / counts.sum()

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
