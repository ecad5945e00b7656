"""An explanation is something that may or may not be so: a bend, a drift, a step, a narrow peak.

Each is a hyperparameter whose prior is 0, or else log-normal (a spike and a slab). So the particles
that bear one compete with those that do not, and the readings decide.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from sondage.gp.hyperparameters import STEP, Theta


class Perhaps(NamedTuple):
    chance: float  # of not being 0
    median: float
    sd: float  # of the logarithm


# A bend is log(1 + the readings' range over their distance from its pole). A pole above them says
# that little more is to be had, which is the costlier mistake.
BENDS = {"bend_below": Perhaps(0.12, 2.2, 0.8), "bend_above": Perhaps(0.05, 2.2, 0.8)}
DRIFT = Perhaps(0.3, 0.4, 0.7)  # in spreads of the readings, over the horizon
SHAPES = {"fading": Perhaps(1, 1.0, 0.6), "reshaping": Perhaps(0.35, 0.6, 0.8)}
INCIDENTS = {"step": Perhaps(0.004, 1.0, 0.6), "peak": Perhaps(0.02, 1.0, 0.7)}  # at any one run


class Incident(NamedTuple):
    """An incident is an explanation that begins at one reading, or lies around it."""

    kind: str
    reading: int
    height: float = 0.0  # of a peak, on the scaled problem
    width: float = 0.0  # of each range

    @property
    def name(self) -> str:
        return f"{self.kind}[{self.reading}]"


class Explanations:
    """This is the map from their columns of z to the explanations' sizes."""

    def __init__(self, priors: Mapping[str, Perhaps]) -> None:
        self.names = list(priors)
        self.chances, self._medians, self._sds = np.reshape(list(priors.values()), (-1, 3)).T

    @classmethod
    def of(
        cls, may_bend: bool, drift: bool | None, incidents: Sequence[Incident]
    ) -> "Explanations":
        """A `drift` of None is left to the evidence."""
        priors = dict(BENDS) if may_bend else {}
        if drift is not False:
            priors |= {"drift": DRIFT._replace(chance=1) if drift else DRIFT} | SHAPES
        return cls(priors | {each.name: INCIDENTS[each.kind] for each in incidents})

    def __len__(self) -> int:
        return len(self.names)

    def _values(self, z: np.ndarray) -> np.ndarray:
        above = np.clip(ndtr(-z) / self.chances, 1e-300, 1)  # the slab's share above this value
        standard = np.where(self.chances < 1, -ndtri(above), z)
        return self._medians * np.exp(self._sds * standard)

    def theta(self, z: np.ndarray) -> Theta:
        values = self._values(z)
        return {name: values[:, i, None] for i, name in enumerate(self.names)}

    def z_at(self, name: str, shares: np.ndarray | float, is_so: bool = True) -> np.ndarray:
        """At these quantiles of its slab, or else of its spike."""
        chance = self.chances[self.names.index(name)]
        return -ndtri(chance * (1 - shares)) if is_so else ndtri((1 - chance) * shares)

    def vjp(self, z: np.ndarray, by_theta: Mapping[str, np.ndarray]) -> np.ndarray:
        by_value = np.array([np.sum(by_theta.get(name, 0.0)) for name in self.names])
        above, below = self._values(np.array([z + STEP, z - STEP]))
        return by_value * (above - below) / (2 * STEP)
