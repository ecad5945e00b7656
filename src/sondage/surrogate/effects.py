"""How much each variable matters."""

from collections.abc import Callable

import numpy as np


def total_effects(
    response: Callable[[np.ndarray], np.ndarray], points: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The share of the response's variance in which each column has a part: Sobol's total index.

    Jansen's estimate is half the mean squared change when that column alone is drawn again.
    Interactions count for each of their variables, so the shares can add up to more than 1.
    """
    values, others = response(points), rng.permutation(points)
    changes = [
        np.mean((response(np.where(column, others, points)) - values) ** 2) / 2
        for column in np.eye(points.shape[1], dtype=bool)
    ]
    return np.minimum(np.array(changes) / (np.var(values) or np.inf), 1)
