"""A belief is a weighted set of Gaussian processes."""

import io
from dataclasses import asdict, dataclass, fields
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from sondage.gp.process import Posterior
from sondage.inference.likelihood import Likelihood
from sondage.inference.model import Model
from sondage.inference.outliers import outlier_probability
from sondage.inference.particles import Cloud, systematic
from sondage.inference.readings import Readings, Scaling

SUSPECT = 0.5  # outlier probability
CHUNK = 2**21  # matrix entries at once, so that memory does not grow with the points asked about


@dataclass(frozen=True)
class Prediction:
    """The true response, without noise: its mean, standard deviation and 95 % interval."""

    mean: np.ndarray
    sd: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class Mixture:
    """Weighted members on the scaled problem, with the noise that each expects of a new run."""

    members: Posterior
    weights: np.ndarray
    noise: np.ndarray

    def thinned(self, count: int) -> "Mixture":
        """At most `count` members that stand for all."""
        chosen, times = np.unique(systematic(self.weights, count, 0.5), return_counts=True)
        return Mixture(self.members.select(chosen), times / count, self.noise[chosen])

    def awaiting(self, x: np.ndarray) -> "Mixture":
        """As if runs at `x` had read what each member expects: the same means, less variance."""
        members = self.members
        for point in x:
            at = members.at(point[None])
            members = members.extended(at, at.mean[:, 0], self.noise)
        return Mixture(members, self.weights, self.noise)

    def chunks(self, x: np.ndarray) -> list[np.ndarray]:
        size = max(1, CHUNK // len(self.members.x) // max(len(self.weights), x.shape[1]))
        return [x[start : start + size] for start in range(0, max(len(x), 1), size)]

    def mean(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate([self.weights @ self.members.mean(part) for part in self.chunks(x)])

    def moments(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each member's mean and standard deviation: (members, points)."""
        parts = [self.members.at(part)[1:3] for part in self.chunks(x)]
        means, variances = (np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True))
        return means, np.sqrt(variances + self.members.jitter(x))

    def mean_and_sd(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _pooled(self.weights, *self.moments(x))


def _pooled(
    weights: np.ndarray, means: np.ndarray, sds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    mean = weights @ means
    return mean, np.sqrt(weights @ (sds**2 + (means - mean) ** 2))


@dataclass(frozen=True)
class Belief:
    likelihood: Likelihood
    cloud: Cloud
    members: Posterior

    @cached_property
    def mixture(self) -> Mixture:
        # A new run is expected to be like most so far: with noise stated, or not.
        stated = self.likelihood.stated
        known = stated[~np.isnan(stated)]
        typical = np.array([np.median(known) if 2 * len(known) > len(stated) else np.nan])
        noise = self.likelihood.model.noise.variance(self.members.theta, typical)[:, 0]
        return Mixture(self.members, np.exp(self.cloud.log_weights), noise)

    @cached_property
    def outlier_probability(self) -> np.ndarray:
        chances = outlier_probability(self.likelihood, self.members, self.cloud.grades)
        return np.asarray(np.minimum(self.mixture.weights @ chances, 1))

    @property
    def suspicious(self) -> np.ndarray:
        return np.asarray(self.outlier_probability >= SUSPECT)

    def predict(self, x: np.ndarray) -> Prediction:
        parts = [self._summary(part) for part in self.mixture.chunks(x)]
        mean, sd, low, high = self.likelihood.scaling.spread * np.concatenate(parts, axis=1)
        centre = self.likelihood.scaling.centre
        return Prediction(centre + mean, sd, centre + low, centre + high)

    def _summary(self, x: np.ndarray) -> np.ndarray:
        weights, (means, sds) = self.mixture.weights, self.mixture.moments(x)
        mean, sd = _pooled(weights, means, sds)
        # The mixture's own quantiles, by bisection; Cantelli's inequality puts them within 6.3 sd.
        ends, tails = np.array([mean, mean]), np.array([[0.025], [0.975]])
        for step in 3.2 * 0.5 ** np.arange(16):
            ends += step * sd * np.sign(tails - weights @ ndtr((ends[:, None] - means) / sds))
        return np.array([mean, sd, *ends])

    def to_bytes(self) -> bytes:
        """All but the factors, which are large and quickly rebuilt."""
        file, likelihood = io.BytesIO(), self.likelihood
        np.savez(
            file,
            scaling=likelihood.scaling,
            peaks=likelihood.peaks,
            **asdict(self.cloud),
            **asdict(likelihood.readings),
        )
        return file.getvalue()

    @classmethod
    def from_bytes(cls, saved: bytes, model: Model, choices: np.ndarray) -> "Belief":
        arrays = np.load(io.BytesIO(saved), allow_pickle=False)
        cloud = Cloud(**{f.name: arrays[f.name][()] for f in fields(Cloud)})
        readings = Readings(**{f.name: arrays[f.name][()] for f in fields(Readings)})
        scaling, peaks = Scaling(*arrays["scaling"].tolist()), tuple(arrays["peaks"].tolist())
        likelihood = Likelihood(model, choices, readings, scaling, peaks)
        return cls(likelihood, cloud, likelihood.posterior(cloud.z, cloud.grades))
