"""Weighted Gaussian processes: all that predictions and acquisitions need to know."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from sondage.errors import SondageError
from sondage.evenly import pieces
from sondage.gp.frame import Frame
from sondage.gp.hyperparameters import Theta
from sondage.gp.process import Members, Outlook, factors
from sondage.inference.executors import spread
from sondage.inference.local import LocalScale
from sondage.inference.particles import systematic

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


@dataclass(frozen=True)
class Mixture:
    """On the scaled problem, unless a method says that it gives the user's units."""

    members: Members
    weights: np.ndarray
    expected_noise: Callable[[Theta, np.ndarray], np.ndarray]
    local_scale: LocalScale | None = None

    @property
    def frame(self) -> Frame:
        return self.members.process.frame

    def noise(self, x: np.ndarray) -> np.ndarray:
        """The variance that each member expects of a new reading: (members, points)."""
        return self.expected_noise(self.members.theta, x)

    def jitter(self, x: np.ndarray) -> np.ndarray:
        """The least variance that each member allows: (members, points)."""
        return self.members.jitter(x)

    def scale(self, x: np.ndarray) -> np.ndarray:
        """The factor on the members' variances."""
        return self.local_scale(x) if self.local_scale else np.ones(len(x))

    def at(self, x: np.ndarray) -> Outlook:
        at = self.members.at(x)
        return at._replace(variance=at.variance * self.scale(x)) if self.local_scale else at

    def covariance(self, a: Outlook, b: Outlook) -> np.ndarray:
        covariance = self.members.covariance(a, b)
        if self.local_scale:
            covariance *= np.sqrt(np.outer(self.scale(a.x), self.scale(b.x)))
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

    def mean(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate([self.weights @ self.members.mean(part) for part in self.chunks(x)])

    def moments(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each member's mean and standard deviation: (members, points)."""
        parts = [self.members.at(part)[1:3] for part in self.chunks(x)]
        means, variances = (np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True))
        return means, np.sqrt((variances + self.members.jitter(x)) * self.scale(x))

    def mean_and_sd(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return pooled(self.weights, *self.moments(x))

    def in_units(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation, in the user's units."""
        return self._in_units(*self.moments(x))

    def _in_units(self, means: np.ndarray, sds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        link, centre, unit = self.frame.link, self.frame.centre, self.frame.spread
        return pooled(self.weights, *link.moments(centre + unit * means, unit * sds))

    def chance_between(self, x: np.ndarray, above: float, below: float) -> np.ndarray:
        """That the true response lies between two values in the user's units."""
        chances = (
            self.frame.chance_between(*self.moments(part), above, below) for part in self.chunks(x)
        )
        return np.concatenate([self.weights @ chance for chance in chances])

    def summary(self, x: np.ndarray) -> Prediction:
        """In the user's units."""
        return Prediction(*np.hstack(spread(self._summary, self.chunks(x))))

    def _summary(self, x: np.ndarray) -> np.ndarray:
        frame, (means, sds) = self.frame, self.moments(x)
        middle, width = pooled(self.weights, means, sds)
        # The mixture's own quantiles, by bisection; Cantelli's inequality puts them within 6.3 sd.
        alone, tails = len(means) == 1, np.array([[0.025], [0.975]])
        ends = middle + alone * ndtri(tails) * width
        for step in () if alone else 3.2 * 0.5 ** np.arange(16):
            ends += (
                step * width * np.sign(tails - self.weights @ ndtr((ends[:, None] - means) / sds))
            )
        if self.local_scale:
            ends = middle + self.local_scale.reach * (ends - middle)
        mean, sd = self._in_units(means, sds)
        noise_sd = frame.link.scatter(mean, frame.spread * np.sqrt(self.weights @ self.noise(x)))
        return np.array([mean, sd, *np.sort(frame.unscaled(ends), axis=0), noise_sd])

    def draws(self, x: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Whole functions at `x`, in the user's units: (count, points)."""
        if len(x) > MAX_JOINT:
            raise SondageError(f"A joint draw can have {MAX_JOINT} points at most, not {len(x)}.")
        sources = rng.choice(len(self.weights), count, p=self.weights)
        values = rng.normal(size=(count, len(x)))
        for source in np.unique(sources) if len(x) else ():
            member = self.members.select(np.array([source]))
            at = member.at(x)
            (factor,) = factors(
                member.covariance(at, at)[:, np.tri(len(x), dtype=bool)], member.jitter(x)
            )
            factor *= np.sqrt(self.scale(x))
            values[sources == source] = at.mean + values[sources == source] @ factor
        return self.frame.unscaled(values)

    def gradient(self, x: np.ndarray) -> np.ndarray:
        """Of the mean, in the result's unit for each whole range: (points, variables).

        It is taken by central differences, which serve any kernel. Along a choice it is NaN.
        """
        frame, slopes = self.frame, np.full(x.shape, np.nan)

        def level(at: np.ndarray) -> np.ndarray:
            if frame.link.is_straight:
                return frame.link.inverse(frame.spread * self.mean(at))
            return self.in_units(at)[0]

        for i in np.flatnonzero(frame.choices == 0):
            step = STEP * (np.arange(x.shape[1]) == i)
            slopes[:, i] = (level(x + step) - level(x - step)) / (2 * STEP)
        return slopes


def pooled(
    weights: np.ndarray, means: np.ndarray, sds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of a mixture."""
    mean = means[0] + weights @ (means - means[0])
    return mean, np.sqrt(weights @ (sds**2 + (means - mean) ** 2))
