"""Noise: its variance, and the chance that a reading is far worse than that.

An outlier prior gives each run a grade, one of a fixed list. `variances` maps a run's ordinary
noise variance to its variance at each grade, along a new last axis.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_softmax

from sondage import checks
from sondage.errors import SondageError
from sondage.gp.priors import LogNormal, Priors, Theta

SUSPICIOUS = 7.0  # a run is an outlier from this many times the ordinary variance

# The tail's standard deviations, in units of the readings' spread, and their shares.
TAIL = np.array([0.3, 1.0, 3.0, 10.0, 100.0, 1000.0])
TAIL_SHARES = np.array([0.03, 0.17, 0.6, 0.15, 0.03, 0.02])


@dataclass(frozen=True)
class Learnt:
    """One learnt noise level, for the runs that state none of their own.

    `typical` is the prior median of its standard deviation, in spreads of the readings.
    """

    typical: float = 0.2

    def __post_init__(self) -> None:
        checks.positive(self.typical, "typical")

    def priors(self, stated: np.ndarray) -> Priors:
        return {"noise": LogNormal(self.typical, 0.9, amplitude=True)}

    def variance(self, theta: Theta, stated: np.ndarray) -> np.ndarray:
        """(members, runs), from the stated variances: NaN where there is none."""
        return np.where(np.isnan(stated), theta["noise"] ** 2, stated)


@dataclass(frozen=True)
class Measured:
    """Every run must state its own noise."""

    def priors(self, stated: np.ndarray) -> Priors:
        if np.isnan(stated).any():
            raise SondageError("With measured noise, every reading needs its own sd or variance.")
        return {}

    def variance(self, theta: Theta, stated: np.ndarray) -> np.ndarray:
        return np.tile(stated, (len(theta["signal"]), 1))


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

    def variances(self, ordinary: np.ndarray) -> np.ndarray:
        return np.asarray(ordinary[..., None] * self.inflation + self.added)


@dataclass(frozen=True)
class SpikeAndTail(NoOutliers):
    """Most readings are ordinary. A share, `rate`, are wrong by anything up to 1000 spreads."""

    rate: float = 0.04

    def __post_init__(self) -> None:
        if checks.positive(self.rate, "rate") >= 0.5:
            raise SondageError(f"rate must be below 0.5, not {self.rate:g}.")

    @cached_property
    def log_prior(self) -> np.ndarray:
        return np.asarray(np.log([1 - self.rate, *(self.rate * TAIL_SHARES)]))

    @cached_property
    def inflation(self) -> np.ndarray:
        return np.array([1.0] + [SUSPICIOUS] * len(TAIL))

    @cached_property
    def added(self) -> np.ndarray:
        return np.array([0.0, *TAIL**2])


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
        return np.asarray(np.exp(np.arange(-3.5, 24, min(0.7, 1.4 / np.sqrt(self.degrees)))))

    @cached_property
    def log_prior(self) -> np.ndarray:
        return np.asarray(
            log_softmax(-self.degrees / 2 * (np.log(self.inflation) + 1 / self.inflation))
        )
