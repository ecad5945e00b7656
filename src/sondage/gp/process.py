"""Gaussian processes, many at once: every array has one leading row for each member."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from sondage.gp import means
from sondage.gp.kernels import Covariance, Kernel, Pairs
from sondage.gp.peaks import Peak
from sondage.gp.priors import Priors, Theta, blocks, select

# Variance added to keep exact repeats factorisable. It is nearly all a constant, because a share
# of the signal would make many exact repeats count as evidence for a small signal.
JITTER, RELATIVE_JITTER = 1e-8, 1e-11


@dataclass(frozen=True)
class Process:
    """The prior: a kernel, a trend and any peaks. For `choices`, see `kernels`."""

    kernel: Kernel
    mean: means.Constant
    choices: np.ndarray
    peaks: tuple[Peak, ...] = ()

    def priors(self) -> Priors:
        return self.kernel.priors(self.choices) | self.mean.priors(self.choices)

    def matrix(self, theta: Theta, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The covariance: (members, a, b)."""
        entries = self._between(a, b, slice(None))(theta)
        return entries.reshape(len(entries), len(a), len(b))

    def triangle(self, x: np.ndarray) -> Covariance:
        """The lower triangle of the points' own covariance, row by row."""
        return self._between(x, x, np.flatnonzero(np.tri(len(x), dtype=bool)))

    def _between(self, a: np.ndarray, b: np.ndarray, pairs: Pairs) -> Covariance:
        kernel = self.kernel.between(a, b, self.choices, pairs)
        left, right = self.mean.features(a, self.choices), self.mean.features(b, self.choices)
        level = np.full((len(a), len(b)), means.LEVEL_VARIANCE)
        trends = [sum((peak.covariance(a, b) for peak in self.peaks), level)]
        trends += [np.dot(left[name], right[name].T) for name in left]
        stacked = np.ascontiguousarray(np.reshape(trends, (len(trends), -1))[:, pairs])

        def covariance(theta: Theta) -> np.ndarray:
            entries = kernel(theta)
            sizes = np.concatenate([np.ones((len(entries), 1)), *(theta[name] for name in left)], 1)
            entries += np.dot(sizes**2, stacked)
            return entries

        return covariance

    def variance(self, theta: Theta, x: np.ndarray) -> np.ndarray:
        level = np.full(len(x), means.LEVEL_VARIANCE)
        total = self.kernel.variance(theta) + sum((p.sd(x) ** 2 for p in self.peaks), level)
        for name, features in self.mean.features(x, self.choices).items():
            total += theta[name] ** 2 * (features**2).sum(axis=1)
        return np.asarray(total)


def _factors(covariance: Covariance, theta: Theta, noise: np.ndarray) -> Iterator[np.ndarray]:
    """Each member's upper Cholesky factor of K + noise, in LAPACK's own memory order."""
    members, n = noise.shape
    diagonal = np.cumsum(np.arange(1, n + 1)) - 1
    for block in blocks(members, n * n // 2):
        triangles = covariance(select(theta, block))
        triangles[:, diagonal] += JITTER + RELATIVE_JITTER * triangles[:, diagonal] + noise[block]
        for triangle in triangles:
            yield lapack.dpotrf(lapack.dtpttr(n, triangle)[0], 0, 0, 1)[0]  # upper, in place


def log_likelihood(
    covariance: Covariance, theta: Theta, y: np.ndarray, noise: np.ndarray
) -> np.ndarray:
    """log N(y; 0, K + noise) for each member, where `covariance` gives K's triangle."""
    whitened, pivots = np.empty_like(noise), np.empty_like(noise)
    for member, factor in enumerate(_factors(covariance, theta, noise) if len(y) else ()):
        whitened[member], pivots[member] = lapack.dtrtrs(factor, y, 0, 1)[0], factor.diagonal()
    return _log_density(whitened, pivots)


def _log_density(whitened: np.ndarray, pivots: np.ndarray) -> np.ndarray:
    return np.asarray(-0.5 * (whitened**2 + np.log(2 * np.pi * pivots**2)).sum(axis=1))


class Outlook(NamedTuple):
    """The members' posteriors of the true response at some points."""

    x: np.ndarray
    mean: np.ndarray  # (members, points)
    variance: np.ndarray  # (members, points)
    basis: np.ndarray  # L⁻¹ k(data, x): (members, data, points)


@dataclass(frozen=True)
class Posterior:
    """The members conditioned on readings at `x`, with L Lᵀ = K + noise."""

    process: Process
    theta: Theta
    x: np.ndarray
    whitener: np.ndarray  # L⁻¹: with it, all that follows is matrix products
    whitened: np.ndarray  # L⁻¹ y

    @classmethod
    def given(
        cls, process: Process, theta: Theta, x: np.ndarray, y: np.ndarray, noise: np.ndarray
    ) -> "Posterior":
        whitener = np.empty((len(noise), len(y), len(y)))
        factors = _factors(process.triangle(x), theta, noise) if len(y) else ()
        for member, factor in enumerate(factors):
            whitener[member] = lapack.dtrtri(factor, overwrite_c=True)[0].T
        return cls(process, theta, x, whitener, whitener @ y)

    def log_likelihood(self) -> np.ndarray:
        return _log_density(self.whitened, 1 / np.diagonal(self.whitener, axis1=1, axis2=2))

    def select(self, members: np.ndarray) -> "Posterior":
        theta = select(self.theta, members)
        return Posterior(
            self.process, theta, self.x, self.whitener[members], self.whitened[members]
        )

    @cached_property
    def coefficients(self) -> np.ndarray:
        """(K + noise)⁻¹ y."""
        return np.asarray((self.whitened[:, None] @ self.whitener)[:, 0])

    def precision(self) -> np.ndarray:
        """(K + noise)⁻¹."""
        return np.asarray(self.whitener.transpose(0, 2, 1) @ self.whitener)

    def leave_one_out(self) -> tuple[np.ndarray, np.ndarray]:
        """The error and the variance, noise included, of each reading as the others predict it."""
        variance = 1 / np.einsum("pij,pij->pj", self.whitener, self.whitener)
        return self.coefficients * variance, variance

    def mean(self, x: np.ndarray) -> np.ndarray:
        cross = self.process.matrix(self.theta, self.x, x)
        return np.asarray((self.coefficients[:, None] @ cross)[:, 0])

    def at(self, x: np.ndarray) -> Outlook:
        basis = self.whitener @ self.process.matrix(self.theta, self.x, x)
        prior = self.process.variance(self.theta, x)
        variance = np.maximum(prior - np.einsum("pnm,pnm->pm", basis, basis), 0)
        return Outlook(x, (self.whitened[:, None] @ basis)[:, 0], variance, basis)

    def covariance(self, a: Outlook, b: Outlook) -> np.ndarray:
        prior = self.process.matrix(self.theta, a.x, b.x)
        return np.asarray(prior - a.basis.transpose(0, 2, 1) @ b.basis)

    def jitter(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(JITTER + RELATIVE_JITTER * self.process.variance(self.theta, x))

    def extended(self, at: Outlook, y: np.ndarray | float, noise: np.ndarray) -> "Posterior":
        """With one more reading at the outlook's only point, by adding a row to each factor."""
        members, n = self.whitened.shape
        pivot = np.sqrt((at.variance + self.jitter(at.x))[:, 0] + noise)
        whitener = np.empty((members, n + 1, n + 1))
        whitener[:, :n, :n], whitener[:, :n, n] = self.whitener, 0
        whitener[:, n, :n] = (at.basis.transpose(0, 2, 1) @ self.whitener)[:, 0] / -pivot[:, None]
        whitener[:, n, n] = 1 / pivot
        whitened = np.column_stack([self.whitened, (y - at.mean[:, 0]) / pivot])
        return replace(self, x=np.vstack([self.x, at.x]), whitener=whitener, whitened=whitened)
