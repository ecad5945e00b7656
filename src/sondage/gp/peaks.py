"""Narrow peaks: features that repeats have confirmed, but that the kernel finds unbelievable.

Each adds a small process of its own around its centre, h² w(a) w(b) k(a, b), with a Gaussian window
w and a Matérn 3/2 correlation k of the same width. The rest of the model is left as it was, while
the neighbourhood becomes uncertain enough to be explored.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from sondage.gp.kernels import matern


class Peak(NamedTuple):
    centre: np.ndarray
    height: float
    width: float

    def sd(self, x: np.ndarray) -> np.ndarray:
        squared = np.minimum(((x - self.centre) ** 2).sum(axis=1) / self.width**2, 200)
        return np.asarray(self.height * np.exp(-0.5 * squared))

    def covariance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        correlation = matern(cdist(a, b, "sqeuclidean"), 1.5, 1 / self.width)
        return np.asarray(np.outer(self.sd(a), self.sd(b)) * correlation)
