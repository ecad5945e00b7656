"""A cloud is weighted particles, which sequential Monte Carlo's steps carry to any target.

Densities are functions of `z` and `grades`, and leave out the N(0, I) prior on z.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sondage.inference.likelihood import log_sum

Density = Callable[[np.ndarray, np.ndarray], np.ndarray]
Bridge = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
Allow = Callable[[np.ndarray], np.ndarray]  # which rows of z meet the constraints

STEPS = 5  # Metropolis steps in a move
ACCEPTANCE, LEAST_STRIDE = 0.3, 0.05  # the share of steps taken that the stride is adapted to
MAX_TEMPERATURES = 40
KEPT_SHARE = 0.4  # of the effective sample size, at each rise in temperature
BACK_OFF = 0.7  # the factor on a rise that would keep less
INERTIA = 2  # effective particles for each hyperparameter, at which a fit's covariances are halved
DOUBLED_AT = 4  # effective particles, at which its variances are doubled
FLOOR_HALVED_AT = 10  # runs: the floor on those variances falls as the data grow


@dataclass(frozen=True)
class Cloud:
    z: np.ndarray  # (particles, hyperparameters)
    grades: np.ndarray  # (particles, runs)
    log_weights: np.ndarray  # normalised
    log_evidence: float = 0.0
    moved_at: int = 0  # the number of runs at the last move
    stride: float = 0.7  # of a move: 1 proposes afresh, and 0 stays put


class Normal(NamedTuple):
    centre: np.ndarray
    root: np.ndarray  # a Cholesky factor of the covariance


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
    return np.searchsorted(edges[:-1], (np.arange(count) + offset) / count * edges[-1], "right")


def resample_and_move(
    cloud: Cloud, density: Density, allow: Allow, count: int, rng: np.random.Generator
) -> Cloud:
    weights = np.exp(cloud.log_weights)
    chosen = systematic(weights, count, rng.random())
    even = np.full(count, -np.log(count))
    resampled = replace(cloud, z=cloud.z[chosen], grades=cloud.grades[chosen], log_weights=even)
    return move(resampled, density, allow, _normal_fit(cloud, weights), rng)


def move(
    cloud: Cloud,
    density: Density,
    allow: Allow,
    normal: Normal,
    rng: np.random.Generator,
    adapt: bool = True,
) -> Cloud:
    """Metropolis steps on z that are reversible for a normal guess at the target.

    These preconditioned Crank-Nicolson steps (Cotter and others, 2013) lie between a random walk
    and Chopin's independent proposal. Unlike a random walk's, their length need not shrink as
    hyperparameters are added.
    """
    z, stride = cloud.z.copy(), cloud.stride
    white = np.linalg.solve(normal.root, (z - normal.centre).T).T

    def excess(z: np.ndarray, white: np.ndarray) -> np.ndarray:
        return density(z, cloud.grades) + 0.5 * (white**2 - z**2).sum(axis=1)

    present = excess(z, white)
    for _ in range(STEPS):
        step = np.sqrt(1 - stride**2) * white + stride * rng.normal(size=z.shape)
        proposal = normal.centre + step @ normal.root.T
        allowed = allow(proposal)
        proposed = excess(np.where(allowed[:, None], proposal, z), step)
        taken = allowed & (proposed - present > -rng.exponential(size=len(z)))
        z[taken], white[taken], present[taken] = proposal[taken], step[taken], proposed[taken]
        if adapt:
            stride *= float(np.exp(taken.mean() - ACCEPTANCE))
            stride = min(max(stride, LEAST_STRIDE), 1.0)
    return replace(cloud, z=z, stride=stride)


def _normal_fit(cloud: Cloud, weights: np.ndarray) -> Normal:
    """Few particles give weak correlations and a wider spread."""
    centre = weights @ cloud.z
    covariance = (weights * (cloud.z - centre).T) @ (cloud.z - centre)
    effective = 1 / (weights @ weights)
    floor = 1 / effective / (1 + cloud.grades.shape[1] / FLOOR_HALVED_AT)
    variances = np.diag(covariance) * (1 + DOUBLED_AT / effective) + floor
    covariance *= effective / (effective + INERTIA * len(centre))
    np.fill_diagonal(covariance, variances)
    return Normal(centre, np.linalg.cholesky(covariance))


def temper(cloud: Cloud, bridge: Bridge, allow: Allow, rng: np.random.Generator) -> Cloud:
    """Carry the cloud from one target to another, where `bridge` gives log old and log new/old."""
    heat = 0.0
    for remaining in reversed(range(MAX_TEMPERATURES)):
        _, ratio = bridge(cloud.z, cloud.grades)
        rise = 1 - heat
        wanted = KEPT_SHARE * effective_share(cloud.log_weights)
        while remaining and effective_share(cloud.log_weights + rise * ratio) < wanted:
            rise *= BACK_OFF
        cloud = reweight(cloud, rise * ratio)
        if rise == 1 - heat:
            break
        heat += rise

        def density(z: np.ndarray, grades: np.ndarray, heat: float = heat) -> np.ndarray:
            old, ratio = bridge(z, grades)
            return old + heat * ratio

        cloud = resample_and_move(cloud, density, allow, len(cloud.z), rng)
    return cloud
