"""Stationary kernels are functions of r² = Σ (gap / length)², with a length for each variable.

The gap between two different levels of a choice is 1.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
import scipy

from sondage import checks
from sondage.errors import SondageError
from sondage.evenly import pieces
from sondage.gp.frame import Frame
from sondage.gp.hyperparameters import (
    BLOCK,
    Evaluated,
    Formula,
    Parameter,
    Parameters,
    Theta,
    blocks,
    select,
)
from sondage.gp.kernels.algebra import SIGNAL, Kernel, clipped_exp, variables
from sondage.gp.pairs import Grid, Pairs
from sondage.gp.priors import LogNormal
from sondage.parts import named

LENGTH, LENGTH_SD = 0.4, 1.1  # the prior's median, in ranges, for two variables; the sd of its log
IDLE_TAIL = 0.8  # added to that sd for long lengths, so that a variable can do nothing
CHOICE_LENGTH = LogNormal(2.0, 0.8)  # in gaps between levels
# Ranges are chosen with one purpose, so a response that is smooth along some tends to be along all.
ALIKE, ALIKENESS = LogNormal(0.25, 0.9, 1.5), 0.5  # for one variable; the correlation of two
GROWTH = 0.6  # the median grows with this power of the number of variables

Cotangents = tuple[np.ndarray, dict[str, np.ndarray]]  # a gradient by r², and one by theta


def matern(squared: np.ndarray, nu: float, fineness: float = 1.0) -> np.ndarray:
    """The correlation at r = fineness · √squared, in place wherever that spares memory traffic.

    With s = √(2ν) r it is e⁻ˢ, (1 + s) e⁻ˢ and (1 + s + s²/3) e⁻ˢ for ν = 1/2, 3/2 and 5/2, and
    exp(−r²/2) in the limit.
    """
    if nu == math.inf:
        return clipped_exp(squared * (-0.5 * fineness**2))
    minus_s = np.sqrt(squared)
    minus_s *= -math.sqrt(2 * nu) * fineness
    decay = clipped_exp(minus_s.copy() if nu > 0.5 else minus_s)
    if nu == 2.5:
        minus_s -= squared * (5 / 3 * fineness**2)
    if nu > 0.5:
        decay *= np.subtract(1, minus_s, out=minus_s)
    return decay


def matern_slope(squared: np.ndarray, nu: float, fineness: float = 1.0) -> np.ndarray:
    """The derivative by `squared`: −ν / (2ν − 2) times the family's next rougher member."""
    if nu == 0.5:
        slope = matern(squared, nu, fineness) / np.sqrt(np.where(squared > 0, squared, np.inf))
        slope *= -0.5 * fineness
        return slope
    ratio = 1.0 if nu == math.inf else nu / (nu - 1)
    slope = matern(squared, nu - 1, fineness * math.sqrt(ratio))
    slope *= -0.5 * ratio * fineness**2
    return slope


@dataclass(frozen=True)
class Stationary(Kernel):
    on: tuple[str | int, ...] = field(default=(), kw_only=True)  # the only variables that matter

    def __post_init__(self) -> None:
        object.__setattr__(self, "on", variables(self.on))

    @abstractmethod
    def profile(self, squared: np.ndarray, theta: Theta) -> np.ndarray:
        """The covariance at r² = `squared`: (members, pairs)."""

    @abstractmethod
    def profile_vjp(self, squared: np.ndarray, theta: Theta, gradient: np.ndarray) -> Cotangents:
        """For one member, and for the hyperparameters other than the lengths and the signal."""

    def parameters(self, frame: Frame) -> Parameters:
        numbers, choices = (tuple(frame.axes[i] for i in kind) for kind in frame.columns(self.on))
        median = LENGTH * math.sqrt(len(numbers + choices) / 2)
        return {
            "signal": SIGNAL,
            "length": Parameter(LogNormal(median, LENGTH_SD, IDLE_TAIL), len(numbers), numbers),
            "choice_length": Parameter(CHOICE_LENGTH, len(choices), choices),
        }

    def variance(self, theta: Theta, x: np.ndarray, frame: Frame) -> np.ndarray:
        return theta["signal"] ** 2

    def squared_gaps(self, pairs: Pairs, frame: Frame) -> np.ndarray:
        """(variables, pairs), with the numbers first."""
        numbers, choices = frame.columns(self.on)
        gaps = pairs.gaps(numbers + choices)
        gaps *= gaps
        np.minimum(gaps[len(numbers) :], 1, out=gaps[len(numbers) :])
        return gaps

    def between(self, pairs: Pairs, frame: Frame) -> Formula:
        gaps_once = cache(partial(self.squared_gaps, pairs, frame))
        numbers, choices = frame.columns(self.on)

        def covariance(theta: Theta) -> Evaluated:
            weights = inverse_squared_lengths(theta)
            if len(weights) == 1 and isinstance(pairs, Grid) and not choices:
                # No gap along each variable is kept, since no other member would share it.
                a, b = (x[:, numbers] / theta["length"] for x in (pairs.a, pairs.b))
                squared = scipy.spatial.distance.cdist(a, b, "sqeuclidean").reshape(1, -1)
                for part in pieces(squared.size, BLOCK):
                    squared[:, part] = self.profile(squared[:, part], theta)
                parts = [squared]
            else:
                parts = [
                    self.profile(weights[members] @ gaps_once(), select(theta, members))
                    for members in blocks(len(weights), gaps_once().shape[1])
                ]

            def vjp(gradient: np.ndarray) -> dict[str, np.ndarray]:
                gaps = gaps_once()
                by_squared, by_theta = self.profile_vjp(weights[0] @ gaps, theta, gradient)
                by_signal = 2 * (parts[0][0] @ gradient) / theta["signal"][0]
                return by_theta | lengths_vjp(theta, gaps @ by_squared) | {"signal": by_signal}

            return Evaluated(parts[0] if len(parts) == 1 else np.concatenate(parts), vjp)

        return covariance


def inverse_squared_lengths(theta: Theta) -> np.ndarray:
    return np.concatenate([theta["length"], theta["choice_length"]], axis=1) ** -2


def lengths_vjp(theta: Theta, by_weight: np.ndarray) -> dict[str, np.ndarray]:
    by_length = -2 * inverse_squared_lengths(theta)[0] ** 1.5 * by_weight
    numbers = theta["length"].shape[1]
    return {"length": by_length[:numbers], "choice_length": by_length[numbers:]}


@named("kernel", "squared-exponential", nu=math.inf)
@named("kernel", "matern52", nu=2.5)
@named("kernel", "matern32", nu=1.5)
@named("kernel", "matern12", nu=0.5)
@dataclass(frozen=True)
class Matern(Stationary):
    """The Matérn kernel's smoothness `nu` is 0.5 (rough), 1.5, 2.5 or inf (smooth)."""

    nu: float = 2.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nu not in (0.5, 1.5, 2.5, math.inf):
            raise SondageError(f"nu must be 0.5, 1.5, 2.5 or inf, not {self.nu!r}.")

    def profile(self, squared: np.ndarray, theta: Theta) -> np.ndarray:
        correlation = matern(squared, self.nu)
        correlation *= theta["signal"] ** 2
        return correlation

    def profile_vjp(self, squared: np.ndarray, theta: Theta, gradient: np.ndarray) -> Cotangents:
        slope = matern_slope(squared, self.nu)
        slope *= gradient
        slope *= theta["signal"][0] ** 2
        return slope, {}


def SquaredExponential(*, on: tuple[str | int, ...] = ()) -> Matern:  # noqa: N802
    """The infinitely smooth limit of the Matérn family."""
    return Matern(math.inf, on=on)


@named("kernel", "two-scale")
@dataclass(frozen=True)
class TwoScale(Stationary):
    """The response is smooth, plus as much fine and rough detail as the data call for.

    `detail` is the prior median of the rough part's size, relative to the smooth part's, and
    `width` the sd of its logarithm. Its length scales are `fineness` times shorter.
    """

    detail: float = 0.01
    fineness: float = 6.0
    width: float = 2.2

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.positive(self.detail, "detail")
        checks.positive(self.fineness, "fineness")
        checks.positive(self.width, "width")

    def parameters(self, frame: Frame) -> Parameters:
        usual = super().parameters(frame)
        count = usual["length"].size + usual["choice_length"].size
        prior = replace(ALIKE, median=ALIKE.median * count**GROWTH)
        return usual | {
            "length": replace(usual["length"], prior=prior, correlation=ALIKENESS),
            "detail": Parameter(LogNormal(self.detail, self.width)),
        }

    def profile(self, squared: np.ndarray, theta: Theta) -> np.ndarray:
        smooth, rough = matern(squared, math.inf), matern(squared, 1.5, self.fineness)
        smooth_variance = theta["signal"] ** 2 / (1 + theta["detail"] ** 2)
        smooth *= smooth_variance
        rough *= smooth_variance * theta["detail"] ** 2
        smooth += rough
        return smooth

    def profile_vjp(self, squared: np.ndarray, theta: Theta, gradient: np.ndarray) -> Cotangents:
        detail = theta["detail"][0]
        smooth = matern(squared, math.inf)
        smooth_variance = theta["signal"][0] ** 2 / (1 + detail**2)
        lead = matern(squared, 1.5, self.fineness) @ gradient - smooth @ gradient
        slope = detail**2 * matern_slope(squared, 1.5, self.fineness) - 0.5 * smooth
        by_detail = 2 * detail * smooth_variance / (1 + detail**2) * lead
        return smooth_variance * slope * gradient, {"detail": by_detail}


@named("kernel", "any-smoothness")
@dataclass(frozen=True)
class AnySmoothness(Stationary):
    """This is Matérn 5/2, plus a learnt share of Matérn 3/2 and 1/2 at a learnt finer scale.

    With s = √3 fineness r, the fine part is (1 + s / (1 + grit²)) e⁻ˢ, so `grit` turns it from
    once differentiable into as rough as a random walk.
    """

    def parameters(self, frame: Frame) -> Parameters:
        return super().parameters(frame) | {
            "signal": Parameter(LogNormal(1.2, 1.0), amplitude=True),
            "detail": Parameter(LogNormal(0.3, 1.5)),
            "fineness": Parameter(LogNormal(3.0, 0.7)),
            "grit": Parameter(LogNormal(0.1, 1.5)),
        }

    def profile(self, squared: np.ndarray, theta: Theta) -> np.ndarray:
        smooth = matern(squared, 2.5)
        fine = np.sqrt(squared)
        fine *= -math.sqrt(3) * theta["fineness"]
        decay = clipped_exp(fine.copy())
        odds = theta["detail"] ** 2
        fine *= -odds / (1 + theta["grit"] ** 2)
        fine += odds
        fine *= decay
        smooth += fine
        smooth *= theta["signal"] ** 2 / (1 + odds)
        return smooth

    def profile_vjp(self, squared: np.ndarray, theta: Theta, gradient: np.ndarray) -> Cotangents:
        detail, fineness, grit = theta["detail"][0], theta["fineness"][0], theta["grit"][0]
        size = theta["signal"][0] ** 2 / (1 + detail**2)
        kept = 1 / (1 + grit**2)
        s = math.sqrt(3) * fineness * np.sqrt(squared)
        decay = gradient * clipped_exp(-s)
        by_log_s = size * detail**2 * (kept - 1 - kept * s) * s * decay
        lead = decay.sum() + kept * (s @ decay) - matern(squared, 2.5) @ gradient
        through_smooth = size * gradient * matern_slope(squared, 2.5)
        through_fine = by_log_s / (2 * squared + 1e-300)
        return through_smooth + through_fine, {
            "detail": 2 * detail * size / (1 + detail**2) * lead,
            "fineness": by_log_s.sum() / fineness,
            "grit": -2 * grit * kept**2 * size * detail**2 * (s @ decay),
        }
