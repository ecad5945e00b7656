"""Vecchia's (1988) approximation conditions each point on some thirty nearest neighbours.

The very nearest often lie on one scan line and say the same. So the runs are dealt into layers,
each an eighth as dense as the last, and a point takes its nearest few from every layer.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from sondage.evenly import distinct_rows, pieces
from sondage.gp.approximate import Approximate
from sondage.gp.hyperparameters import Theta
from sondage.gp.pairs import Stack, triangle
from sondage.gp.process import SHORTFALLS, Conditioning, Outlook, Process, not_positive
from sondage.lazy import cached_property

TAKEN = (18, 8, 5)  # neighbours from each layer, densest first
THINNING = 8.0  # each layer is this many times sparser than the last
AT_ONCE = 64  # points, whose matrices then stay in the processor's cache
JOINT = 2000  # settings that a covariance is conditioned on
STRETCH_RUNS, STEP = 16, 0.01  # where the kernel's distance is probed, and by what share of a range
LEAST_STRETCH = 1e-4  # of the largest


class Settings(NamedTuple):
    """These are the distinct settings, each with its repeats merged into one reading.

    The last is a blank that says nothing, to stand in where a layer has too few.
    """

    of_run: np.ndarray
    x: np.ndarray
    residual: np.ndarray
    noise: np.ndarray


@dataclass(frozen=True)
class Vecchia(Approximate):
    @cached_property
    def _precision(self) -> np.ndarray:
        return 1 / (self.noise + self.jitter(self.x)[0])

    @cached_property
    def _settings(self) -> Settings:
        first, of_run = distinct_rows(self.x)
        total = np.bincount(of_run, self._precision)
        mean = np.bincount(of_run, self._precision * self.residual) / total
        x = self.x[np.append(first, 0)]
        return Settings(of_run, x, np.append(mean, 0), np.append(1 / total, 1e30))

    @cached_property
    def _stretch(self) -> np.ndarray:
        return stretch(self.process, self.theta, self.x[:STRETCH_RUNS])

    @cached_property
    def _layers(self) -> "list[tuple[np.ndarray, scipy.spatial.KDTree, int]]":
        x = self._settings.x[:-1] * self._stretch
        uniform = np.random.default_rng(0).random(len(x))
        depth = (uniform[:, None] < THINNING ** -np.arange(1, len(TAKEN))).sum(axis=1)
        layers = []
        for layer, taken in enumerate(TAKEN):
            held = np.flatnonzero(depth == layer)
            layers.append(
                (np.append(held, len(x)), scipy.spatial.KDTree(x[held], balanced_tree=False), taken)
            )
        return layers

    def _neighbours(self, x: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
        """The settings to condition each point on, other than its `own`."""
        found = []
        spare = 0 if own is None else 1
        for held, tree, taken in self._layers:
            _, nearest = tree.query(x * self._stretch, range(1, taken + spare + 1))
            near = held[nearest]
            if own is not None:
                near = np.where(near[:, :-1] == own[:, None], near[:, -1:], near[:, :-1])
            found.append(near)
        return np.hstack(found)

    def _kriged(self, x: np.ndarray, near: np.ndarray) -> np.ndarray:
        """The mean of the residual and the variance at each point.

        With k and the residuals as two more rows of K + noise, the Cholesky factor holds L⁻¹k and
        L⁻¹y, so nothing is left to solve.
        """
        known = self._settings
        count, size = near.shape
        points = np.concatenate([known.x[near], x[:, None]], axis=1)
        entries = self.process.between(Stack(points))(self.theta).values
        rows, columns, _ = triangle(size + 1)
        diagonal = np.arange(size)
        bordered = np.zeros((count, size + 2, size + 2))
        bordered[:, rows, columns] = entries.reshape(count, len(rows))
        prior = bordered[:, size, size].copy()
        bordered[:, diagonal, diagonal] += known.noise[near]
        bordered[:, -1, :size] = known.residual[near]
        bordered[:, [-2, -1], [-2, -1]] = 1e100  # these pivots are not used, and must not fail
        for shortfall in (0, *SHORTFALLS):
            bordered[:, diagonal, diagonal] += shortfall * prior[:, None]
            try:
                basis, whitened = np.linalg.cholesky(bordered)[:, size:, :size].transpose(1, 0, 2)
            except np.linalg.LinAlgError:
                continue
            return np.array([(basis * whitened).sum(axis=1), prior - (basis**2).sum(axis=1)])
        raise not_positive()

    def _given(self, x: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
        near = self._neighbours(x, own)
        return np.hstack([self._kriged(x[part], near[part]) for part in pieces(len(x), AT_ONCE)])

    def at(self, x: np.ndarray) -> Outlook:
        return self._outlook(x, *self._given(x))

    def predicted_by_others(self, runs: np.ndarray) -> np.ndarray:
        known = self._settings
        precision, own = self._precision[runs], known.of_run[runs]
        mean, variance = self._given(self.x[runs], own)
        # The run's repeats then count as one more reading.
        repeats = np.maximum(1 / known.noise[own] - precision * (1 + 1e-12), 0)
        error = self.residual[runs] - mean
        information = (known.residual[own] - mean) / known.noise[own] - precision * error
        variance = 1 / (1 / np.maximum(variance, 1e-30) + repeats)
        return np.array([error - np.where(repeats > 0, variance * information, 0), variance])

    def covariance(self, a: Outlook, b: Outlook) -> np.ndarray:
        """With the correlations of an exact posterior on the settings nearest to the points."""
        ranked = self._neighbours(np.vstack([a.x, b.x])).T.ravel()
        _, first = np.unique(ranked, return_index=True)
        near = ranked[np.sort(first)[:JOINT]]
        known = self._settings
        exact = Conditioning(self.process, known.x[near])
        member = exact.posterior(self.theta, known.residual[near], known.noise[None, near])
        left = member.at(a.x)
        right = left if b is a else member.at(b.x)

        def sd_ratio(own: Outlook, local: Outlook) -> np.ndarray:
            floor = self.jitter(own.x)
            return np.sqrt((own.variance + floor) / (local.variance + floor))

        return member.covariance(left, right) * sd_ratio(a, left)[..., None] * sd_ratio(b, right)


def stretch(process: Process, theta: Theta, x: np.ndarray) -> np.ndarray:
    """For each variable, a factor that makes equal distances change the response equally.

    It is read from how the variance of a difference grows with a step, so any kernel has one.
    """
    choices = process.frame.choices
    own = process.variance(theta, x)[0]

    def growth(axis: int, step: float) -> float:
        moved = x.copy()
        inward = np.where(x[:, axis] > 0.5, -step, step)
        moved[:, axis] = (x[:, axis] + 1) % choices[axis] if choices[axis] else x[:, axis] + inward
        across = process.matrix(theta, x, moved)[0].diagonal()
        return max(float(np.mean(own + process.variance(theta, moved)[0] - 2 * across)), 1e-300)

    near = np.array([growth(axis, STEP) for axis in range(len(choices))])
    far = np.array([growth(axis, 2 * STEP) for axis in range(len(choices))])
    steepest = np.argmax(near * (choices == 0))
    power = np.clip(np.log2(far[steepest] / near[steepest]), 1, 2)
    lengths = (near / near.max()) ** (1 / power) / np.where(choices, 1, STEP)
    return np.maximum(lengths / lengths.max(), LEAST_STRETCH)
