"""A weighted cloud of particles, and the steps of sequential Monte Carlo on any target.

Densities are functions of `z` and `grades`, and leave out the N(0, I) prior on z.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sondage.inference.likelihood import log_sum

Density = Callable[[np.ndarray, np.ndarray], np.ndarray]
Bridge = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

STEPS = 5
MAX_TEMPERATURES = 40
ACCEPTANCE = 0.3


@dataclass(frozen=True)
class Cloud:
    z: np.ndarray  # (particles, hyperparameters)
    grades: np.ndarray  # (particles, runs)
    log_weights: np.ndarray  # normalised
    log_evidence: float = 0.0
    moved_at: int = 0  # the number of runs at the last move
    stride: float = 0.7  # of a move: 1 proposes afresh, and 0 stays put

    @classmethod
    def from_prior(cls, count: int, size: int, rng: np.random.Generator) -> "Cloud":
        log_weights = np.full(count, -np.log(count))
        return cls(rng.normal(size=(count, size)), np.zeros((count, 0), int), log_weights)


def effective_share(log_weights: np.ndarray) -> float:
    """The effective sample size, as a share of the particles."""
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.sum() ** 2 / (weights @ weights) / len(weights))


def reweight(cloud: Cloud, log_ratio: np.ndarray) -> Cloud:
    # In logs, because one outlier can underflow every weight at once.
    logs = cloud.log_weights + log_ratio
    total = float(log_sum(logs))
    return replace(cloud, log_weights=logs - total, log_evidence=cloud.log_evidence + total)


def systematic(weights: np.ndarray, count: int, offset: float) -> np.ndarray:
    """`count` indices in proportion to the weights, as evenly as can be."""
    edges = np.cumsum(weights)
    return np.asarray(
        np.searchsorted(edges[:-1], (np.arange(count) + offset) / count * edges[-1], "right")
    )


def resample_and_move(
    cloud: Cloud, density: Density, count: int, rng: np.random.Generator
) -> Cloud:
    """Resample, then take Metropolis steps on z that are reversible for a normal fit to the cloud.

    These Crank-Nicolson steps lie between a random walk and Chopin's independent proposal. Unlike a
    random walk's, their length need not shrink as hyperparameters are added.
    """
    weights = np.exp(cloud.log_weights)
    centre, root = _normal_fit(cloud, weights)
    chosen = systematic(weights, count, rng.random())
    z, grades, stride = cloud.z[chosen], cloud.grades[chosen], cloud.stride
    white = np.linalg.solve(root, (z - centre).T).T

    def excess(z: np.ndarray, white: np.ndarray) -> np.ndarray:
        return np.asarray(density(z, grades) + 0.5 * (white**2 - z**2).sum(axis=1))

    present = excess(z, white)
    for _ in range(STEPS):
        step = np.sqrt(1 - stride**2) * white + stride * rng.normal(size=z.shape)
        proposal = centre + step @ root.T
        proposed = excess(proposal, step)
        taken = proposed - present > -rng.exponential(size=count)
        z[taken], white[taken], present[taken] = proposal[taken], step[taken], proposed[taken]
        stride = min(max(stride * float(np.exp(taken.mean() - ACCEPTANCE)), 0.05), 1.0)
    even = np.full(count, -np.log(count))
    return replace(cloud, z=z, grades=grades, log_weights=even, stride=stride)


def _normal_fit(cloud: Cloud, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and a Cholesky factor. Few particles give weak correlations and a wider spread."""
    centre = weights @ cloud.z
    covariance = (weights * (cloud.z - centre).T) @ (cloud.z - centre)
    effective, size = 1 / (weights @ weights), len(centre)
    trust = effective / (effective + 2 * size)
    spread = np.diag(covariance) * (1 + 4 / effective) + 1 / effective / (
        1 + cloud.grades.shape[1] / 10
    )
    covariance *= trust
    np.fill_diagonal(covariance, spread)
    return centre, np.linalg.cholesky(covariance)


def temper(cloud: Cloud, bridge: Bridge, rng: np.random.Generator) -> Cloud:
    """Carry the cloud from one target to another, where `bridge` gives log old and log new/old."""
    heat = 0.0
    for remaining in reversed(range(MAX_TEMPERATURES)):
        ratio, rise = bridge(cloud.z, cloud.grades)[1], 1 - heat
        wanted = 0.4 * effective_share(cloud.log_weights)
        while remaining and effective_share(cloud.log_weights + rise * ratio) < wanted:
            rise *= 0.7
        cloud = reweight(cloud, rise * ratio)
        if rise == 1 - heat:
            break
        heat += rise

        def density(z: np.ndarray, grades: np.ndarray, heat: float = heat) -> np.ndarray:
            old, ratio = bridge(z, grades)
            return old + heat * ratio

        cloud = resample_and_move(cloud, density, len(cloud.z), rng)
    return cloud
