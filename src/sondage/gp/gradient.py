"""This is the log likelihood's gradient by the covariance, the mean and the noise, for one member.

With G = ½ (ααᵀ − K⁻¹) formed once, each part's vjp takes it to its own hyperparameters. So a
gradient costs about one more likelihood, however many they are.

The runs may be split into groups, each conditioned on a few runs of earlier groups in place of
them all. That is Vecchia's approximation in blocks, and its cost is linear in the runs. One group
is exact.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
from scipy.linalg import blas, lapack

from sondage.gp.process import factors, log_density


class Group(NamedTuple):
    runs: np.ndarray
    given: int  # the first so many are only conditioned on


class Slopes(NamedTuple):
    log_likelihood: float
    by_covariance: np.ndarray
    by_mean: np.ndarray
    by_noise: np.ndarray


def neighbourhoods(x: np.ndarray, size: int) -> list[Group]:
    """A sample of all the runs, which sees the long lengths, then compact groups of the rest."""
    order = np.random.default_rng(0).permutation(len(x))
    placed, rest = np.split(order, [2 * size])
    groups = [Group(placed, 0)]
    waiting = [rest]
    while waiting:
        runs = waiting.pop()
        if len(runs) > size:
            widest = np.ptp(x[runs], axis=0).argmax()
            runs = runs[np.argsort(x[runs, widest], kind="stable")]
            leaves = math.ceil(len(runs) / size)
            waiting += np.split(runs, [len(runs) * (leaves // 2) // leaves])
        elif len(runs):
            gaps = scipy.spatial.distance.cdist(x[runs], x[placed], "sqeuclidean").min(axis=0)
            neighbours = placed[np.argpartition(gaps, size)[:size]]
            groups.append(Group(np.append(neighbours, runs), size))
            placed = np.append(placed, runs)
    return groups


def slopes(
    groups: Sequence[Group], triangles: np.ndarray, residual: np.ndarray, noise: np.ndarray
) -> Slopes:
    """`triangles` holds each group's covariance in turn, and is overwritten."""
    by_covariance, by_mean, by_noise = map(np.zeros_like, (triangles, residual, noise))
    total, start = 0.0, 0
    for runs, given in groups:
        size = len(runs)
        entries = slice(start, start + size * (size + 1) // 2)
        start = entries.stop
        (factor,) = factors(triangles[None, entries], noise[None, runs])
        pivots = factor.diagonal()[given:].copy()
        inverse = lapack.dtrtri(factor, overwrite_c=True)[0]
        whitened = residual[runs] @ inverse
        total += float(log_density(whitened[given:], pivots))
        # The joint density's G, less that of the runs that are only conditioned on.
        old = inverse[:, :given] @ whitened[:given]
        new = inverse[:, given:] @ whitened[given:]
        inverse[:, :given] = 0
        minus_2g = lapack.dlauum(inverse, overwrite_c=True)[0]
        minus_2g = blas.dsyr2(-1.0, new, old + new / 2, a=minus_2g, overwrite_a=True)
        diagonal = minus_2g.T.reshape(-1)[:: size + 1]
        diagonal /= 2  # each other entry stands for two
        np.negative(lapack.dtrttp(minus_2g)[0], out=by_covariance[entries])
        by_mean[runs] += new
        by_noise[runs] -= diagonal
    return Slopes(total, by_covariance, by_mean, by_noise)
