"""The chance that a run works at all, and that its results keep to their limits."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sondage.decide.breaches import Breaches
from sondage.space.space import Space
from sondage.surrogate.mixture import Mixture

SURE = 0.85  # the chance that a point needs to be recommended
WORTH_TRYING = 0.25  # the chance of keeping to the limits that a run needs
LIKELY_TO_WORK = 0.6  # the chance of not failing that a run needs
# Where every chance is low, a share of the best one will do, so that some points are left.
SHARE_TO_TRY, SHARE_TO_RECOMMEND = 0.5, 0.8
MEMBERS = 12  # of each limit's mixture, as every member adds to the time


class Limit(NamedTuple):
    mixture: Mixture
    above: float
    below: float

    @classmethod
    def inclusive(cls, mixture: Mixture, at_least: float, at_most: float) -> "Limit":
        """A result that is always exactly on its limit keeps to it."""
        return cls(mixture, math.nextafter(at_least, -math.inf), math.nextafter(at_most, math.inf))


@dataclass(frozen=True)
class Limits:
    space: Space
    on_results: tuple[Limit, ...] = ()
    working: Limit | None = None
    breaches: Breaches = field(default_factory=Breaches)

    @classmethod
    def thinned(
        cls, space: Space, on_results: list[Limit], working: Limit | None, breaches: Breaches
    ) -> "Limits":
        def few(limit: Limit) -> Limit:
            return limit._replace(mixture=limit.mixture.thinned(MEMBERS))

        return cls(space, tuple(map(few, on_results)), few(working) if working else None, breaches)

    def __bool__(self) -> bool:
        return bool(self.on_results or self.working)

    def _chance(self, limits: tuple[Limit | None, ...], points: np.ndarray) -> np.ndarray:
        chance = np.ones(len(points))
        if not len(points):
            return chance
        for mixture, above, below in filter(None, limits):
            chance *= mixture.probability(self.space.encode(points), above, below)
        return chance

    def kept(self, points: np.ndarray) -> np.ndarray:
        """The chance of keeping to the limits. The results are taken to be independent."""
        return self._chance(self.on_results, points) * ~self.breaches.bar(self.space, points)

    def works(self, points: np.ndarray) -> np.ndarray:
        return self._chance((self.working,), points)

    def chance(self, points: np.ndarray) -> np.ndarray:
        """Of both."""
        return self.kept(points) * self.works(points)

    def likely(self, points: np.ndarray) -> np.ndarray:
        """The points that are worth a run; if none is, those that come closest."""
        for chance_of, wanted in ((self.works, LIKELY_TO_WORK), (self.kept, WORTH_TRYING)):
            chance = chance_of(points)
            points = points[chance >= min(wanted, SHARE_TO_TRY * chance.max(initial=0))]
        return points

    def sure(self, points: np.ndarray) -> np.ndarray:
        """Which of the points could be recommended."""
        return self.chance(points) >= SURE

    def eligible(self, tried: np.ndarray, met: np.ndarray) -> np.ndarray:
        """Which tried points could be: while none is sure, the likeliest that `met` them.

        An answer carries its chance, and is worded with a warning if it is not sure.
        """
        chance = self.kept(tried)
        if (chance >= SURE).any():
            return chance >= SURE
        return met & (chance >= SHARE_TO_RECOMMEND * chance[met].max(initial=0))
