"""Priors on hyperparameters.

Each turns standard normal numbers into values, so inference works on an unconstrained vector z
whose prior is N(0, I). Values are on the scaled problem: inputs from 0 to 1, readings of spread 1.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

Theta = Mapping[str, np.ndarray]  # each hyperparameter by name: (members, its size)


@dataclass(frozen=True)
class LogNormal:
    """`size` positive values whose logarithms have spread `sd` and this `correlation`."""

    median: float
    sd: float
    size: int = 1
    correlation: float = 0.0

    def value(self, z: np.ndarray) -> np.ndarray:
        if self.correlation and self.size:
            apart = np.sqrt(1 - self.correlation)
            together = np.sqrt(1 + (self.size - 1) * self.correlation)
            z = apart * z + (together - apart) / self.size * z.sum(axis=1, keepdims=True)
        return np.asarray(self.median * np.exp(self.sd * z))


@dataclass(frozen=True)
class OneOf:
    """One of a few ordered values, each as likely as the next."""

    options: tuple[float, ...]
    size = 1

    def value(self, z: np.ndarray) -> np.ndarray:
        edges = np.arange(1, len(self.options)) / len(self.options)
        return np.asarray(np.array(self.options)[np.searchsorted(edges, ndtr(z))])


Priors = dict[str, LogNormal | OneOf]


def named(priors: Priors, z: np.ndarray) -> Theta:
    theta, start = {}, 0
    for name, prior in priors.items():
        theta[name] = prior.value(z[:, start : start + prior.size])
        start += prior.size
    return theta


def select(theta: Theta, members: np.ndarray | slice) -> Theta:
    return {name: values[members] for name, values in theta.items()}
