"""Noise that runs state for themselves says what to expect of a new one."""

import numpy as np
import scipy

from sondage.gp.bends import Bend, Straight
from sondage.gp.hyperparameters import count
from sondage.gp.process import Members
from sondage.lazy import cached_property

NEIGHBOURS = 6  # the runs whose stated noise tells of that at an untried point
SOFTENING = 0.01  # of the farthest one's squared distance, so that no weight is infinite


class StatedNoise:
    """Of the runs that state theirs, on the scaled problem."""

    def __init__(self, x: np.ndarray, y: np.ndarray, variances: np.ndarray) -> None:
        self.x, self.y, self.variances = x, y, variances

    @cached_property
    def _tree(self) -> "scipy.spatial.KDTree":
        return scipy.spatial.KDTree(self.x)

    def at(self, members: Members, bend: Straight, x: np.ndarray) -> np.ndarray:
        """On each member's own scale: (members, points).

        Unless it is the same for all, it is a mean of the nearest runs' standard deviations,
        weighted by the inverse square of the distance.
        """
        shape = count(members.theta), len(x)
        if not np.ptp(self.variances):
            noise = np.full(shape, self.variances[0])
            if self.variances[0] and isinstance(bend, Bend):
                noise *= bend.slope(bend.inverse(members.mean(x))) ** 2
            return noise
        sds = np.sqrt(self.variances) * bend.slope(self.y[None])
        gaps, nearest = self._tree.query(x, range(1, min(NEIGHBOURS, len(self.x)) + 1))
        weights = 1 / (gaps**2 + SOFTENING * gaps[:, -1:] ** 2 + 1e-12)
        sd = (weights * sds[:, nearest]).sum(axis=2) / weights.sum(axis=1)
        return np.broadcast_to(sd**2, shape)
