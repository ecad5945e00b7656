"""The local scale: how much rougher or smoother than usual the response is at each place.

A stationary fit errs too much at edges and peaks, and too little on plains. The leave-one-out
errors of the nearest runs say by what factor its variance there is out. The factor has a log-normal
prior, whose width is chosen by how well each run's neighbours foretell the size of its own error.
So a map that is equally rough everywhere keeps a factor of 1.
"""

from typing import Any, NamedTuple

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
JUDGES = 5000  # runs, which are enough to choose two numbers
FLOORS, LAG = np.geomspace(0.05, 3.2, 7), 0.03  # the coverage that stretches may lack
REACHES = np.geomspace(0.2, 3, 60)


def apart(x: np.ndarray, choices: np.ndarray) -> np.ndarray:
    """Coordinates in which another level of a choice is far away."""
    return np.where(choices, 10 * x, x)


def nearest_others(tree: KDTree, count: int, of: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distances from some `of` its points to their nearest others, and which those are."""
    gaps, nearest = tree.query(tree.data[of], range(1, min(count + 1, tree.n) + 1))
    own = nearest == of[:, None]
    own[~own.any(axis=1), -1] = True  # among many repeats, a point may not find itself
    return gaps[~own].reshape(len(of), -1), nearest[~own].reshape(len(of), -1)


class Judged(NamedTuple):
    """Some runs' errors when they are left out, and their variances from response and noise."""

    runs: np.ndarray
    errors: np.ndarray
    response: np.ndarray
    noise: np.ndarray

    def at(self, runs: np.ndarray) -> "Judged":
        return Judged(*(values[runs] for values in self))


class Stretches(NamedTuple):
    judged: Judged
    factors: np.ndarray  # as they would be without these runs


class LocalScale:
    """Calling it gives the factor at some points.

    Errors are seldom normal, so 95 % intervals have a factor of their own, `reach`, at which they
    would have held 95 % of the errors, by area. Runs along one scan line may share an error that
    leaving out one of them hides. If whole `stretches` are foretold much worse, the factor is a
    `share` of itself above a `floor`.
    """

    def __init__(
        self, likelihood: Likelihood, alone: Judged, stretches: Stretches | None = None
    ) -> None:
        self.choices, runs = likelihood.process.frame.choices, len(alone.runs)
        x, self.learnt = apart(likelihood.x[:runs], self.choices), np.isnan(likelihood.stated)
        self.tree, self.fits = KDTree(x), np.empty((runs, len(LOG_FACTORS)))
        for column, factor in enumerate(np.exp(LOG_FACTORS)):
            self.fits[:, column] = log_normal(alone.errors, self._variance(alone, factor))
        away, owners = self.tree.query(apart(evenly.codes(self.choices, CHUNK), self.choices))
        judges = alone.at(np.union1d(owners, np.arange(0, runs, -(-runs // JUDGES))))
        gaps, nearest = nearest_others(self.tree, NEIGHBOURS + 1, judges.runs)
        priors = -0.5 * (LOG_FACTORS / WIDTHS[:, None]) ** 2
        chances = softmax(self._pooled(gaps, nearest) + priors[:, None], axis=2)
        foretold = np.log((chances * np.exp(self.fits[judges.runs])).sum(axis=2) + 1e-30).sum(
            axis=1
        )
        self.prior = priors[(foretold - RELUCTANCE * WIDTHS).argmax()]

        # The share of the space that is nearest to each run, leaving out what is far from all.
        owners = np.searchsorted(judges.runs, owners)
        areas = np.bincount(owners, away < gaps[owners, :4].max(axis=1), len(gaps)) + 0.01
        factors, areas = self._factors(gaps, nearest), areas / areas.sum()
        self.share, self.floor, self.reach = 1.0, 0.0, self._reach(judges, factors, areas)
        if stretches:
            held = stretches.judged.runs
            at_near = self._factors(*nearest_others(self.tree, NEIGHBOURS + 1, held))
            self._allow_for_lines(Stretches(alone.at(held), at_near), stretches)

    def _allow_for_lines(self, near: Stretches, far: Stretches) -> None:
        def held(floor: np.ndarray | float, reach: np.ndarray | float) -> np.ndarray:
            sides = (self._holds(*side, floor, reach).mean(axis=-1) for side in (near, far))
            return np.array(list(sides))

        if -np.diff(held(0.0, self.reach)) > LAG:
            misfit = np.abs(held(FLOORS[:, None, None], REACHES[:, None]) - 0.95).max(axis=0)
            floor, reach = np.unravel_index(misfit.argmin(), misfit.shape)
            self.share, self.reach = float(REACHES[reach]) ** 2, 1.0
            self.floor = self.share * float(FLOORS[floor])

    def _variance(self, judged: Judged, factors: np.ndarray) -> np.ndarray:
        # A learnt noise that errors fall far short of was roughness elsewhere, and not noise.
        noisiness = np.where(self.learnt[judged.runs], np.minimum(factors, 1), 1)
        return judged.response * factors + judged.noise * noisiness

    def _holds(self, judged: Judged, factors: np.ndarray, floor: Any, reach: Any) -> np.ndarray:
        variance = self._variance(judged, factors * reach**2) + judged.response * floor * reach**2
        return judged.errors**2 < 1.96**2 * variance

    def _reach(self, judged: Judged, factors: np.ndarray, areas: np.ndarray) -> float:
        held = self._holds(judged, factors, 0.0, REACHES[:, None]) @ areas
        # Errors that are mostly noise say little about the response, so then it stays near 1.
        halved = self._variance(judged, factors / 2) / self._variance(judged, factors)
        say = areas @ (2 - 2 * halved) + 0.01
        misfit = (held - 0.95) ** 2 * len(areas) / 0.075 + (np.log(REACHES) / (0.35 * say**2)) ** 2
        return float(REACHES[misfit.argmin()])

    def _factors(self, gaps: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        return softmax(self._pooled(gaps, nearest) + self.prior, axis=1) @ np.exp(LOG_FACTORS)

    def _pooled(self, gaps: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        """Weights fall to 0 at the last neighbour, so the scale is continuous."""
        weights = (1 - (gaps / (gaps[:, -1:] + 1e-12)) ** 2) ** 2
        return (weights[:, None] @ self.fits[nearest])[:, 0]

    def on_noise(self, x: np.ndarray) -> np.ndarray:
        """The factor on a learnt noise."""
        return np.minimum(self(x) - self.floor, 1)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        ranks, factors = range(1, min(NEIGHBOURS + 1, self.tree.n) + 1), np.empty(len(x))
        for start in range(0, len(x), CHUNK):
            found = self.tree.query(apart(x[start : start + CHUNK], self.choices), ranks)
            factors[start : start + CHUNK] = self._factors(*found)
        return self.share * factors + self.floor
