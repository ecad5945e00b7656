"""FITC is a posterior in which every run informs the response at a few inducing points, Z.

With L Lᵀ = k(Z, Z) and a(x) = L⁻¹ k(Z, x), the response is a(x)·u plus a remainder, where
u ~ N(0, I). At the runs the remainder counts as noise (Snelson and Ghahramani, 2006). This suits a
smooth response, whose noise must be averaged over far more runs than the nearest thirty.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import blas, cholesky, lapack, solve_triangular

from sondage.evenly import pieces
from sondage.gp.approximate import Approximate
from sondage.gp.hyperparameters import Theta
from sondage.gp.process import Outlook, Process
from sondage.lazy import cached_property

AT_ONCE = 512  # points
LEAST_PIVOT, JITTER = 1e-11, 1e-13  # shares of the variance, which keep k(Z, Z) factorisable


class InducingPoints(NamedTuple):
    process: Process
    theta: Theta
    x: np.ndarray
    factor: np.ndarray  # L

    @classmethod
    def among(
        cls, process: Process, theta: Theta, x: np.ndarray, remainder: float, most: int
    ) -> "InducingPoints":
        """By pivoted Cholesky: as few as leave no more than this variance at the other points."""
        matrix = process.matrix(theta, x, x)[0]
        least = max(remainder, LEAST_PIVOT * matrix.diagonal().max())
        _, order, rank, _ = lapack.dpstrf(matrix.T, least, lower=True, overwrite_a=True)
        return cls.at(process, theta, x[order[: min(rank, most)] - 1])

    @classmethod
    def at(cls, process: Process, theta: Theta, x: np.ndarray) -> "InducingPoints":
        matrix = process.matrix(theta, x, x)[0]
        matrix[np.diag_indices(len(x))] *= 1 + JITTER
        return cls(process, theta, x, cholesky(matrix, lower=True, check_finite=False))

    def split(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """a(x), as (inducing points, points), and the remainder's variance."""
        cross = self.process.matrix(self.theta, x, self.x)[0].T
        features = _solved(self.factor, cross)
        explained = np.einsum("mp,mp->p", features, features)
        return features, np.maximum(self.process.variance(self.theta, x)[0] - explained, 0)


@dataclass(frozen=True)
class FITC(Approximate):
    inducing: InducingPoints
    precision: np.ndarray  # of u, in its lower triangle
    information: np.ndarray  # the precision times the mean

    @classmethod
    def like(cls, other: Approximate, inducing: InducingPoints) -> "FITC":
        """Of the same readings."""
        size, runs = len(inducing.x), len(other.x)
        data = other.x, other.residual, other.noise, other.left_out
        prior = cls(other.process, other.theta, *data, inducing, np.eye(size), np.zeros(size))
        return prior._weighing(np.arange(runs), np.full(runs, np.inf))

    def _weighing(self, runs: np.ndarray, before: np.ndarray) -> Self:
        """With these runs counted by their noise now, and not as `before`."""
        precision = np.array(self.precision, order="F")
        information = self.information.copy()
        for part in pieces(len(runs), AT_ONCE):
            batch = runs[part]
            features, remainder = self.inducing.split(self.x[batch])
            remainder += self.jitter(self.x[batch])[0]
            change = 1 / (remainder + self.noise[batch]) - 1 / (remainder + before[part])
            information += features @ (change * self.residual[batch])
            for sign in np.unique(np.sign(change)):
                rows = (features * np.sqrt(np.abs(change)))[:, np.sign(change) == sign]
                blas.dsyrk(sign, rows, 1.0, precision, lower=True, overwrite_c=True)
        return replace(self, precision=precision, information=information)

    def with_noise(self, noise: np.ndarray) -> Self:
        changed = np.flatnonzero(noise != self.noise)
        return super().with_noise(noise)._weighing(changed, self.noise[changed])

    def extended(self, at: Outlook, y: np.ndarray, noise: np.ndarray) -> Self:
        new = len(self.x) + np.arange(len(at.x))
        return super().extended(at, y, noise)._weighing(new, np.full(len(new), np.inf))

    @cached_property
    def _whitened(self) -> tuple[np.ndarray, np.ndarray]:
        factor = cholesky(self.precision, lower=True, check_finite=False)
        return factor, _solved(factor, self.information)

    def _moments(self, x: np.ndarray) -> np.ndarray:
        """The mean and variance of a(x)·u, and the remainder's variance."""
        factor, whitened = self._whitened
        moments = []
        for part in pieces(len(x), AT_ONCE):
            features, remainder = self.inducing.split(x[part])
            basis = _solved(factor, features)
            moments.append([whitened @ basis, np.einsum("mp,mp->p", basis, basis), remainder])
        return np.hstack(moments)

    def at(self, x: np.ndarray) -> Outlook:
        mean, variance, remainder = self._moments(x)
        return self._outlook(x, mean, variance + remainder)

    def predicted_by_others(self, runs: np.ndarray) -> np.ndarray:
        x = self.x[runs]
        mean, variance, remainder = self._moments(x)
        kept = np.maximum(1 - variance / (remainder + self.jitter(x)[0] + self.noise[runs]), 1e-9)
        return np.array([self.residual[runs] - mean, variance + remainder * kept]) / kept

    def covariance(self, a: Outlook, b: Outlook) -> np.ndarray:
        left, right = (self.inducing.split(at.x)[0] for at in (a, b))
        factor, _ = self._whitened
        learnt = _solved(factor, left).T @ _solved(factor, right)
        return self.process.matrix(self.theta, a.x, b.x) - left.T @ right + learnt


def _solved(lower: np.ndarray, right: np.ndarray) -> np.ndarray:
    return solve_triangular(lower, right, lower=True, check_finite=False)
