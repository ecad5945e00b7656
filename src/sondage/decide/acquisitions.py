"""Acquisitions: what a run at each candidate is worth, in the user's units. More is better."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import ndtr, stdtr

from sondage import checks
from sondage.decide.gain import gain_in_utility, improvement
from sondage.errors import SondageError
from sondage.gp import own
from sondage.gp.frame import Columns, Frame
from sondage.gp.priors import Prior
from sondage.parts import Own, base, named
from sondage.surrogate.mixture import Mixture

Score = Callable[[np.ndarray], np.ndarray]

TAILS = 4  # degrees of freedom


@dataclass(frozen=True)
class Situation:
    mixture: Mixture
    decisions: np.ndarray  # the settings that might be recommended, the present best first
    reference: Callable[[], np.ndarray]  # points that stand for the whole space
    rng: np.random.Generator
    ahead: float = 0.0  # the share of the campaign that comes after this run

    @property
    def unit(self) -> float:
        """What one scaled unit is worth at the present best."""
        frame = self.mixture.frame
        if frame.is_straight:
            return frame.spread
        return float(frame.slope(self.mixture.mean(self.decisions[:1]))[0])


@base("acquisition")
class Acquisition(ABC):
    title: ClassVar[str] = "score"
    decisions = "space"  # where `best` may lie
    sign: ClassVar[int] = 0  # 1 if it makes no sense when minimising, and −1 when maximising
    is_gain: ClassVar[bool] = True  # is it never negative, so that a cost can divide it?
    is_repeatable: ClassVar[bool] = True  # does a point score the same in every call?

    @abstractmethod
    def score(self, now: Situation) -> Score: ...


@named("acquisition", "egu")
@dataclass(frozen=True)
class EGU(Acquisition):
    """Expected Gain in Utility: how much better the final choice should be after one more run.

    That choice is made among the "tried" settings or anywhere in the "space". With `look_ahead`, a
    reading counts for up to twice as much while there are runs left to follow it up.
    """

    decisions: str = "space"
    look_ahead: bool = True
    title = "expected gain"

    def __post_init__(self) -> None:
        checks.among(self.decisions, ("space", "tried"), "The decision set")
        if not isinstance(self.look_ahead, bool):
            raise SondageError(f"look_ahead must be true or false, not {self.look_ahead!r}.")

    def score(self, now: Situation) -> Score:
        """Each candidate joins the decisions for its own score."""
        mixture, unit = now.mixture, now.unit
        options = mixture.at(now.decisions)

        def gain(x: np.ndarray) -> np.ndarray:
            at = mixture.at(x)
            means = np.empty((len(x), len(mixture.weights), len(now.decisions) + 1))
            covariances = np.empty_like(means)
            means[..., :-1], means[..., -1] = options.mean, at.mean.T
            covariances[..., :-1] = mixture.covariance(at, options).transpose(1, 0, 2)
            covariances[..., -1] = at.variance.T
            covariances *= 1 + now.ahead
            sd = np.sqrt(at.variance + mixture.scatter(at))
            return unit * gain_in_utility(mixture.weights, at.mean.T, sd.T, means, covariances)

        return gain


@named("acquisition", "expected-improvement")
@dataclass(frozen=True)
class ExpectedImprovement(Acquisition):
    """How far the true response at a candidate should beat the best tried setting's mean."""

    title, decisions = "expected improvement", "tried"

    def score(self, now: Situation) -> Score:
        incumbent, unit = now.mixture.means(now.decisions[:1]), now.unit

        def gain(x: np.ndarray) -> np.ndarray:
            means, sds = now.mixture.moments(x)
            return unit * now.mixture.weights @ improvement(means - incumbent, sds)

        return gain


@named("acquisition", "probability-of-improvement")
@dataclass(frozen=True)
class ProbabilityOfImprovement(Acquisition):
    """The chance that it beats that mean by `margin`: by default, 1 % of the readings' spread."""

    margin: float | None = None
    title, decisions = "probability of improvement", "tried"

    def __post_init__(self) -> None:
        checks.finite(self.margin or 0, "margin")

    def score(self, now: Situation) -> Score:
        margin = 0.01 if self.margin is None else self.margin / now.unit
        hurdle = now.mixture.means(now.decisions[:1]) + margin

        def chance(x: np.ndarray) -> np.ndarray:
            means, sds = now.mixture.moments(x)
            return now.mixture.weights @ ndtr((means - hurdle) / sds)

        return chance


@named("acquisition", "probability")
@dataclass(frozen=True, kw_only=True)
class Probability(Acquisition):
    """Noack and Reyes' equation 11: the chance of a true response below, above, or between."""

    below: float = math.inf
    above: float = -math.inf
    title = "probability"

    def __post_init__(self) -> None:
        checks.settle_band(self)

    def score(self, now: Situation) -> Score:
        return lambda x: now.mixture.probability(x, self.above, self.below)


def _variance(mixture: Mixture, x: np.ndarray) -> np.ndarray:
    _, sd = mixture.in_units(x)
    return sd**2


@named("acquisition", "variance")
@dataclass(frozen=True)
class Variance(Acquisition):
    """The true response's variance."""

    title = "variance"

    def score(self, now: Situation) -> Score:
        return lambda x: _variance(now.mixture, x)


@named("acquisition", "gradient-variance")
@dataclass(frozen=True)
class GradientVariance(Acquisition):
    """The variance times the mean's steepness, with each variable measured in its range."""

    title = "gradient-weighted variance"

    def score(self, now: Situation) -> Score:
        now.mixture.frame.numbers((), "A gradient")

        def weighted(x: np.ndarray) -> np.ndarray:
            steepness = np.sqrt(np.nansum(now.mixture.gradient(x) ** 2, axis=1))
            return steepness * _variance(now.mixture, x)

        return weighted


class Integrated(Acquisition):
    """The mean over the space of `worth` × how far a reading would lower the variance there."""

    @abstractmethod
    def worth(self, frame: Frame, mean: np.ndarray, variance: np.ndarray) -> np.ndarray: ...

    def score(self, now: Situation) -> Score:
        mixture = now.mixture
        everywhere = mixture.at(now.reference())
        floor = mixture.jitter(everywhere.x)
        worth = self.worth(mixture.frame, everywhere.mean, everywhere.variance + floor)

        def fall(x: np.ndarray) -> np.ndarray:
            at = mixture.at(x)
            explained = (worth[:, None] @ mixture.covariance(everywhere, at) ** 2)[:, 0]
            total = at.variance + mixture.scatter(at)
            return mixture.weights @ (explained / total) / len(everywhere.x)

        return fall


@named("acquisition", "integrated-variance")
@dataclass(frozen=True)
class IntegratedVariance(Integrated):
    """How far a reading would lower the variance, on average over the whole space."""

    title = "fall in the mean variance"

    def worth(self, frame: Frame, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        return frame.slope(mean) ** 2


@named("acquisition", "misclassification")
@dataclass(frozen=True, kw_only=True)
class Misclassification(Integrated):
    """How much of the space a reading should move to the right side of a region's edge.

    Each place counts with the square of its chance of being on the wrong side, since one reading
    rarely overturns a likely answer, times the share of its variance that the reading explains.
    The chance has heavy tails, which keeps up the search for islands.
    """

    below: float = math.inf
    above: float = -math.inf
    title = "gain in knowing the edge"

    def __post_init__(self) -> None:
        checks.settle_band(self)

    def worth(self, frame: Frame, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        low, high = (
            stdtr(TAILS, (end - mean) / np.sqrt(variance))
            for end in frame.band(self.above, self.below)
        )
        return np.minimum(high - low, low + 1 - high) ** 2 * 2 / variance


@named("acquisition", "information-gain")
@dataclass(frozen=True)
class InformationGain(Acquisition):
    """What a reading would tell of the response, in nats: ½ log(1 + variance / noise)."""

    title = "information gain"

    def score(self, now: Situation) -> Score:
        mixture = now.mixture

        def gain(x: np.ndarray) -> np.ndarray:
            at = mixture.at(x)
            ratio = at.variance / mixture.scatter(at)
            return mixture.weights @ np.log1p(ratio) / 2

        return gain


@named("acquisition", "upper-confidence-bound")
@dataclass(frozen=True)
class UpperConfidenceBound(Acquisition):
    """mean + `sds` standard deviations."""

    sds: float = 2.0
    title, sign, is_gain = "upper confidence bound", 1, False

    def __post_init__(self) -> None:
        checks.finite(self.sds, "sds")

    def score(self, now: Situation) -> Score:
        def bound(x: np.ndarray) -> np.ndarray:
            mean, sd = now.mixture.in_units(x)
            return self.sign * mean + self.sds * sd

        return bound


@named("acquisition", "lower-confidence-bound")
@dataclass(frozen=True)
class LowerConfidenceBound(UpperConfidenceBound):
    """−(mean − `sds` standard deviations)."""

    title, sign = "negative of the lower confidence bound", -1


@named("acquisition", "thompson")
@dataclass(frozen=True)
class Thompson(Acquisition):
    """One whole function, drawn from the belief; its negative when minimising."""

    title, is_gain, is_repeatable = "value of a function drawn from the belief", False, False

    def score(self, now: Situation) -> Score:
        return lambda x: now.mixture.frame.link.sign * now.mixture.sample(x, 1, now.rng)[0]


class OwnAcquisition(Own, Acquisition, role="acquisition"):
    """`function(x, predicted, *, options)`, of a mapping of the variables and their `Prediction`.

    An option that has a prior is drawn afresh for each run.
    """

    @property
    def title(self) -> str:  # type: ignore[override]
        return self.label

    def score(self, now: Situation) -> Score:
        values = {
            name: float(given.value(now.rng.normal(size=()))) if isinstance(given, Prior) else given
            for name, given in self.options.items()
        }
        frame, predict = now.mixture.frame, now.mixture.predict
        return lambda x: own.call(self, (len(x),), Columns(frame, x), predict(x), **values)
