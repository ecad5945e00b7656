"""Priors on hyperparameters.

Each turns standard normal numbers into values, so inference works on an unconstrained vector z
whose prior is N(0, I). Values are on the scaled problem: inputs from 0 to 1, readings of spread 1.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

Theta = Mapping[str, np.ndarray]  # each hyperparameter by name: (members, its size)


BLOCK = 2**15  # matrix entries handled at once, so that they stay in the processor's cache


@dataclass(frozen=True)
class LogNormal:
    """`size` positive values whose logarithms have spread `sd`.

    `upper_tail` adds to the spread of the highest third. That is how a length scale can become so
    long that its variable does nothing.
    """

    median: float
    sd: float
    size: int = 1
    upper_tail: float = 0.0
    amplitude: bool = False  # is it measured in spreads of the readings?

    def value(self, z: np.ndarray) -> np.ndarray:
        tail = self.upper_tail * np.maximum(z - 0.5, 0) if self.upper_tail else 0
        return np.asarray(self.median * np.exp(self.sd * z + tail))


Priors = dict[str, LogNormal]


def named(priors: Priors, z: np.ndarray) -> Theta:
    theta, start = {}, 0
    for name, prior in priors.items():
        theta[name] = prior.value(z[:, start : start + prior.size])
        start += prior.size
    return theta


def shift_for(priors: Priors, factor: float) -> np.ndarray:
    """The change in z that multiplies every amplitude by `factor`."""
    shifts = [np.full(p.size, p.amplitude * np.log(factor) / p.sd) for p in priors.values()]
    return np.concatenate(shifts)


def select(theta: Theta, members: np.ndarray | slice) -> Theta:
    return {name: values[members] for name, values in theta.items()}


def blocks(members: int, entries_each: int) -> list[slice]:
    step = max(1, BLOCK // max(entries_each, 1))
    return [slice(start, start + step) for start in range(0, members, step)]
