"""Rules with `==`, such as a mixture's sum, are met by solving for one variable each.

The other variables stay free. Points that are even in those are even on a linear equation's slice.
"""

from collections.abc import Sequence

import numpy as np

from sondage.space.rules import Formula, Rule
from sondage.space.space import Space
from sondage.space.variables import Choice, Levels, Real

NEWTON_STEPS = 30  # at most
STEP, CONVERGED = 1e-6, 1e-13  # of a range: for slopes, and a change too small to matter
PROBES = 8  # points at which the slopes show whether a variable helps to solve the equations


class Equations:
    """These are all the rules' equations. One under an `or` is solved only if its rule fails."""

    def __init__(self, space: Space, rules: Sequence[Rule]) -> None:
        always = [f for rule in rules if len(rule.branches) == 1 for f in rule.branches[0]]
        self.space = space
        self.always = _System(space, always)
        self.branches = [
            (rule, [_System(space, [*always, *branch]) for branch in rule.branches if branch])
            for rule in rules
            if len(rule.branches) > 1
        ]

    def solve(self, points: np.ndarray) -> np.ndarray:
        points = self.always.solve(points)
        for rule, systems in self.branches:
            broken = np.flatnonzero(rule.violation(points) > 0)
            options = np.array([system.solve(points[broken]) for system in systems])
            shares = self.space.shares(points[broken])
            moves = [np.abs(self.space.shares(option) - shares).sum(axis=1) for option in options]
            # The branch that comes closest to holding, and of equals the nearest.
            violations = [rule.violation(option) for option in options]
            best = np.lexsort([moves, violations], axis=0)[0]
            points = points.copy()
            points[broken] = options[best, np.arange(len(broken))]
        return points


class _System:
    def __init__(self, space: Space, formulas: Sequence[Formula]) -> None:
        self.formulas = formulas
        self.solved: dict[int, Real | Levels] = {}
        if not formulas:
            return
        probes = space.spread(np.random.default_rng(0).random((PROBES, len(space))))
        # The finest variables are the likeliest to be able to take the value that is needed.
        variables = list(space.variables.values())
        for index in np.argsort(space.counts, kind="stable")[::-1].tolist():
            variable = variables[index]
            if not isinstance(variable, Choice) and space.counts[index] > 1:
                self.solved[index] = variable
                slopes = self._slopes(probes)
                slopes /= np.abs(slopes).max(axis=(0, 2), keepdims=True) + np.finfo(float).tiny
                if np.linalg.matrix_rank(slopes, tol=1e-6).max() < len(self.solved):
                    del self.solved[index]

    def _bounds(self) -> np.ndarray:
        return np.array([(v.low, v.high) for v in self.solved.values()], dtype=float).T

    def _residuals(self, points: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            residuals = np.array([f(points) + np.zeros(len(points)) for f in self.formulas]).T
        return np.where(np.isfinite(residuals), residuals, 0)

    def _slopes(self, points: np.ndarray) -> np.ndarray:
        """Each residual's change across each solved range: (points, equations, solved)."""
        here = self._residuals(points)
        slopes = []
        for index, width in zip(self.solved, np.ptp(self._bounds(), axis=0), strict=True):
            nudged = points.copy()
            nudged[:, index] += STEP * width
            slopes.append((self._residuals(nudged) - here) * (1 / STEP))
        return np.stack(slopes, axis=-1)

    def solve(self, points: np.ndarray) -> np.ndarray:
        """Newton's method within the bounds. Where no solution lies inside, the rule is broken."""
        if not self.solved or not len(points):
            return points
        points = points.copy()
        columns = list(self.solved)
        low, high = self._bounds()
        for _ in range(NEWTON_STEPS):
            slopes, residuals = self._slopes(points), self._residuals(points)[..., None]
            if len(self.formulas) == 1:
                move = np.divide(residuals, slopes, out=np.zeros_like(slopes), where=slopes != 0)
            else:
                move = np.linalg.pinv(slopes) @ residuals
            before = points[:, columns]
            points[:, columns] = np.clip(before - move[..., 0] * (high - low), low, high)
            if np.all(np.abs(points[:, columns] - before) <= CONVERGED * (high - low)):
                break
        for index, variable in self.solved.items():
            values = points[:, index]
            nearest = variable.rounded(values)
            exact = np.abs(variable.encode(nearest) - variable.encode(values)) < CONVERGED
            points[:, index] = np.where(exact | np.isfinite(variable.count), nearest, values)
        return points
