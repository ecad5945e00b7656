"""Weighted Gaussian processes: all that predictions and acquisitions need to know."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from sondage.errors import SondageError
from sondage.evenly import pieces
from sondage.gp.bends import Straight
from sondage.gp.frame import Frame
from sondage.gp.hyperparameters import Theta
from sondage.gp.process import Members, Outlook, factors
from sondage.inference.executors import spread
from sondage.inference.local import LocalScale
from sondage.inference.particles import systematic
from sondage.lazy import cached_property
from sondage.surrogate.predictive import Predictive, pooled

CHUNK = 2**20  # matrix entries at once, so that memory does not grow with the points asked about
FEWEST = 192  # points at once: with fewer, the time goes in reading the factor again
MAX_JOINT = 5000  # points in a joint draw, whose cost grows with their cube
STEP = 1e-4  # of a range


@dataclass(frozen=True)
class Prediction:
    """The true response, without noise: its mean, standard deviation and 95 % interval.

    `noise_sd` is the scatter that a new reading there would have about the true response.
    """

    mean: np.ndarray
    sd: np.ndarray
    low: np.ndarray
    high: np.ndarray
    noise_sd: np.ndarray


class View(NamedTuple):
    """The members' posteriors at some points, on their common scale: (members, points)."""

    x: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    slope: np.ndarray | float  # of the common scale, by each member's own
    own: Outlook


def _unbent(theta: Theta) -> Straight:
    return Straight()


@dataclass(frozen=True)
class Mixture:
    """Each member is normal on a scale of its own, and `frame` is that of a typical one.

    Acquisitions need one scale, so `at`, `mean` and `moments` carry each member to that of `frame`
    by the tangent at its mean. The methods that give the user's units are exact.
    """

    members: Members
    weights: np.ndarray
    expected_noise: Callable[[Members, np.ndarray], np.ndarray]
    local_scale: LocalScale | None = None
    bend_of: Callable[[Theta], Straight] = _unbent
    typical_bend: Straight = field(default=Straight())
    extremes: tuple[float, float] = (np.inf, -np.inf)  # of the readings, in the user's units

    @cached_property
    def frame(self) -> Frame:
        return replace(self.members.process.frame, bend=self.typical_bend)

    @cached_property
    def frames(self) -> Frame:
        """That of each member."""
        return replace(self.frame, bend=self.bend_of(self.members.theta))

    def noise(self, x: np.ndarray) -> np.ndarray:
        """The variance that each member expects of a new reading, on its own scale."""
        return self.expected_noise(self.members, x)

    def jitter(self, x: np.ndarray) -> np.ndarray:
        """The least variance that each member allows: (members, points)."""
        return self.members.jitter(x)

    def scatter(self, at: View) -> np.ndarray:
        """The variance of a new reading about the true response."""
        return (self.jitter(at.x) + self.noise(at.x)) * at.slope**2

    def scale(self, x: np.ndarray) -> np.ndarray:
        """The factor on the members' variances."""
        return self.local_scale(x) if self.local_scale else np.ones(len(x))

    def _common(self, means: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """The members' values on the common scale, and its slope there."""
        own, common = self.frames.bend, self.typical_bend
        if type(own) is type(common) is Straight:
            return means, 1.0
        straight = own.inverse(means)
        return common.forward(straight), common.slope(straight) / own.slope(straight)

    def at(self, x: np.ndarray) -> View:
        own = self.members.at(x)
        mean, slope = self._common(own.mean)
        return View(x, mean, own.variance * slope**2 * self.scale(x), slope, own)

    def covariance(self, a: View, b: View) -> np.ndarray:
        covariance = self.members.covariance(a.own, b.own)
        left, right = (np.atleast_2d(at.slope * np.sqrt(self.scale(at.x))) for at in (a, b))
        covariance *= left[:, :, None]
        covariance *= right[:, None]
        return covariance

    def thinned(self, count: int) -> "Mixture":
        """At most `count` members that stand for all."""
        if len(self.weights) == 1:
            return self
        count = max(count, 1)
        chosen, times = np.unique(systematic(self.weights, count, 0.5), return_counts=True)
        return replace(self, members=self.members.select(chosen), weights=times / count)

    def fantasise(self, x: np.ndarray, noisiness: float = 1.0) -> "Mixture":
        """As if runs at `x` had read what each member expects: the same means, less variance."""
        if not len(x):
            return self
        at = self.members.at(x)
        return replace(self, members=self.members.extended(at, at.mean, noisiness * self.noise(x)))

    def chunks(self, x: np.ndarray) -> list[np.ndarray]:
        size = CHUNK // self.members.width // max(len(self.weights), x.shape[1])
        size = max(size, FEWEST // len(self.weights), 1)
        return [x[part] for part in pieces(len(x), size)]

    def means(self, x: np.ndarray) -> np.ndarray:
        """Each member's: (members, points)."""
        return np.hstack([self._common(self.members.mean(part))[0] for part in self.chunks(x)])

    def mean(self, x: np.ndarray) -> np.ndarray:
        return self.weights @ self.means(x)

    def _own_moments(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parts = [self.members.at(part)[1:3] for part in self.chunks(x)]
        means, variances = (np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True))
        return means, np.sqrt((variances + self.members.jitter(x)) * self.scale(x))

    def moments(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each member's mean and standard deviation: (members, points)."""
        own, sds = self._own_moments(x)
        means, slopes = self._common(own)
        return means, sds * slopes

    def mean_and_sd(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return pooled(self.weights, *self.moments(x))

    def distribution(self, x: np.ndarray) -> Predictive:
        means, sds = self._own_moments(x)
        means = self._unbiased(means, self.frames)
        return Predictive(self.weights, means, sds, self.frames, self.frame)

    def _unbiased(self, means: np.ndarray, frames: Frame) -> np.ndarray:
        """Readings past a possible end are out by that much, and no proof that it is reached."""
        for end, reading, side in zip(frames.limits, self.extremes, (-1, 1), strict=True):
            if side * reading > side * end:
                at_end = frames.scaled(np.array(end))
                overshoot = frames.scaled(np.array(reading)) - at_end
                means = means - overshoot * np.clip((means - at_end) / overshoot, 0, 1)
        return means

    def in_units(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation, in the user's units."""
        mean, sd = np.hstack([self.distribution(part).moments() for part in self.chunks(x)])
        return mean, sd

    def probability(self, x: np.ndarray, above: float, below: float) -> np.ndarray:
        """That the true response lies between two values in the user's units."""
        return np.hstack([self.distribution(part).between(above, below) for part in self.chunks(x)])

    def predict(self, x: np.ndarray) -> Prediction:
        """In the user's units."""
        return Prediction(*np.hstack(spread(self._predict, self.chunks(x))))

    def _predict(self, x: np.ndarray) -> np.ndarray:
        found = self.distribution(x)
        noise_sd = np.sqrt(self.weights @ self.frames.scatter(found.means, self.noise(x)) ** 2)
        (mean, sd), (low, high) = found.moments(), found.interval()
        return np.array([np.clip(mean, low, high), sd, low, high, noise_sd])  # a tail must not rule

    def sample(self, x: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Whole functions at `x`, in the user's units: (count, points)."""
        if len(x) > MAX_JOINT:
            raise SondageError(f"A joint draw can have {MAX_JOINT} points at most, not {len(x)}.")
        sources = rng.choice(len(self.weights), count, p=self.weights)
        values = rng.normal(size=(count, len(x)))
        for source in np.unique(sources) if len(x) else ():
            member = self.members.select(np.array([source]))
            at, frame = member.at(x), replace(self.frame, bend=self.bend_of(member.theta))
            (factor,) = factors(
                member.covariance(at, at)[:, np.tri(len(x), dtype=bool)], member.jitter(x)
            )
            factor *= np.sqrt(self.scale(x))
            mean = self._unbiased(at.mean, frame)
            values[sources == source] = frame.unscaled(mean + values[sources == source] @ factor)
        return np.clip(values, *self.frame.limits)

    def gradient(self, x: np.ndarray) -> np.ndarray:
        """Of the mean, in the result's unit for each whole range: (points, variables).

        It is taken by central differences, which serve any kernel. Along a choice it is NaN.
        """
        frame, slopes = self.frame, np.full(x.shape, np.nan)

        def level(at: np.ndarray) -> np.ndarray:
            if self.frames.is_straight and frame.is_straight:
                return frame.link.inverse(frame.spread * self.mean(at))
            return self.in_units(at)[0]

        for i in np.flatnonzero(frame.choices == 0):
            step = STEP * (np.arange(x.shape[1]) == i)
            slopes[:, i] = (level(x + step) - level(x - step)) / (2 * STEP)
        return slopes
