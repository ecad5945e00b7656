"""The posterior on a fixed set of sites, for goals that concern the whole space.

The sites are both the candidates and the quadrature nodes. They are drawn afresh at each training,
and until the next a reading only updates their covariance by rank one.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import blas
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from sondage.gp.process import Posterior
from sondage.inference.belief import Belief
from sondage.inference.local import apart
from sondage.space.domains import Domain

FEWEST, MOST = 768, 1536  # sites
CHOSEN_FROM = 2**14
FOLLOWING = 0.8  # the share of the sites that are as dense as the runs, and not evenly spread
BAND = 128  # rows at once, which then stay in the processor's cache


@dataclass(frozen=True)
class Survey:
    """For one member, on the scaled problem and before the local scale."""

    training: tuple[object, ...]
    points: np.ndarray
    codes: np.ndarray
    areas: np.ndarray  # they sum to 1
    scale: np.ndarray
    noise: np.ndarray
    prior: tuple[np.ndarray, ...]  # k(runs, sites), in blocks of rows
    runs: np.ndarray  # the codes of those rows
    gaps: np.ndarray  # from each site to the nearest run
    mean: np.ndarray
    covariance: np.ndarray  # in single precision, which halves the time of a step

    @classmethod
    def of(cls, belief: Belief, domain: Domain, seed: int, earlier: "Survey | None") -> "Survey":
        member, trained = belief.leading.members, belief.trained_on
        training = domain, trained, belief.leader[0].tobytes(), belief.leader[1][:trained].tobytes()
        if not (
            earlier
            and earlier.training == training
            and np.array_equal(earlier.runs, member.x[: len(earlier.runs)])
        ):
            rng = np.random.default_rng([seed, trained])
            points, areas = _sites(domain, member.x[: max(trained, 1)], rng)
            codes = domain.space.encode(points)
            scale, noise = belief.leading.scale(codes), belief.leading.noise(codes)[0]
            mean, prior = (
                member.process.centre(codes)(member.theta).values[0],
                _prior(member, codes, codes),
            )
            earlier = cls(
                training,
                points,
                codes,
                areas,
                scale,
                noise,
                (),
                codes[:0],
                np.full(len(codes), np.inf),
                mean,
                prior,
            )
        return earlier.given(member)

    def given(self, member: Posterior) -> "Survey":
        """With the member's runs beyond those that it holds."""
        if (known := len(self.runs)) == len(member.x):
            return self
        fresh = replace(self, prior=(*self.prior, _prior(member, member.x[known:], self.codes)))
        basis = fresh.times_prior(member.whitener[0, known:])
        # The first subtraction cancels nearly every digit, so only later ones are single.
        gemm = blas.get_blas_funcs("gemm", (self.covariance,))
        lowered = basis.astype(self.covariance.dtype, copy=False).T
        covariance = gemm(-1.0, lowered, lowered, 1.0, self.covariance.T, trans_b=True).T
        prior = (
            fresh.prior if len(fresh.prior) < 3 else (fresh.prior[0], np.vstack(fresh.prior[1:]))
        )
        mean = self.mean + member.whitened[0, known:] @ basis
        gaps = np.minimum(self.gaps, cdist(member.x[known:], self.codes).min(axis=0))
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

    def explained(self, worth: np.ndarray) -> np.ndarray:
        """Σ worth × covariance², over the sites, for each site."""
        total, size = np.zeros(len(worth)), worth.max() or 1.0
        weights = np.maximum(worth / size, 1e-12).astype(np.float32)
        for start in range(0, len(worth), BAND):
            total += weights[start : start + BAND] @ np.square(
                self.covariance[start : start + BAND]
            )
        return size * total

    def covariance_with(self, member: Posterior, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of other points with the sites, and their own variances."""
        at = member.at(x)
        explained = self.times_prior(at.basis[0].T @ member.whitener[0])
        return _prior(member, x, self.codes) - explained, at.variance[0]


def _prior(member: Posterior, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    matrix = np.empty((len(a), len(b)))
    for start in range(0, len(a), BAND // 2):
        rows = slice(start, start + BAND // 2)
        matrix[rows] = member.process.matrix(member.theta, a[rows], b)[0]
    return matrix


def _sites(
    domain: Domain, runs: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Points, and the share of the space that each stands for.

    Any beginning of an even sequence is itself even, so a denser place just takes a longer one.
    """
    points, wanted = domain.even(CHOSEN_FROM, rng), int(np.clip(4 * len(runs), FEWEST, MOST))
    if len(points) <= MOST:
        return points, np.full(len(points), 1 / len(points))
    choices = domain.space.is_choice
    tree = KDTree(apart(np.unique(runs, axis=0), choices))
    reach = tree.query(apart(domain.space.encode(points), choices), [min(4, tree.n)])[0][:, 0]
    density = np.maximum(reach, 1e-3) ** -float(min(len(choices), 4))
    chances = (1 - FOLLOWING + FOLLOWING * density / density.mean()) * wanted / len(points)
    kept = np.flatnonzero(np.arange(len(points)) < chances * len(points))[: 2 * MOST]
    areas = 1 / np.minimum(chances[kept], 1)
    return points[kept], areas / areas.sum()
