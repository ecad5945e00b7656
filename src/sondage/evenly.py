"""Points that are evenly spread for any count."""

import numpy as np


def sequence(dimensions: int, count: int) -> np.ndarray:
    """In the unit cube, by steps of the powers of the generalised golden ratio."""
    ratio = 2.0
    for _ in range(60):
        ratio = (1 + ratio) ** (1 / (dimensions + 1))
    return (0.5 + np.outer(np.arange(count), ratio ** -np.arange(1.0, dimensions + 1))) % 1
