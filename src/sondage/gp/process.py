"""Gaussian processes are handled many at once: every array has a leading row for each member."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, Self, final

import numpy as np
from scipy.linalg import lapack

from sondage.errors import SondageError
from sondage.gp.ageing import Ageing, Times
from sondage.gp.frame import Frame
from sondage.gp.hyperparameters import Evaluated, Formula, Parameters, Theta, blocks, select
from sondage.gp.kernels.algebra import Kernel, as_share
from sondage.gp.means import Mean, OwnMean
from sondage.gp.pairs import Grid, Pairs, Triangles
from sondage.gp.peaks import Peak
from sondage.lazy import cached_property

# Variance added to keep exact repeats factorisable. It is nearly all a constant, because a share
# of the signal would make many exact repeats count as evidence for a small signal.
JITTER, RELATIVE_JITTER = 1e-8, 1e-11
SHORTFALLS = (1e-9, 1e-6)  # of the largest variance: what rounding may have cost
REMEMBERED = 3  # sets of points: the runs, the candidates and the decisions
BAND_ABOVE, BAND = 400, 128  # runs: a larger matrix is handled in bands of so many rows


@dataclass(frozen=True)
class Process:
    """A process is the prior: a kernel, a mean, any peaks, and how they age.

    Wherever no times are given, it is as it was at the start.
    """

    kernel: Kernel
    mean: Mean
    frame: Frame
    peaks: tuple[Peak, ...] = ()
    ageing: Ageing | None = None
    # The latest points' trend features. They are wanted again and again, and cosines are slow.
    _latest: list[tuple[np.ndarray, dict[str, np.ndarray]]] = field(
        default_factory=list, compare=False, repr=False
    )

    def parameters(self) -> Parameters:
        kernel = self.kernel.parameters(self.frame)
        kernel = as_share(kernel) if isinstance(self.mean, OwnMean) else kernel
        return kernel | self.mean.parameters(self.frame.choices)

    def centre(self, x: np.ndarray) -> Formula:
        """The prior mean. A trend's is 0, since its coefficients are in the covariance."""
        if isinstance(self.mean, OwnMean):
            return self.mean.at(x, self.frame)
        return lambda theta: Evaluated(np.zeros((1, len(x))), lambda gradient: {})

    def matrix(
        self, theta: Theta, a: np.ndarray, b: np.ndarray, times: Times | None = None
    ) -> np.ndarray:
        """The covariance: (members, a, b). Each side has a time for each point, or one for all."""
        entries = self.between(Grid(a, b))(theta).values
        matrix = entries.reshape(len(entries), len(a), len(b))
        return self._aged(theta, matrix, times and (times[0][:, None], times[1][None]))

    def _aged(self, theta: Theta, values: np.ndarray, times: Times | None) -> np.ndarray:
        if self.ageing is None or times is None:
            return values
        return self.ageing.over(times)(theta, Evaluated(values, lambda gradient: {})).values

    def _features(self, x: np.ndarray) -> dict[str, np.ndarray]:
        latest = self._latest[:]
        features = next((found for points, found in latest if points is x), None)
        if features is None:
            features = self.mean.features(x, self.frame.choices)
        others = [(points, found) for points, found in latest if points is not x]
        self._latest[:] = [(x, features), *others[: REMEMBERED - 1]]
        return features

    def among(self, pairs: Pairs, times: np.ndarray) -> Formula:
        """As `between`, for pairs of runs that were made at these times."""
        fresh = self.between(pairs)
        if self.ageing is None:
            return fresh
        aged = self.ageing.over((pairs.left(times), pairs.right(times)))
        return lambda theta: aged(theta, fresh(theta))

    def between(self, pairs: Pairs) -> Formula:
        kernel = self.kernel.between(pairs, self.frame)
        left = self._features(pairs.a)
        right = left if pairs.b is pairs.a else self._features(pairs.b)
        shapes = {name: pairs.dot(left[name], right[name]) for name in left}
        shapes |= {peak.name: peak.covariance(pairs) for peak in self.peaks}
        level, trends = self.mean.level_variance, np.array(list(shapes.values()))

        def covariance(theta: Theta) -> Evaluated:
            found = kernel(theta)
            if not shapes:
                return Evaluated(found.values + level, found.vjp)
            sizes = np.concatenate([theta[name] for name in shapes], axis=1)
            entries = np.dot(sizes**2, trends)
            entries += found.values
            entries += level

            def vjp(gradient: np.ndarray) -> dict[str, np.ndarray]:
                by_size = 2 * sizes[0] * (trends @ gradient)
                return found.vjp(gradient) | dict(zip(shapes, by_size, strict=True))

            return Evaluated(entries, vjp)

        return covariance

    def variance(self, theta: Theta, x: np.ndarray, times: np.ndarray | None = None) -> np.ndarray:
        level = np.full(len(x), self.mean.level_variance)
        level = sum(((theta[peak.name] * peak.sd(x)) ** 2 for peak in self.peaks), level)
        total = self.kernel.variance(theta, x, self.frame) + level
        for name, features in self._features(x).items():
            total += theta[name] ** 2 * (features**2).sum(axis=1)
        return self._aged(theta, total, None if times is None else (times, times))


def not_positive() -> SondageError:
    return SondageError(
        "The kernel is not positive semi-definite: its matrix on these runs has a "
        "negative eigenvalue."
    )


def factors(triangles: np.ndarray, noise: np.ndarray) -> Iterator[np.ndarray]:
    """Each member's upper Cholesky factor of K + noise, in LAPACK's own memory order.

    `triangles` are the lower triangles of K, row by row. They are overwritten.
    """
    size = noise.shape[1]
    diagonal = np.cumsum(np.arange(1, size + 1)) - 1
    variances = triangles[:, diagonal]
    triangles[:, diagonal] = variances + (JITTER + RELATIVE_JITTER * variances + noise)
    for member, triangle in enumerate(triangles):
        for shortfall in (*SHORTFALLS, None):
            square, _ = lapack.dtpttr(size, triangle)
            factor, failed = lapack.dpotrf(square, 0, 0, 1)  # upper, not cleaned, in place
            if not failed:
                break
            if shortfall is None:
                raise not_positive()
            triangle[diagonal] += shortfall * variances[member].max()
        yield factor


class Conditioning:
    """This is the prior at the runs' points, ready to be factorised under any hyperparameters."""

    def __init__(self, process: Process, x: np.ndarray, times: np.ndarray | None = None) -> None:
        self.process, self.x = process, x
        self.times = np.zeros(len(x)) if times is None else times
        self._centre = process.centre(x)
        self._whole = process.among(Triangles(x), self.times) if len(x) <= BAND_ABOVE else None

    def _triangles(self, theta: Theta) -> np.ndarray:
        if self._whole:
            return self._whole(theta).values
        # In bands of rows, so that the gaps of all the pairs are never held at once.
        bands = []
        for start in range(0, len(self.x), BAND):
            rows, before = slice(start, start + BAND), slice(start + BAND)
            times = self.times[rows], self.times[before]
            band = self.process.matrix(theta, self.x[rows], self.x[before], times)
            bands.append(band[:, np.tri(band.shape[1], band.shape[2], start, dtype=bool)])
        return np.concatenate(bands, axis=1)

    def _factors(self, theta: Theta, noise: np.ndarray) -> Iterator[np.ndarray]:
        members, n = noise.shape
        if n == 0:
            return
        for block in blocks(members, n * n // 2):
            yield from factors(self._triangles(select(theta, block)), noise[block])

    def log_likelihood(self, theta: Theta, y: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """log N(y; mean, K + noise) for each member."""
        whitened, pivots = np.empty_like(noise), np.empty_like(noise)
        whitened[:] = y - self._centre(theta).values
        for member, factor in enumerate(self._factors(theta, noise)):
            whitened[member] = lapack.dtrtrs(factor, whitened[member], 0, 1)[0]
            pivots[member] = factor.diagonal()
        return log_density(whitened, pivots)

    def posterior(self, theta: Theta, y: np.ndarray, noise: np.ndarray) -> "Posterior":
        whitener = np.empty((len(noise), len(self.x), len(self.x)))
        for member, factor in enumerate(self._factors(theta, noise)):
            whitener[member] = lapack.dtrtri(factor, overwrite_c=True)[0].T
        residual = y - self._centre(theta).values
        whitened = (whitener @ residual[..., None])[..., 0]
        return Posterior(self.process, theta, self.x, self.times, whitener, whitened)


def log_density(whitened: np.ndarray, pivots: np.ndarray) -> np.ndarray:
    return -0.5 * (whitened**2 + np.log(2 * np.pi * pivots**2)).sum(axis=-1)


class Outlook(NamedTuple):
    """An outlook is the members' posteriors of the true response at some points."""

    x: np.ndarray
    mean: np.ndarray  # (members, points)
    variance: np.ndarray  # (members, points)
    basis: np.ndarray  # L⁻¹ k(data, x): (members, data, points)
    times: np.ndarray = np.zeros(1)  # one for each point, or one for all


@dataclass(frozen=True)
class Members(ABC):
    """Members are Gaussian processes that are conditioned on readings at `x`."""

    process: Process
    theta: Theta
    x: np.ndarray

    @abstractmethod
    def at(self, x: np.ndarray) -> Outlook: ...

    @abstractmethod
    def covariance(self, a: Outlook, b: Outlook) -> np.ndarray: ...

    @abstractmethod
    def extended(self, at: Outlook, y: np.ndarray, noise: np.ndarray) -> Self:
        """With readings at the outlook's points too."""

    @abstractmethod
    def select(self, members: np.ndarray) -> Self: ...

    @abstractmethod
    def leave_one_out(self) -> tuple[np.ndarray, np.ndarray]:
        """The error and the variance, noise included, of each reading as the others predict it."""

    @property
    def width(self) -> int:
        """The numbers that a member holds for each point that it is asked about."""
        return len(self.x)

    def mean(self, x: np.ndarray) -> np.ndarray:
        return self.at(x).mean

    def prior_mean(self, x: np.ndarray) -> np.ndarray:
        return self.process.centre(x)(self.theta).values

    def jitter(self, x: np.ndarray) -> np.ndarray:
        return JITTER + RELATIVE_JITTER * self.process.variance(self.theta, x)


@final
@dataclass(frozen=True)
class Posterior(Members):
    """This is the exact posterior, with L Lᵀ = K + noise."""

    times: np.ndarray
    whitener: np.ndarray  # L⁻¹: with it, all that follows is matrix products
    whitened: np.ndarray  # L⁻¹ (y − the prior mean)
    # A larger array that `whitener` is the corner of. Only the first extension may take it.
    room: list[np.ndarray] = field(default_factory=list)

    def log_likelihood(self) -> np.ndarray:
        return log_density(self.whitened, 1 / np.diagonal(self.whitener, axis1=1, axis2=2))

    def select(self, members: np.ndarray) -> "Posterior":
        whitener, whitened = self.whitener[members], self.whitened[members]
        theta = select(self.theta, members)
        return Posterior(self.process, theta, self.x, self.times, whitener, whitened)

    @cached_property
    def present(self) -> np.ndarray:
        """The time of the latest reading, which is what predictions are about."""
        return self.times.max(initial=0, keepdims=True)

    @cached_property
    def coefficients(self) -> np.ndarray:
        """(K + noise)⁻¹ y."""
        return (self.whitened[:, None] @ self.whitener)[:, 0]

    def precision(self) -> np.ndarray:
        """(K + noise)⁻¹."""
        return self.whitener.transpose(0, 2, 1) @ self.whitener

    def leave_one_out(self) -> tuple[np.ndarray, np.ndarray]:
        variance = 1 / np.einsum("pij,pij->pj", self.whitener, self.whitener)
        return self.coefficients * variance, variance

    def mean(self, x: np.ndarray) -> np.ndarray:
        cross = self.process.matrix(self.theta, self.x, x, (self.times, self.present))
        return (self.coefficients[:, None] @ cross)[:, 0] + self.prior_mean(x)

    def _whiten(self, cross: np.ndarray) -> np.ndarray:
        if len(self.x) <= BAND_ABOVE:
            return self.whitener @ cross
        # In bands, which spares the half of the products that are with zeros.
        basis = np.empty_like(cross)
        for start in range(0, len(self.x), 2 * BAND):
            rows, before = slice(start, start + 2 * BAND), slice(start + 2 * BAND)
            np.matmul(self.whitener[:, rows, before], cross[:, before], out=basis[:, rows])
        return basis

    def at(self, x: np.ndarray, times: np.ndarray | None = None) -> Outlook:
        times = self.present if times is None else times
        basis = self._whiten(self.process.matrix(self.theta, self.x, x, (self.times, times)))
        prior = self.process.variance(self.theta, x, times)
        variance = np.maximum(prior - np.einsum("pnm,pnm->pm", basis, basis), 0)
        mean = (self.whitened[:, None] @ basis)[:, 0] + self.prior_mean(x)
        return Outlook(x, mean, variance, basis, times)

    def covariance(self, a: Outlook, b: Outlook) -> np.ndarray:
        prior = self.process.matrix(self.theta, a.x, b.x, (a.times, b.times))
        return prior - a.basis.transpose(0, 2, 1) @ b.basis

    def extended(self, at: Outlook, y: np.ndarray, noise: np.ndarray) -> "Posterior":
        """By adding rows to each factor."""
        n, new = len(self.x), len(at.x)
        total = at.variance + self.jitter(at.x) + noise
        if new == 1:
            corner = total[..., None] ** -0.5
        else:
            covariance = self.covariance(at, at)
            covariance[:, range(new), range(new)] = total
            corner = np.tril(np.linalg.inv(np.linalg.cholesky(covariance)))
        room = self._room_for(n + new)
        whitener = room[:, : n + new, : n + new]
        whitener[:, n:, :n] = -corner @ at.basis.transpose(0, 2, 1) @ self.whitener
        whitener[:, :n, n:] = 0
        whitener[:, n:, n:] = corner
        whitened = np.hstack([self.whitened, (corner @ (y - at.mean)[..., None])[..., 0]])
        x = np.vstack([self.x, at.x])
        times = np.append(self.times, at.times + np.zeros(new))
        return Posterior(self.process, self.theta, x, times, whitener, whitened, [room])

    def _room_for(self, runs: int) -> np.ndarray:
        with suppress(IndexError):
            room = self.room.pop()
            if room.shape[1] >= runs:
                return room
        members, n = self.whitened.shape
        size = runs + runs // 8
        room = np.empty((members, size, size))
        room[:, :n, :n] = self.whitener
        return room

    def first(self, runs: int) -> "Posterior":
        """As it was before the later readings."""
        whitener, whitened = self.whitener[:, :runs, :runs], self.whitened[:, :runs]
        x, times = self.x[:runs], self.times[:runs]
        return Posterior(self.process, self.theta, x, times, whitener, whitened)
