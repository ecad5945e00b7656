"""The objective is the log posterior of one set of hyperparameters, with its gradient."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from sondage.gp.gradient import Group, slopes
from sondage.gp.hyperparameters import Theta, select
from sondage.gp.own import NotFinite
from sondage.gp.pairs import Triangles
from sondage.inference.explanations import BENDS
from sondage.inference.likelihood import Likelihood

FARTHEST = 15.0  # prior standard deviations
CENTRAL_UP_TO = 40  # hyperparameters: beyond them the Hessian takes one-sided differences
CENTRAL_STEP, ONE_SIDED_STEP = 1e-4, 2e-6  # in z
MEMORY = 30  # the corrections that L-BFGS keeps
MAX_STEPS = 1000
PATIENCE = 4  # steps, which together must gain the tolerance
PENALTY = 10  # log posterior below the best, out of bounds: it makes the line search step back


class Climb(NamedTuple):
    z: np.ndarray
    height: float  # the log posterior there


class Objective:
    """It is in the user's units, given each run's grade, and exact unless runs are in `groups`."""

    def __init__(
        self, likelihood: Likelihood, grades: np.ndarray, groups: Sequence[Group] = ()
    ) -> None:
        self.likelihood, self.grades = likelihood, grades
        x = likelihood.x
        self.groups = groups or [Group(np.arange(len(x)), 0)]
        pairs = Triangles(x, [group.runs for group in self.groups])
        self._covariance = likelihood.process.among(pairs, likelihood.readings.times)
        self._centre = likelihood.process.centre(x)
        self._noise = likelihood.unstated_noise(x)

    def __reduce__(self) -> tuple[Any, ...]:
        return Objective, (self.likelihood, self.grades, self.groups)  # its formulas are closures

    def __call__(self, z: np.ndarray) -> tuple[float, np.ndarray]:
        likelihood = self.likelihood
        theta = likelihood.theta(z[None])
        covariance, centre, noise = self._covariance(theta), self._centre(theta), self._noise(theta)
        y, ordinary, log_jacobian = (rows[0] for rows in likelihood.latent(theta))
        variance = likelihood.graded(ordinary, self.grades)
        found = slopes(self.groups, covariance.values[0], y - centre.values[0], variance)
        by_ordinary = found.by_noise * likelihood.model.outliers.inflation[self.grades]
        by_theta = covariance.vjp(found.by_covariance) | centre.vjp(found.by_mean)
        by_theta |= noise.vjp(by_ordinary * np.isnan(likelihood.stated))
        by_theta |= self._by_bends(theta, -found.by_mean, by_ordinary)
        barrier, barrier_gradient = likelihood.constraints.barrier(z)
        value = found.log_likelihood + log_jacobian.sum()
        return value - z @ z / 2 + barrier, likelihood.unknowns.vjp(
            z, by_theta
        ) - z + barrier_gradient

    def _by_bends(
        self, theta: Theta, by_y: np.ndarray, by_noise: np.ndarray
    ) -> dict[str, np.ndarray]:
        """By central differences of the latent readings, which cost no factorisation."""
        found = {}
        for name in (name for name in BENDS if name in theta and theta[name].any()):
            sizes = theta[name] * (1 + CENTRAL_STEP * np.array([[1], [-1]]))
            pair = {**select(theta, np.zeros(2, int)), name: sizes}
            y, noise, log_jacobian = self.likelihood.latent(pair)
            values = y @ by_y + noise @ by_noise + log_jacobian.sum(axis=1)
            found[name] = np.diff(values) / np.diff(sizes[:, 0])
        return found

    def tried(self, z: np.ndarray) -> tuple[float, np.ndarray]:
        """−inf where a search has strayed out of bounds."""
        if np.abs(z).max() <= FARTHEST and self.likelihood.constraints.hold_at(z):
            with suppress(NotFinite), np.errstate(all="ignore"):
                value, gradient = self(z)
                if np.isfinite(value + gradient.sum()):
                    return value, gradient
        return -np.inf, np.zeros_like(z)

    def _gradient(self, z: np.ndarray) -> np.ndarray:
        _, gradient = self(z)
        return gradient

    def curvature(self, z: np.ndarray) -> np.ndarray:
        """Minus the Hessian, by differences of the exact gradient: one-sided if it is large."""
        here = self._gradient(z) if len(z) > CENTRAL_UP_TO else None
        rows = []
        for step in (CENTRAL_STEP if here is None else ONE_SIDED_STEP) * np.eye(len(z)):
            while not self.likelihood.constraints.allow(z + np.outer([4, -4], step)).all():
                step /= 4
            ahead = self._gradient(z + step)
            fall = (self._gradient(z - step) - ahead) / 2 if here is None else here - ahead
            rows.append(fall / step.sum())
        matrix = np.reshape(rows, (len(z), len(z)))
        return (matrix + matrix.T) / 2

    def best_climb(self, starts: Sequence[np.ndarray], tolerance: float) -> np.ndarray:
        return max((self.climb(start, tolerance) for start in starts), key=lambda end: end.height).z

    def climb(
        self, start: np.ndarray, tolerance: float, curvature: np.ndarray | None = None
    ) -> Climb:
        """L-BFGS, until a few steps together gain less than `tolerance`.

        A guess at the `curvature` turns a long narrow ridge into a round hill.
        """
        from scipy.optimize import minimize  # slow to load, and particles never need it

        shape = np.eye(len(start))
        if curvature is not None:
            sizes, directions = np.linalg.eigh(curvature)
            shape = directions / np.sqrt(np.maximum(np.abs(sizes), 1))
        best = Climb(start, -np.inf)
        history: list[float] = []

        def loss(u: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal best
            z = start + shape @ u
            value, gradient = self.tried(z) if u.any() else self(z)
            if value > best.height:
                best = Climb(z, value)
            return -value if value > -np.inf else PENALTY - best.height, -gradient @ shape

        def watch(_: np.ndarray) -> None:
            history.append(best.height)
            if len(history) > PATIENCE and best.height - history[-1 - PATIENCE] < tolerance:
                raise StopIteration

        if not len(start):
            return Climb(start, self(start)[0])
        options = {"maxiter": MAX_STEPS, "maxcor": MEMORY, "ftol": 0, "gtol": tolerance}
        minimize(loss, 0 * start, jac=True, method="L-BFGS-B", callback=watch, options=options)
        return best
