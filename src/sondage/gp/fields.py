"""A field is a logarithm that varies smoothly over the space, such as that of the noise.

It is Σ weight × basis function. The functions are the slowest products of cosines, so with
many variables they are each one's own effect, and with few a whole surface. Each level of a choice
has an offset. Standard normal weights give a field whose variance is about 1.
"""

import heapq
from functools import cache

import numpy as np

from sondage import checks
from sondage.errors import SondageError
from sondage.gp.frame import Frame
from sondage.gp.hyperparameters import Evaluated, Formula, Parameter, Theta
from sondage.gp.priors import Normal

MAX_SIZE = 1000  # basis functions
LEVEL_OFFSET = 0.5  # the sd of each level's offset, under standard normal weights
FINEST = 7  # half-cycles along a variable: a finer field would follow the noise


def checked_size(size: object) -> int | None:
    if size is None:
        return None
    if (whole := checks.whole(size, "size", 1)) > MAX_SIZE:
        raise SondageError(f"size must be at most {MAX_SIZE}, not {whole}.")
    return whole


def sized(size: int | None, usual: int, frame: Frame) -> int:
    numbers, _ = frame.columns(())
    return size or min(usual, FINEST ** len(numbers))


def parameter(frame: Frame, size: int, sd: float) -> Parameter:
    functions = basis(np.zeros((1, len(frame.axes))), frame, size)
    return Parameter(Normal(0, sd), functions.shape[1])


def factor(x: np.ndarray, frame: Frame, size: int, name: str) -> Formula:
    """exp(field) at the points, with the weights that theta holds under `name`."""
    functions = basis(x, frame, size)

    def evaluate(theta: Theta) -> Evaluated:
        values = np.exp(theta[name] @ functions.T)
        return Evaluated(values, lambda gradient: {name: (gradient * values[0]) @ functions})

    return evaluate


def basis(x: np.ndarray, frame: Frame, size: int) -> np.ndarray:
    """(points, functions)."""
    numbers, choices = frame.columns(())
    columns = [(x[:, [i]] == np.arange(frame.choices[i])) * LEVEL_OFFSET for i in choices]
    if numbers:
        orders, heights = _waves(len(numbers), size)
        # Beyond the ranges the field stays as it is at their edge.
        angles = np.pi * np.clip(x[:, numbers], 0, 1)
        waves = np.tile(heights, (len(x), 1))
        for angle, order in zip(angles.T, orders.T, strict=True):
            waves *= np.cos(np.outer(angle, np.arange(order.max() + 1)))[:, order]
        columns.append(waves)
    return np.hstack(columns)


@cache
def _waves(dimensions: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The half-cycles of each function along each variable, and the functions' heights."""

    def effort(order: tuple[int, ...]) -> int:
        return sum(k * k + 2 * (k > 0) for k in order)

    found: list[tuple[int, ...]] = []
    waiting = [(0, (0,) * dimensions)]
    seen = set()
    while len(found) <= size:
        _, order = heapq.heappop(waiting)
        found.append(order)
        for i in range(dimensions):
            faster = (*order[:i], order[i] + 1, *order[i + 1 :])
            if faster not in seen:
                seen.add(faster)
                heapq.heappush(waiting, (effort(faster), faster))
    orders = np.array(found[1:])
    shares = 1 / np.array([effort(order) for order in found[1:]])
    return orders, np.sqrt(shares / shares.sum() * 2.0 ** (orders > 0).sum(axis=1))
