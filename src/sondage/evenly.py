"""Even choices of points and indices, for any count."""

import numpy as np


def sequence(dimensions: int, count: int) -> np.ndarray:
    """In the unit cube, by steps of the powers of the generalised golden ratio."""
    ratio = 2.0
    for _ in range(60):
        ratio = (1 + ratio) ** (1 / (dimensions + 1))
    return (0.5 + np.outer(np.arange(count), ratio ** -np.arange(1.0, dimensions + 1))) % 1


def codes(choices: np.ndarray, count: int) -> np.ndarray:
    """The sequence, with the index of a level wherever a variable has `choices`."""
    even = sequence(len(choices), count)
    return np.where(choices, np.floor(even * choices), even)


def thinned(count: int, most: int) -> np.ndarray:
    """Up to `most` indices, evenly spread, that include the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def pieces(count: int, size: int) -> list[slice]:
    """At least one, so that what is computed from them keeps its shape when there is nothing."""
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]


def distinct_rows(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row first stands, in that order, and which of them each row is."""
    order = np.lexsort(x.T)
    opens = np.append(True, (x[order[1:]] != x[order[:-1]]).any(axis=1))
    first = np.empty(len(x), int)
    first[order] = order[opens][np.cumsum(opens) - 1]
    is_first = first == np.arange(len(x))
    return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[first]
