"""The pairs of points at which a covariance is wanted are held as one flat list."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sondage.lazy import cached_property


class Pairs(ABC):
    """Pair k is of `a[rows[k]]` and `b[columns[k]]`."""

    a: np.ndarray
    b: np.ndarray
    rows: np.ndarray
    columns: np.ndarray

    def left(self, values: np.ndarray) -> np.ndarray:
        """Values at the points `a`, along the last axis, spread over the pairs."""
        return values.take(self.rows, axis=-1)

    def right(self, values: np.ndarray) -> np.ndarray:
        return values.take(self.columns, axis=-1)

    def sum_left(self, values: np.ndarray) -> np.ndarray:
        """The transpose of `left`."""
        return np.bincount(self.rows, values, len(self.a))

    def sum_right(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.columns, values, len(self.b))

    def gaps(self, variables: Sequence[int]) -> np.ndarray:
        """a − b: (variables, pairs)."""
        return self.left(self.a.T[variables]) - self.right(self.b.T[variables])

    @abstractmethod
    def dot(self, at_a: np.ndarray, at_b: np.ndarray) -> np.ndarray:
        """The inner products of features, given as a row for each point."""


class Grid(Pairs):
    """A grid pairs every a with every b, row by row."""

    def __init__(self, a: np.ndarray, b: np.ndarray) -> None:
        self.a, self.b = a, b

    @cached_property
    def rows(self) -> np.ndarray:  # type: ignore[override]
        return self.left(np.arange(len(self.a)))

    @cached_property
    def columns(self) -> np.ndarray:  # type: ignore[override]
        return self.right(np.arange(len(self.b)))

    def left(self, values: np.ndarray) -> np.ndarray:
        return np.repeat(values, len(self.b), axis=-1)

    def right(self, values: np.ndarray) -> np.ndarray:
        return np.tile(values, len(self.a))

    def gaps(self, variables: Sequence[int]) -> np.ndarray:
        gaps = self.a.T[variables, :, None] - self.b.T[variables, None, :]
        return gaps.reshape(len(variables), len(self.a) * len(self.b))

    def dot(self, at_a: np.ndarray, at_b: np.ndarray) -> np.ndarray:
        return np.dot(at_a, at_b.T).ravel()


class Diagonal(Pairs):
    """A diagonal pairs each point with itself."""

    def __init__(self, x: np.ndarray) -> None:
        self.a = self.b = x
        self.rows = self.columns = np.arange(len(x))

    def dot(self, at_a: np.ndarray, at_b: np.ndarray) -> np.ndarray:
        return (at_a * at_b).sum(axis=1)


class Triangles(Pairs):
    """The pairs are each group's lower triangle, row by row. By default there is one group."""

    def __init__(self, x: np.ndarray, groups: Sequence[np.ndarray] = ()) -> None:
        self.a = self.b = x
        self.groups = groups or [np.arange(len(x))]
        self.rows = np.concatenate([g[triangle(len(g)).rows] for g in self.groups])
        self.columns = np.concatenate([g[triangle(len(g)).columns] for g in self.groups])

    def dot(self, at_a: np.ndarray, at_b: np.ndarray) -> np.ndarray:
        products = (np.dot(at_a[group], at_b[group].T) for group in self.groups)
        return np.concatenate([square.take(triangle(len(square)).flat) for square in products])


class Stack(Pairs):
    """The pairs are the lower triangles of equal groups, given as (groups, size, variables)."""

    def __init__(self, groups: np.ndarray) -> None:
        self.groups, self.size = groups, groups.shape[1]
        self.a = self.b = groups.reshape(-1, groups.shape[2])
        self.rows, self.columns = _stacked(*groups.shape[:2])

    def dot(self, at_a: np.ndarray, at_b: np.ndarray) -> np.ndarray:
        left, right = (at.reshape(len(self.groups), self.size, at.shape[1]) for at in (at_a, at_b))
        squares = (left @ right.transpose(0, 2, 1)).reshape(len(left), self.size**2)
        return squares[:, triangle(self.size).flat].ravel()


@lru_cache(maxsize=2)
def _stacked(groups: int, size: int) -> np.ndarray:
    starts = size * np.arange(groups)[:, None]
    rows, columns, _ = triangle(size)
    return np.array([(starts + rows).ravel(), (starts + columns).ravel()])


class Triangle(NamedTuple):
    rows: np.ndarray
    columns: np.ndarray
    flat: np.ndarray  # places in the flattened square


@lru_cache(maxsize=4)
def triangle(size: int) -> Triangle:
    rows, columns = np.tril_indices(size)
    return Triangle(rows, columns, rows * size + columns)
