"""A prior on a hyperparameter turns a standard normal number into a value.

So inference works on an unconstrained vector z whose prior is N(0, I).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from sondage import checks
from sondage.errors import SondageError
from sondage.parts import named

TAIL_FROM = 0.5  # the z at which a log-normal's upper tail begins: about the highest third


@named("prior", "lognormal")
@dataclass(frozen=True)
class LogNormal:
    """The value is positive, and its logarithm has spread `sd`.

    `upper_tail` adds to the spread of the highest third. That is how a length scale can become so
    long that its variable does nothing.
    """

    median: float
    sd: float
    upper_tail: float = 0.0

    def __post_init__(self) -> None:
        checks.positive(self.median, "A log-normal's median")
        checks.finite(self.upper_tail, "upper_tail")
        if checks.positive(self.sd, "A log-normal's sd") > 10:
            raise SondageError(
                f"A log-normal's sd is that of the logarithm, so {self.sd:g} is far too wide. "
                "0.1 is about 10 %, and 1 is a factor of 2.7."
            )

    def value(self, z: np.ndarray) -> np.ndarray:
        tail = self.upper_tail * np.maximum(z - TAIL_FROM, 0) if self.upper_tail else 0
        return self.median * np.exp(self.sd * z + tail)

    def standard(self, value: np.ndarray) -> np.ndarray:
        """The inverse of `value`."""
        with np.errstate(divide="ignore"):
            log = np.log(np.maximum(value, 0) / self.median)
        upper = (log + TAIL_FROM * self.upper_tail) / (self.sd + self.upper_tail)
        return np.where(log > TAIL_FROM * self.sd, upper, log / self.sd)


@named("prior", "normal")
@dataclass(frozen=True)
class Normal:
    """The value is normal, and so of either sign."""

    mean: float
    sd: float

    def __post_init__(self) -> None:
        checks.finite(self.mean, "A normal's mean")
        checks.positive(self.sd, "A normal's sd")

    def value(self, z: np.ndarray) -> np.ndarray:
        return self.mean + self.sd * z

    def standard(self, value: np.ndarray) -> np.ndarray:
        return (value - self.mean) / self.sd


@named("prior", "uniform")
@dataclass(frozen=True)
class Uniform:
    """Any value from `low` to `high` is equally likely."""

    low: float
    high: float

    def __post_init__(self) -> None:
        if checks.finite(self.low, "low") >= checks.finite(self.high, "high"):
            raise SondageError(f"low ({self.low:g}) must be below high ({self.high:g}).")

    def value(self, z: np.ndarray) -> np.ndarray:
        return self.low + (self.high - self.low) * ndtr(z)

    def standard(self, value: np.ndarray) -> np.ndarray:
        return ndtri(np.clip((value - self.low) / (self.high - self.low), 0, 1))


Prior = LogNormal | Normal | Uniform


@dataclass(frozen=True)
class Bounded:
    """This is a prior truncated to the values that it gives from z = `low` to z = `high`."""

    prior: Prior
    low: float
    high: float

    def value(self, z: np.ndarray) -> np.ndarray:
        # Mirrored into the lower tail and in logs, so that bounds far out keep their digits.
        side = -1 if self.low > -self.high else 1
        mixed = np.logaddexp(
            log_ndtr(-z) + log_ndtr(side * self.low), log_ndtr(z) + log_ndtr(side * self.high)
        )
        return self.prior.value(side * ndtri_exp(np.minimum(mixed, -1e-300)))
