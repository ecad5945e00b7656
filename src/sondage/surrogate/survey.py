"""The posterior on a fixed set of sites, for goals that concern the whole space.

The sites are both the candidates and the quadrature nodes. They are drawn afresh at each training,
and until the next a reading only updates their covariance by rank one.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
import scipy
from scipy.linalg import blas

from sondage.gp.ageing import Times
from sondage.gp.process import Members, Posterior
from sondage.inference.belief import Belief
from sondage.inference.local import apart
from sondage.space.domains import Domain
from sondage.space.space import Space
from sondage.surrogate.mixture import Mixture

FEWEST, MOST = 768, 1536  # sites
CHOSEN_FROM = 2**14
FOLLOWING = 0.8  # the share of the sites that are as dense as the runs, and not evenly spread
BAND = 128  # rows at once, which then stay in the processor's cache


@dataclass(frozen=True)
class Sites(ABC):
    """For one member, on the scaled problem and before the local scale."""

    points: np.ndarray
    codes: np.ndarray
    areas: np.ndarray  # they sum to 1
    scale: np.ndarray
    noise: np.ndarray
    runs: np.ndarray  # their codes
    gaps: np.ndarray  # from each site to the nearest run
    mean: np.ndarray

    @property
    @abstractmethod
    def variance(self) -> np.ndarray: ...

    @abstractmethod
    def joint(self) -> np.ndarray:
        """The covariance."""

    @abstractmethod
    def given(self, member: Members) -> "Sites":
        """With the member's runs beyond those that it holds."""

    @abstractmethod
    def explained(self, worth: np.ndarray) -> np.ndarray:
        """Σ worth × covariance², over the sites, for each site."""

    @abstractmethod
    def explained_by(
        self, member: Members, x: np.ndarray, worth: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same for other points, and their own variances."""


@dataclass(frozen=True)
class Survey(Sites):
    training: tuple[object, ...]
    present: np.ndarray  # the time that it is about
    prior: tuple[np.ndarray, ...]  # k(runs, sites), in blocks of rows
    covariance: np.ndarray  # in single precision, which halves the time of a step

    @classmethod
    def of(
        cls, leading: Mixture, belief: Belief, domain: Domain, seed: int, earlier: Sites | None
    ) -> "Survey":
        member, trained = leading.members, belief.trained_on
        training = domain, trained, belief.leader[0].tobytes(), belief.leader[1][:trained].tobytes()
        if not (
            isinstance(earlier, Survey)
            and earlier.training == training
            and np.array_equal(earlier.runs, member.x[: len(earlier.runs)])
        ):
            rng = np.random.default_rng([seed, trained])
            runs, space = np.unique(member.x[: max(trained, 1)], axis=0), domain.space
            tree, wanted = (
                scipy.spatial.KDTree(apart(runs, space.is_choice)),
                max(4 * trained, FEWEST),
            )
            points, areas = sites(domain.even(CHOSEN_FROM, rng), space, tree, wanted)
            codes = space.encode(points)
            scale, noise = leading.scale(codes), leading.noise(codes)[0]
            unread = codes[:0], np.full(len(codes), np.inf), member.prior_mean(codes)[0]
            present = belief.likelihood.readings.times[: max(trained, 1)].max(keepdims=True)
            prior = _prior(member, codes, codes, (present, present))
            earlier = cls(points, codes, areas, scale, noise, *unread, training, present, (), prior)
        return earlier.given(member)

    def given(self, member: Members) -> "Survey":
        assert isinstance(member, Posterior)
        if (known := len(self.runs)) == len(member.x):
            return self
        rows = _prior(member, member.x[known:], self.codes, (member.times[known:], self.present))
        fresh = replace(self, prior=(*self.prior, rows))
        basis = fresh.times_prior(member.whitener[0, known:])
        # The first subtraction cancels nearly every digit, so only later ones are single.
        gemm = blas.get_blas_funcs("gemm", (self.covariance,))
        lowered = basis.astype(self.covariance.dtype, copy=False).T
        covariance = gemm(-1.0, lowered, lowered, 1.0, self.covariance.T, trans_b=True).T
        prior = (
            fresh.prior if len(fresh.prior) < 3 else (fresh.prior[0], np.vstack(fresh.prior[1:]))
        )
        mean = self.mean + member.whitened[0, known:] @ basis
        gaps = np.minimum(
            self.gaps, scipy.spatial.distance.cdist(member.x[known:], self.codes).min(axis=0)
        )
        single = covariance.astype(np.float32, copy=False)
        return replace(self, prior=prior, runs=member.x, gaps=gaps, mean=mean, covariance=single)

    def times_prior(self, rows: np.ndarray) -> np.ndarray:
        """rows @ k(runs, sites)."""
        pieces = np.split(
            rows, np.cumsum([len(block) for block in self.prior[:-1]], dtype=int), axis=1
        )
        return np.sum(
            [piece @ block for piece, block in zip(pieces, self.prior, strict=True)], axis=0
        )

    @property
    def variance(self) -> np.ndarray:
        return np.maximum(self.covariance.diagonal().astype(float), 1e-14)

    def joint(self) -> np.ndarray:
        return self.covariance.astype(float)

    def explained(self, worth: np.ndarray) -> np.ndarray:
        total, size = np.zeros(len(worth)), worth.max() or 1.0
        weights = np.maximum(worth / size, 1e-12).astype(np.float32)
        for start in range(0, len(worth), BAND):
            total += weights[start : start + BAND] @ np.square(
                self.covariance[start : start + BAND]
            )
        return size * total

    def explained_by(
        self, member: Members, x: np.ndarray, worth: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        assert isinstance(member, Posterior)
        at = member.at(x, self.present)
        known = self.times_prior(at.basis[0].T @ member.whitener[0])
        prior = _prior(member, x, self.codes, (self.present, self.present))
        return (prior - known) ** 2 @ worth, at.variance[0]


def _prior(member: Members, a: np.ndarray, b: np.ndarray, times: Times) -> np.ndarray:
    matrix, of_a = np.empty((len(a), len(b))), np.broadcast_to(times[0], len(a))
    for start in range(0, len(a), BAND // 2):
        rows = slice(start, start + BAND // 2)
        matrix[rows] = member.process.matrix(member.theta, a[rows], b, (of_a[rows], times[1]))[0]
    return matrix


def sites(
    points: np.ndarray, space: Space, runs: "scipy.spatial.KDTree", wanted: int
) -> tuple[np.ndarray, np.ndarray]:
    """Some of the even points, and the share of the space that each stands for.

    Any beginning of an even sequence is itself even, so a denser place just takes a longer one.
    """
    if len(points) <= MOST:
        return points, np.full(len(points), 1 / len(points))
    choices, wanted = space.is_choice, min(wanted, MOST)
    reach = runs.query(apart(space.encode(points), choices), [min(4, runs.n)])[0][:, 0]
    density = np.maximum(reach, 1e-3) ** -float(min(len(choices), 4))
    chances = (1 - FOLLOWING + FOLLOWING * density / density.mean()) * wanted / len(points)
    kept = np.flatnonzero(np.arange(len(points)) < chances * len(points))[: 2 * MOST]
    areas = 1 / np.minimum(chances[kept], 1)
    return points[kept], areas / areas.sum()
