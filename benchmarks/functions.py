"""Test functions on the unit cube, all to be maximised: for timing, and for Optuna's sampler."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.stats import qmc

NOISE = 0.05  # standard deviation, as a share of the range
HARTMANN_HEIGHTS = np.array([1.0, 1.2, 3.0, 3.2])


def branin(u):
    a, b = 15 * u[0] - 5, 15 * u[1]
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return -(valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10)


def hartmann6(u):
    widths = np.array(
        [
            [10, 3, 17, 3.5, 1.7, 8],
            [0.05, 10, 17, 0.1, 8, 14],
            [3, 3.5, 1.7, 10, 17, 8],
            [17, 8, 0.05, 10, 0.1, 14],
        ]
    )
    centres = 1e-4 * np.array(
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ]
    )
    return HARTMANN_HEIGHTS @ np.exp(-(widths * (u - centres) ** 2).sum(axis=1))


def ridge(u):
    """A narrow, curved ridge that climbs slowly along its crest."""
    across = (u[1] - 0.2 - 0.7 * u[0] ** 2) ** 2 + 0.5 * (u[2] - 0.9 + 0.6 * u[0]) ** 2
    return np.exp(-across / 0.05) * (1 - 1.2 * (u[0] - 0.7) ** 2)


def mesa(u):
    """A floor and a broad, gently domed plateau, with a cliff between them."""
    distance = np.sqrt(np.sum(([1, 0.8, 1.2, 0.5, 0.7] * (u - [0.7, 0.3, 0.6, 0.2, 0.8])) ** 2))
    return (1 - 0.8 * distance**2) / (1 + np.exp((distance - 0.5) / 0.06))


@dataclass
class Function:
    formula: Callable
    size: int
    runs: int
    noise, starts, candidates, is_mixture = NOISE, 1, None, False

    @property
    def name(self):
        return self.formula.__name__

    @cached_property
    def variables(self):
        return {f"x{i}": (0.0, 1.0) for i in range(self.size)}

    def truth(self, settings):
        return float(self.formula(np.array([settings[name] for name in self.variables])))

    @cached_property
    def extremes(self):
        """The lowest and highest values, by polishing the ends of a large sample."""
        points = qmc.Sobol(self.size, seed=0).random(8192)
        order = np.argsort([self.formula(point) for point in points])

        def polish(start, sign):
            box = [(0, 1)] * self.size
            for method in ("Nelder-Mead", "L-BFGS-B"):
                start = minimize(
                    lambda u: sign * self.formula(u), start, method=method, bounds=box
                ).x
            return float(self.formula(start))

        low = min(polish(points[i], 1) for i in order[:8])
        return low, max(polish(points[i], -1) for i in order[-24:])
