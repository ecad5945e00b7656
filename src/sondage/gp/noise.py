"""A noise model gives the variance of the runs that state none of their own.

An outlier prior gives each run a grade, one of a fixed list. `variances` maps a run's ordinary
noise variance to its variance at each grade, along a new last axis.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from sondage import checks
from sondage.errors import SondageError
from sondage.gp import fields, own
from sondage.gp.frame import Frame
from sondage.gp.hyperparameters import Evaluated, Formula, Parameter, Parameters, Theta, count
from sondage.gp.priors import LogNormal
from sondage.lazy import cached_property
from sondage.parts import Own, base, named

SUSPICIOUS = 7.0  # a run is an outlier from this many times the ordinary variance

# The tail's standard deviations, in units of the readings' spread, and their shares.
TAIL = np.array([0.3, 1.0, 3.0, 10.0, 100.0, 1000.0])
TAIL_SHARES = np.array([0.03, 0.17, 0.6, 0.15, 0.03, 0.02])

LOG_INFLATIONS = (-3.5, 24)  # the ends of the Student-t grid, which holds to 3000 sd
FIELD_SIZE = 24  # basis functions, by default


@base("noise")
class Noise:
    def stated(self, y: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The variances that are known before any fitting, in the user's units; NaN elsewhere."""
        return variance

    def parameters(self, frame: Frame) -> Parameters:
        return {}

    def at(self, x: np.ndarray, frame: Frame) -> Formula:
        """The variance on the scaled problem."""
        return lambda theta: Evaluated(np.zeros((count(theta), len(x))), lambda gradient: {})


@named("noise", "learnt")
@dataclass(frozen=True)
class Learnt(Noise):
    """The noise has one learnt sd, with a log-normal prior in spreads of the readings."""

    typical: float = 0.14
    width: float = 1.1
    least: float = 0.0  # a floor

    def __post_init__(self) -> None:
        checks.positive(self.typical, "typical")
        checks.positive(self.width, "width")
        checks.finite(self.least, "least")

    def parameters(self, frame: Frame) -> Parameters:
        return {"noise": Parameter(LogNormal(self.typical, self.width), amplitude=True)}

    def at(self, x: np.ndarray, frame: Frame) -> Formula:
        return lambda theta: Evaluated(
            np.repeat(theta["noise"] ** 2 + self.least**2, len(x), axis=1),
            lambda gradient: {"noise": 2 * theta["noise"][0] * gradient.sum()},
        )


@named("noise", "field")
@dataclass(frozen=True)
class Field(Learnt):
    """The noise is a learnt level times exp(field), of `size` basis functions and spread `sd`."""

    size: int | None = None
    sd: float = 0.8

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "size", fields.checked_size(self.size))

    def _size(self, frame: Frame) -> int:
        return fields.sized(self.size, FIELD_SIZE, frame)

    def parameters(self, frame: Frame) -> Parameters:
        field = fields.parameter(frame, self._size(frame), self.sd)
        return super().parameters(frame) | {"noise_field": field}

    def at(self, x: np.ndarray, frame: Frame) -> Formula:
        factor = fields.factor(x, frame, self._size(frame), "noise_field")

        def variance(theta: Theta) -> Evaluated:
            level, local = theta["noise"], factor(theta)

            def vjp(gradient: np.ndarray) -> dict[str, np.ndarray]:
                by_sd = 2 * level[0] * local.values[0] * gradient
                return local.vjp(by_sd * level[0]) | {"noise": by_sd @ local.values[0]}

            return Evaluated((level * local.values) ** 2 + self.least**2, vjp)

        return variance


@named("noise", "fixed")
@dataclass(frozen=True)
class Fixed(Noise):
    """The noise has a known standard deviation, in the result's unit."""

    sd: float

    def __post_init__(self) -> None:
        if checks.finite(self.sd, "sd") < 0:
            raise SondageError(f"sd cannot be negative, but is {self.sd:g}.")

    def stated(self, y: np.ndarray, variance: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(variance), self.sd**2, variance)


@named("noise", "measured")
@dataclass(frozen=True)
class Measured(Noise):
    """Every run must state its own noise."""

    def stated(self, y: np.ndarray, variance: np.ndarray) -> np.ndarray:
        if np.isnan(variance).any():
            raise SondageError("With measured noise, every reading needs its own sd or variance.")
        return variance


@named("noise", "counts")
@dataclass(frozen=True)
class Counts(Noise):
    """Readings are Poisson counts. The true response is their rate, which is never negative."""

    def stated(self, y: np.ndarray, variance: np.ndarray) -> np.ndarray:
        if (y < 0).any():
            raise SondageError(f"Counts cannot be negative, but one reading is {y.min():g}.")
        return np.where(np.isnan(variance), y, variance)


class OwnNoise(Own, Noise, role="noise"):
    """`function(x, *, hyperparameters)` gives the variance, in the square of the result's unit."""

    def parameters(self, frame: Frame) -> Parameters:
        return own.parameters(self, "noise.")

    def at(self, x: np.ndarray, frame: Frame) -> Formula:
        variance = own.formula(self, frame, [(x, np.arange(len(x)))], "noise.")
        unit = frame.spread**2

        def scaled(theta: Theta) -> Evaluated:
            found = variance(theta)
            if (least := found.values.min(initial=0)) < 0:
                raise own.NotFinite(f"The noise {self.label} gave a negative variance: {least:g}.")
            return Evaluated(found.values / unit, lambda gradient: found.vjp(gradient / unit))

        return scaled


@named("outliers", "none")
@dataclass(frozen=True)
class NoOutliers:
    """Every reading is taken at its word."""

    @cached_property
    def log_prior(self) -> np.ndarray:
        return np.zeros(1)

    @cached_property
    def inflation(self) -> np.ndarray:
        """The factor on the ordinary variance, at each grade."""
        return np.ones(1)

    @cached_property
    def added(self) -> np.ndarray:
        """Variance added on top, so that a run with no stated noise can still be wrong."""
        return np.zeros_like(self.inflation)

    @cached_property
    def is_outlier(self) -> np.ndarray:
        """Whether each grade counts as an outlier's."""
        return self.inflation >= SUSPICIOUS

    def variances(self, ordinary: np.ndarray) -> np.ndarray:
        return ordinary[..., None] * self.inflation + self.added


@named("outliers", "spike-and-tail")
@dataclass(frozen=True)
class SpikeAndTail(NoOutliers):
    """Most readings are ordinary. A share, `rate`, are wrong by anything up to 1000 spreads."""

    rate: float = 0.04

    def __post_init__(self) -> None:
        if checks.positive(self.rate, "rate") >= 0.5:
            raise SondageError(f"rate must be below 0.5, not {self.rate:g}.")

    @cached_property
    def log_prior(self) -> np.ndarray:
        return np.log([1 - self.rate, *(self.rate * TAIL_SHARES)])

    @cached_property
    def inflation(self) -> np.ndarray:
        return np.array([1.0] + [SUSPICIOUS] * len(TAIL))

    @cached_property
    def added(self) -> np.ndarray:
        return np.array([0.0, *TAIL**2])


@named("outliers", "student-t")
@dataclass(frozen=True)
class StudentT(NoOutliers):
    """Each run's precision is Gamma(degrees / 2, degrees / 2), as in Woods and Waite.

    The grades are the trapezoid rule in the log precision. Unlike Gauss-Laguerre nodes, they stay
    accurate thousands of standard deviations out, which is where outliers are.
    """

    degrees: float = 4.0

    def __post_init__(self) -> None:
        if not 1 <= checks.finite(self.degrees, "degrees") <= 30:
            raise SondageError(f"degrees must be from 1 to 30, not {self.degrees:g}.")

    @cached_property
    def inflation(self) -> np.ndarray:
        step = min(0.7, 1.4 / np.sqrt(self.degrees))  # more degrees make a narrower prior
        return np.exp(np.arange(*LOG_INFLATIONS, step))

    @cached_property
    def log_prior(self) -> np.ndarray:
        return log_softmax(-self.degrees / 2 * (np.log(self.inflation) + 1 / self.inflation))
