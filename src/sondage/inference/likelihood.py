"""A likelihood binds a model to scaled readings, and gives the densities that a sampler needs.

A particle is a vector `z` of hyperparameters and a grade for each run absorbed so far. The number
of grades says how many of the readings a density covers.
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from sondage.errors import SondageError
from sondage.gp import noise
from sondage.gp.frame import Frame
from sondage.gp.hyperparameters import Formula, Hyperparameters, Theta, count
from sondage.gp.peaks import Peak
from sondage.gp.process import Conditioning, Outlook, Posterior, Process
from sondage.inference.constraints import Constraints
from sondage.inference.methods import SMC, Auto, Method, Mode
from sondage.inference.model import Model
from sondage.inference.readings import MODESTY, Readings, Scaling
from sondage.lazy import cached_property

PEAK_WIDTH, DIP_WIDTH = 0.07, 0.02  # of each range
LIMIT = 3000.0  # spreads: an overflow code such as 9.9e37 need be no more absurd than this
PEAK_ROOM = 10  # times the tallest peak's height, which is added to that limit
MAX_EXACT = 5000  # runs: memory grows with the square, and time with the cube
NEIGHBOURS = 6  # the runs whose stated noise tells of that at an untried point
SOFTENING = 0.01  # of the farthest one's squared distance, so that no weight is infinite
ALIASING_FROM = 8  # gaps along a variable, from which the least of them bounds its period
FIRST_NOISE = 0.04  # the ordinary variance, in squared spreads, before any is learnt


def log_normal(error: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return -0.5 * (error**2 / variance + np.log(2 * np.pi * variance))


def log_sum(logs: np.ndarray) -> np.ndarray:
    """log Σ exp over the last axis. SciPy's takes ten times as long on arrays this small."""
    return np.logaddexp.reduce(logs, axis=-1)


def _excess(name: str, least: float, values: Mapping[str, float]) -> float:
    return values[name] - least


class NextReadings(NamedTuple):
    """This is the outlook at some new runs, and what each grade would mean for them."""

    at: Outlook
    noise: np.ndarray  # (members, runs, grades)
    log_joint: np.ndarray  # log p(y, grade), in the same shape

    def noise_at(self, grades: np.ndarray) -> np.ndarray:
        return np.take_along_axis(self.noise, grades[..., None], axis=2)[..., 0]


class Likelihood:
    """This is a model bound to readings. It is given a narrow peak at each of the runs `peaks`."""

    def __init__(
        self,
        model: Model,
        frame: Frame,
        readings: Readings,
        scaling: Scaling,
        peaks: tuple[int, ...] = (),
    ) -> None:
        self.model, self.readings, self.scaling, self.peaks = model, readings, scaling, peaks
        self.x = readings.x
        y = (readings.y - scaling.centre) / scaling.spread
        heights = y[list(peaks)] - MODESTY * readings.sought
        # A dip is given no room around it, or its neighbourhood would look worth exploring.
        widths = np.where(readings.sought & (heights < 0), DIP_WIDTH, PEAK_WIDTH)
        shapes = map(Peak, self.x[list(peaks)], np.maximum(np.abs(heights), 1), widths)
        frame = replace(frame, centre=scaling.centre, spread=scaling.spread)
        self.process = Process(model.kernel, model.mean, frame, tuple(shapes))
        limit = LIMIT + PEAK_ROOM * np.abs(heights).max(initial=0)
        self.y = np.clip(y, -limit, limit)
        self.stated = readings.credible_variance / scaling.spread / scaling.spread
        of_noise = model.noise.parameters(frame)
        # Where every run states its noise, nothing can be learnt of any other.
        idle = [] if np.isnan(self.stated).any() else list(of_noise)
        self.hyperparameters = Hyperparameters(
            self.process.parameters() | of_noise, frame, model.priors, model.bounds, idle
        )

    @cached_property
    def constraints(self) -> Constraints:
        """The user's; and no learnt period is so short that evenly spaced runs would alias it."""
        functions = list(self.model.constraints)
        if not isinstance(self.method, SMC):
            for name, axis in self.hyperparameters.learnt_periods:
                codes = self.x[:, self.process.frame.axes.index(axis)]
                gaps = np.diff(np.unique(codes.round(6)))
                if len(gaps) >= ALIASING_FROM:
                    functions.append(partial(_excess, name, 2 * gaps.min() * axis.width))
        return Constraints(functions, self.hyperparameters)

    @cached_property
    def method(self) -> Method:
        given = self.model.inference
        rugged = len(self.hyperparameters.rugged) > 0 or isinstance(self.model.noise, noise.Field)
        return given.choice(len(self.y), rugged) if isinstance(given, Auto) else given

    @property
    def is_large(self) -> bool:
        """Whether its posterior is approximate."""
        return self.readings.are_many and isinstance(self.method, Mode)

    def require_exact(self) -> None:
        if (runs := len(self.y)) > MAX_EXACT:
            raise SondageError(
                f"This takes an exact Gaussian process, and so at most {MAX_EXACT} readings, not "
                f"{runs}. With their default inference, maps, regions and fits predict from more."
            )

    def on(self, runs: np.ndarray) -> "Likelihood":
        """Of only these runs, with the same hyperparameters."""
        part = copy(self)
        x, y, variance = self.readings.x[runs], self.readings.y[runs], self.readings.variance[runs]
        part.readings = replace(self.readings, x=x, y=y, variance=variance)
        part.x, part.y, part.stated = self.x[runs], self.y[runs], self.stated[runs]
        part.grade_prior, part.constraints = self.grade_prior[runs], self.constraints
        return part

    @cached_property
    def grade_prior(self) -> np.ndarray:
        """The log prior of each run's grades: (runs, grades)."""
        outliers = self.model.outliers
        if_trusted = np.where(outliers.is_outlier, -np.inf, outliers.log_prior)
        logs = np.array([outliers.log_prior, if_trusted])
        trusted = self.readings.trusted(None if self.model.local_outliers else self.peaks)
        return (logs - log_sum(logs)[:, None])[trusted.astype(int)]

    @property
    def log_jacobian(self) -> float:
        return self.process.frame.link.log_jacobian(self.readings.y)

    @property
    def first_grades(self) -> np.ndarray:
        """Ordinary, but for readings that are absurd on their face."""
        outliers = self.model.outliers
        variances = outliers.variances(np.array(FIRST_NOISE))
        misfit = np.abs(np.log(variances / (1 + self.y[:, None] ** 2)))
        return np.where(self.readings.believable, outliers.log_prior.argmax(), misfit.argmin(1))

    def allowed(self, grades: np.ndarray) -> np.ndarray:
        """A repeat can confirm an earlier run, and so bar the grades that doubted it."""
        runs = grades.shape[-1]
        barred = np.isinf(self.grade_prior[np.arange(runs), grades])
        return np.where(barred, self.grade_prior[:runs].argmax(axis=1), grades)

    def continues(self, old: "Likelihood") -> bool:
        """Whether the old one's readings have the same density here, given their grades."""
        if (self.scaling, self.peaks) != (old.scaling, old.peaks):
            return False
        return np.array_equal(self.stated[: len(old.y)], old.stated, equal_nan=True)

    def theta(self, z: np.ndarray) -> Theta:
        return self.hyperparameters.theta(z)

    def unstated_noise(self, x: np.ndarray) -> Formula:
        return self.model.noise.at(x, self.process.frame)

    def ordinary_noise(self, theta: Theta, runs: slice = slice(None)) -> np.ndarray:
        stated = self.stated[runs]
        return np.where(np.isnan(stated), self.unstated_noise(self.x[runs])(theta).values, stated)

    def noise(self, theta: Theta, grades: np.ndarray) -> np.ndarray:
        outliers = self.model.outliers
        ordinary = self.ordinary_noise(theta, slice(grades.shape[1]))
        return ordinary * outliers.inflation[grades] + outliers.added[grades]

    def expected_noise(self, theta: Theta, x: np.ndarray) -> np.ndarray:
        """A new run is expected to be like most so far: with its noise stated, or not.

        Stated noise is carried over from the nearest runs, as a mean of their standard deviations
        weighted by the inverse square of the distance.
        """
        known = self.stated[~np.isnan(self.stated)]
        if not self.mostly_stated:
            return self.unstated_noise(x)(theta).values
        if not np.ptp(known):
            return np.full((count(theta), len(x)), known[0])
        gaps, nearest = self._stating.query(x, range(1, min(NEIGHBOURS, len(known)) + 1))
        weights = 1 / (gaps**2 + SOFTENING * gaps[:, -1:] ** 2 + 1e-12)
        sd = (weights * np.sqrt(known[nearest])).sum(axis=1) / weights.sum(axis=1)
        return np.tile(sd**2, (count(theta), 1))

    @cached_property
    def mostly_stated(self) -> bool:
        return bool(2 * np.isnan(self.stated).sum() < len(self.stated))

    @cached_property
    def _stating(self) -> "scipy.spatial.KDTree":
        return scipy.spatial.KDTree(self.x[~np.isnan(self.stated)])

    def conditioning(self, runs: int) -> Conditioning:
        self.require_exact()
        return Conditioning(self.process, self.x[:runs], self.y[:runs])

    def log_density(self, prior: Conditioning, z: np.ndarray, grades: np.ndarray) -> np.ndarray:
        """log p(readings | z, grades), in the user's units."""
        theta = self.theta(z)
        scaled = prior.log_likelihood(theta, self.noise(theta, grades))
        return scaled - grades.shape[1] * np.log(self.scaling.spread)

    def posterior(self, z: np.ndarray, grades: np.ndarray) -> Posterior:
        theta = self.theta(z)
        return self.conditioning(grades.shape[1]).posterior(theta, self.noise(theta, grades))

    def next_readings(self, members: Posterior, count: int) -> NextReadings:
        runs = slice(len(members.x), len(members.x) + count)
        at = members.at(self.x[runs])
        variances = self.model.outliers.variances(self.ordinary_noise(members.theta, runs))
        response = (at.variance + members.jitter(at.x))[..., None]
        density = log_normal((self.y[runs] - at.mean)[..., None], response + variances)
        log_joint = density + self.grade_prior[runs] - np.log(self.scaling.spread)
        return NextReadings(at, variances, log_joint)
