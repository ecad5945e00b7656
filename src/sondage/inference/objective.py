"""The log posterior of one set of hyperparameters with its gradient, and the climb to its top."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sondage.gp.gradient import Group, slopes
from sondage.gp.own import NotFinite
from sondage.gp.pairs import Triangles
from sondage.inference.likelihood import Likelihood

FARTHEST = 15.0  # prior standard deviations
CENTRAL_UP_TO = 40  # hyperparameters


class Objective:
    """In the user's units, given each run's grade. Exact, unless the runs are in `groups`."""

    def __init__(
        self, likelihood: Likelihood, grades: np.ndarray, groups: Sequence[Group] = ()
    ) -> None:
        self.likelihood, self.grades, x = likelihood, grades, likelihood.x
        self.groups = groups or [Group(np.arange(len(x)), 0)]
        self._covariance = likelihood.process.between(Triangles(x, [g.runs for g in self.groups]))
        self._centre, self._noise = likelihood.process.centre(x), likelihood.unstated_noise(x)

    def __reduce__(self) -> tuple[Any, ...]:
        return Objective, (self.likelihood, self.grades, self.groups)  # its formulas are closures

    def __call__(self, z: np.ndarray) -> tuple[float, np.ndarray]:
        likelihood, outliers = self.likelihood, self.likelihood.model.outliers
        theta = likelihood.theta(z[None])
        covariance, centre, noise = self._covariance(theta), self._centre(theta), self._noise(theta)
        unstated, inflation = np.isnan(likelihood.stated), outliers.inflation[self.grades]
        ordinary = np.where(unstated, noise.values[0], likelihood.stated)
        variance = ordinary * inflation + outliers.added[self.grades]
        found = slopes(self.groups, covariance.values[0], likelihood.y - centre.values[0], variance)
        by_theta = covariance.vjp(found.by_covariance) | centre.vjp(found.by_mean)
        by_theta |= noise.vjp(found.by_noise * inflation * unstated)
        barrier, push = likelihood.constraints.barrier(z)
        value = found.log_likelihood - len(ordinary) * np.log(likelihood.scaling.spread)
        gradient = likelihood.hyperparameters.vjp(z, by_theta)
        return value - z @ z / 2 + barrier, gradient - z + push

    def tried(self, z: np.ndarray) -> tuple[float, np.ndarray]:
        """−inf where a search has strayed out of bounds."""
        if np.abs(z).max() <= FARTHEST and self.likelihood.constraints.allow(z[None])[0]:
            try:
                with np.errstate(all="ignore"):
                    value, gradient = self(z)
                if np.isfinite(value + gradient.sum()):
                    return value, gradient
            except NotFinite:
                pass
        return -np.inf, np.zeros_like(z)

    def curvature(self, z: np.ndarray) -> np.ndarray:
        """Minus the Hessian, by differences of the exact gradient: one-sided if it is large."""
        here, rows = self(z)[1] if len(z) > CENTRAL_UP_TO else None, []
        for step in (1e-4 if here is None else 2e-6) * np.eye(len(z)):
            while not self.likelihood.constraints.allow(z + np.outer([4, -4], step)).all():
                step /= 4
            ahead = self(z + step)[1]
            fall = (self(z - step)[1] - ahead) / 2 if here is None else here - ahead
            rows.append(fall / step.sum())
        matrix = np.reshape(rows, (len(z), len(z)))
        return (matrix + matrix.T) / 2

    def climb(
        self,
        start: np.ndarray,
        tolerance: float,
        curvature: np.ndarray | None = None,
        steps: int = 1000,
    ) -> tuple[np.ndarray, float]:
        """L-BFGS, until a few steps together gain less than `tolerance`.

        A guess at the `curvature` turns a long narrow ridge into a round hill.
        """
        from scipy.optimize import minimize  # slow to load, and particles never need it

        shape = np.eye(len(start))
        if curvature is not None:
            sizes, directions = np.linalg.eigh(curvature)
            shape = directions / np.sqrt(np.maximum(np.abs(sizes), 1))
        best, history = (start, -np.inf), list[float]()

        def loss(u: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal best
            z = start + shape @ u
            value, gradient = self.tried(z) if u.any() else self(z)
            best = max(best, (z, value), key=lambda found: found[1])
            # Anything worse than the best makes the line search step back.
            return -value if value > -np.inf else 10 - best[1], -gradient @ shape

        def watch(_: np.ndarray) -> None:
            history.append(best[1])
            if len(history) > 4 and history[-1] - history[-5] < tolerance:
                raise StopIteration

        if not len(start):
            return start, self(start)[0]
        options = {"maxiter": steps, "maxcor": 30, "ftol": 0, "gtol": tolerance}
        minimize(loss, 0 * start, jac=True, method="L-BFGS-B", callback=watch, options=options)
        return best
