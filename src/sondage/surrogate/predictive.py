"""The one predictive distribution. Means, intervals and chances all come from it, and so agree."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from sondage.gp.frame import Frame

TAILS = np.array([[0.025], [0.975]])  # of an interval
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(12)  # Gauss-Hermite quadrature
HALVINGS = 20  # of the bracket about a quantile
AT_ONCE = 4096  # entries: with fewer than this, the bracket is cut into more than two


def pooled(
    weights: np.ndarray, means: np.ndarray, sds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of a mixture."""
    mean = means[0] + weights @ (means - means[0])
    return mean, np.sqrt(weights @ (sds**2 + (means - mean) ** 2))


@dataclass(frozen=True)
class Predictive:
    """This is the true response at some points, in the user's units.

    Each member is normal on its own scale, and what would lie beyond a possible end lies on it.
    """

    weights: np.ndarray
    means: np.ndarray  # (members, points)
    sds: np.ndarray
    frames: Frame  # each member's
    common: Frame

    def moments(self) -> np.ndarray:
        """The mean and the standard deviation."""
        frames = self.frames
        if frames.is_straight and np.isinf(frames.limits).all():
            each = frames.unscaled(self.means), frames.spread * self.sds
            return np.array(pooled(self.weights, *each))
        values = frames.unscaled(self.means + self.sds * NODES[:, None, None])
        weights = np.outer(NODE_WEIGHTS / NODE_WEIGHTS.sum(), self.weights).ravel()
        values = np.clip(values, *frames.limits).reshape(len(weights), -1)
        return np.array(pooled(weights, values, np.zeros(1))) + 0.0

    def between(self, above: float, below: float) -> np.ndarray:
        chances = self.frames.chance_between(self.means, self.sds, above, below)
        least = chances.min(axis=0)  # so that what is certain is not lost in the weights' rounding
        return least + self.weights @ (chances - least)

    def interval(self) -> np.ndarray:
        """The mixture's quantile lies among its members' own, and is found by cutting that up."""
        own, common = self.frames.bend, self.common.bend
        each = common.forward(own.inverse(self.means + ndtri(TAILS)[..., None] * self.sds))
        low, width = each.min(axis=1), np.ptp(each, axis=1)
        halvings = 4 if 16 * self.means.size <= AT_ONCE else 1
        cuts = np.arange(1, 2**halvings)[:, None, None]
        for _ in range(HALVINGS // halvings if width.any() else 0):
            width /= 2**halvings
            tried = own.forward(common.inverse(low + cuts * width)[..., None, :])
            below = self.weights @ ndtr((tried - self.means) / self.sds)
            low += width * (below < TAILS).sum(axis=0)
        ends = np.sort(self.common.unscaled(low + width / 2), axis=0)
        return np.clip(ends, *self.common.limits)
