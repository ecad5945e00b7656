"""The local scale says how much rougher or smoother than usual the response is at each place.

A stationary fit errs too much at edges and peaks, and too little on plains. The leave-one-out
errors of the nearest runs say by what factor its variance there is out. The factor has a log-normal
prior, whose width is chosen by how well each run's neighbours foretell the size of its own error.
So a map that is equally rough everywhere keeps a factor of 1.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy
from scipy.special import softmax

from sondage import evenly
from sondage.inference.likelihood import Likelihood, log_normal

NEIGHBOURS = 16  # runs whose errors are pooled at each point
LOG_FACTORS = np.arange(-16.0, 7.0)  # the grid on which a factor's posterior is summed
WIDTHS = np.array([0.1, 0.5, 1.0, 2.0, 4.0])  # the choices for the prior's sd of the log
RELUCTANCE = 5.0  # log odds against each unit of width
JUDGES = 5000  # runs, which are enough to choose two numbers
CHUNK = 4096  # points at once
LEVEL_GAP = 10  # ranges, between the levels of a choice

PROBES, LEAST_AREA = 4096, 0.01  # even points that measure each run's area; the least, in probes
AREA_WITHIN = 4  # a probe counts if it is nearer to its run than so many of the run's neighbours
COVERAGE, QUANTILE = 0.95, 1.96
REACHES = np.geomspace(0.2, 3, 60)  # the choices for the factor on an interval's width
COVERAGE_VARIANCE = 0.075  # allowed to the coverage, times the number of runs
REACH_SD = 0.35  # of the log of the reach, where the errors are all the response's
LAG = 0.03  # the coverage that stretches may lack
FLOORS = np.geomspace(0.05, 3.2, 7)  # the choices for the floor, if they lack more


def apart(x: np.ndarray, choices: np.ndarray) -> np.ndarray:
    """Coordinates in which another level of a choice is far away."""
    return np.where(choices, LEVEL_GAP * x, x)


def nearest_others(
    tree: "scipy.spatial.KDTree", count: int, of: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The distances from some `of` its points to their nearest others, and which those are."""
    gaps, nearest = tree.query(tree.data[of], range(1, min(count + 1, tree.n) + 1))
    own = nearest == of[:, None]
    own[~own.any(axis=1), -1] = True  # among many repeats, a point may not find itself
    return gaps[~own].reshape(len(of), -1), nearest[~own].reshape(len(of), -1)


class Judged(NamedTuple):
    """These are some runs' leave-one-out errors, and their variances from response and noise."""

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
    """A local scale is a function that gives the factor on the variance at some points.

    Errors are seldom normal, so it is taken at the `share` for which 95 % intervals would have held
    95 % of the errors, by area. Runs along one scan line may share an error that
    leaving out one of them hides. If whole `stretches` are foretold much worse, it also has a
    `floor`.
    """

    def __init__(
        self, likelihood: Likelihood, alone: Judged, stretches: Stretches | None = None
    ) -> None:
        runs = len(alone.runs)
        self.choices = likelihood.process.frame.choices
        self.learnt = np.isnan(likelihood.stated)
        self.tree = scipy.spatial.KDTree(apart(likelihood.x[:runs], self.choices))
        self.fits = np.empty((runs, len(LOG_FACTORS)))
        for column, factor in enumerate(np.exp(LOG_FACTORS)):
            self.fits[:, column] = log_normal(alone.errors, self._variance(alone, factor))

        away, owners = self.tree.query(apart(evenly.codes(self.choices, PROBES), self.choices))
        judges = alone.at(np.union1d(owners, np.arange(0, runs, math.ceil(runs / JUDGES))))
        gaps, nearest = nearest_others(self.tree, NEIGHBOURS + 1, judges.runs)
        priors = -0.5 * (LOG_FACTORS / WIDTHS[:, None]) ** 2
        chances = softmax(self._pooled(gaps, nearest) + priors[:, None], axis=2)
        densities = (chances * np.exp(self.fits[judges.runs])).sum(axis=2)
        scores = np.log(densities + 1e-30).sum(axis=1) - RELUCTANCE * WIDTHS
        self.prior = priors[scores.argmax()]

        # The share of the space that is nearest to each run, leaving out what is far from all.
        owners = np.searchsorted(judges.runs, owners)
        is_close = away < gaps[owners, :AREA_WITHIN].max(axis=1)
        areas = np.bincount(owners, is_close, len(gaps)) + LEAST_AREA
        self.share = self._reach(judges, self._factors(gaps, nearest), areas / areas.sum()) ** 2
        self.floor = 0.0
        if stretches:
            held = stretches.judged.runs
            at_near = self._factors(*nearest_others(self.tree, NEIGHBOURS + 1, held))
            self._allow_for_lines(Stretches(alone.at(held), at_near), stretches)

    def _allow_for_lines(self, near: Stretches, far: Stretches) -> None:
        def coverage(floor: np.ndarray | float, reach: np.ndarray | float) -> np.ndarray:
            return np.array([self._holds(*side, floor, reach).mean(-1) for side in (near, far)])

        of_near, of_far = coverage(0.0, np.sqrt(self.share))
        if of_near - of_far > LAG:
            misfit = np.abs(coverage(FLOORS[:, None, None], REACHES[:, None]) - COVERAGE).max(0)
            floor, reach = np.unravel_index(misfit.argmin(), misfit.shape)
            self.share = float(REACHES[reach]) ** 2
            self.floor = self.share * float(FLOORS[floor])

    def _variance(self, judged: Judged, factors: np.ndarray) -> np.ndarray:
        # A learnt noise that errors fall far short of was roughness elsewhere, and not noise.
        noisiness = np.where(self.learnt[judged.runs], np.minimum(factors, 1), 1)
        return judged.response * factors + judged.noise * noisiness

    def _holds(self, judged: Judged, factors: np.ndarray, floor: Any, reach: Any) -> np.ndarray:
        variance = self._variance(judged, factors * reach**2) + judged.response * floor * reach**2
        return judged.errors**2 < QUANTILE**2 * variance

    def _reach(self, judged: Judged, factors: np.ndarray, areas: np.ndarray) -> float:
        held = self._holds(judged, factors, 0.0, REACHES[:, None]) @ areas
        # Errors that are mostly noise say little about the response, so then it stays near 1.
        halved = self._variance(judged, factors / 2) / self._variance(judged, factors)
        say = areas @ (2 - 2 * halved) + 0.01
        misfit = (held - COVERAGE) ** 2 * len(areas) / COVERAGE_VARIANCE
        penalty = (np.log(REACHES) / (REACH_SD * say**2)) ** 2
        return float(REACHES[(misfit + penalty).argmin()])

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
        ranks = range(1, min(NEIGHBOURS + 1, self.tree.n) + 1)
        factors = np.empty(len(x))
        for part in evenly.pieces(len(x), CHUNK):
            factors[part] = self._factors(*self.tree.query(apart(x[part], self.choices), ranks))
        return self.share * factors + self.floor
