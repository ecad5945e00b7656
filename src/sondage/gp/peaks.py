"""A narrow peak is a feature that is real, but that the kernel finds unbelievable.

Each adds a small process of its own around its centre, h² w(a) w(b) k(a, b), with a Gaussian window
w and a Matérn 3/2 correlation k of the same width. The rest of the model is left as it was, while
the neighbourhood becomes uncertain enough to be explored.
"""

from typing import NamedTuple

import numpy as np

from sondage.gp.kernels.algebra import clipped_exp
from sondage.gp.kernels.stationary import matern
from sondage.gp.pairs import Pairs


class Peak(NamedTuple):
    name: str  # of the hyperparameter that multiplies its height
    centre: np.ndarray
    height: float
    width: float

    def sd(self, x: np.ndarray) -> np.ndarray:
        squared = ((x - self.centre) ** 2).sum(axis=1) / self.width**2
        return self.height * clipped_exp(-0.5 * squared)

    def covariance(self, pairs: Pairs) -> np.ndarray:
        squared = (pairs.gaps(list(range(len(self.centre)))) ** 2).sum(axis=0)
        window = pairs.left(self.sd(pairs.a)) * pairs.right(self.sd(pairs.b))
        return window * matern(squared, 1.5, 1 / self.width)
