"""A model bound to scaled readings: the densities that a sampler needs.

A particle is a vector `z` of hyperparameters and a grade for each run absorbed so far. The number
of grades says how many of the readings a density covers.
"""

from functools import cached_property

import numpy as np

from sondage.gp import noise, priors
from sondage.gp.kernels import Covariance, TwoScale
from sondage.gp.peaks import Peak
from sondage.gp.process import Outlook, Posterior, Process, log_likelihood
from sondage.inference.model import Model
from sondage.inference.readings import MODESTY, Readings, Scaling

PEAK_WIDTH, DIP_WIDTH = 0.07, 0.02  # of each range
LIMIT = 3000.0  # spreads: an overflow code such as 9.9e37 need be no more absurd than this


def log_normal(error: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return np.asarray(-0.5 * (error**2 / variance + np.log(2 * np.pi * variance)))


def log_sum(logs: np.ndarray) -> np.ndarray:
    """log Σ exp over the last axis. SciPy's takes ten times as long on arrays this small."""
    return np.asarray(np.logaddexp.reduce(logs, axis=-1))


class Likelihood:
    """`peaks` are the runs at which the model has been given a narrow peak."""

    def __init__(
        self,
        model: Model,
        choices: np.ndarray,
        readings: Readings,
        scaling: Scaling,
        peaks: tuple[int, ...] = (),
    ) -> None:
        self.model, self.readings, self.scaling, self.peaks = model, readings, scaling, peaks
        self.x, y = readings.x, (readings.y - scaling.centre) / scaling.spread
        heights = y[list(peaks)] - MODESTY * readings.sought
        # A dip is given no room around it, or its neighbourhood would look worth exploring.
        widths = np.where(readings.sought & (heights < 0), DIP_WIDTH, PEAK_WIDTH)
        shapes = map(Peak, self.x[list(peaks)], np.maximum(np.abs(heights), 1), widths)
        self.process = Process(model.kernel or TwoScale(), model.mean, choices, tuple(shapes))
        limit = LIMIT + 10 * np.abs(heights).max(initial=0)
        self.y = np.clip(y, -limit, limit)
        self.stated = readings.credible_variance / scaling.spread / scaling.spread
        self.priors = self.process.priors() | model.noise.priors(self.stated)
        self.size = sum(prior.size for prior in self.priors.values())

    @cached_property
    def grade_prior(self) -> np.ndarray:
        """The log prior of each run's grades: (runs, grades)."""
        outliers = self.model.outliers
        doubting = outliers.inflation >= noise.SUSPICIOUS
        barred = np.outer(self.readings.trusted(self.peaks), doubting)
        logs = np.where(barred, -np.inf, outliers.log_prior)
        return np.asarray(logs - log_sum(logs)[:, None])

    def theta(self, z: np.ndarray) -> priors.Theta:
        return priors.named(self.priors, z)

    def ordinary_noise(self, theta: priors.Theta, runs: slice) -> np.ndarray:
        return self.model.noise.variance(theta, self.stated[runs])

    def noise(self, theta: priors.Theta, grades: np.ndarray) -> np.ndarray:
        ordinary, outliers = self.ordinary_noise(theta, slice(grades.shape[1])), self.model.outliers
        return np.asarray(ordinary * outliers.inflation[grades] + outliers.added[grades])

    def covariance(self, runs: int) -> Covariance:
        return self.process.triangle(self.x[:runs])

    def log_density(self, covariance: Covariance, z: np.ndarray, grades: np.ndarray) -> np.ndarray:
        """log p(readings | z, grades), in the user's units."""
        theta, runs = self.theta(z), grades.shape[1]
        scaled = log_likelihood(covariance, theta, self.y[:runs], self.noise(theta, grades))
        return np.asarray(scaled - runs * np.log(self.scaling.spread))

    def posterior(self, z: np.ndarray, grades: np.ndarray) -> Posterior:
        theta, runs = self.theta(z), grades.shape[1]
        variances = self.noise(theta, grades)
        return Posterior.given(self.process, theta, self.x[:runs], self.y[:runs], variances)

    def next_reading(self, members: Posterior) -> tuple[Outlook, np.ndarray, np.ndarray]:
        """The outlook at the next run and, for each grade, its noise and log p(reading, grade)."""
        run = len(members.x)
        at = members.at(self.x[run : run + 1])
        ordinary = self.ordinary_noise(members.theta, slice(run, run + 1))[:, 0]
        variances = self.model.outliers.variances(ordinary)
        density = log_normal(self.y[run] - at.mean, at.variance + members.jitter(at.x) + variances)
        return at, variances, density + self.grade_prior[run] - np.log(self.scaling.spread)
