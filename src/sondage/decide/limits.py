"""The chance that a run works at all, and that its results keep to their limits."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sondage.decide.breaches import CLEARLY, Breaches
from sondage.results import Result
from sondage.space.space import Space
from sondage.surrogate.mixture import Mixture
from sondage.surrogate.models import Observed
from sondage.surrogate.surrogate import Surrogate

SURE = 0.85  # the chance that a point needs to be recommended
NEARLY_SURE = 0.995  # and that of breaking no limit by more than its slack
WORTH_TRYING = 0.25  # the chance of keeping to the limits that a run needs
LIKELY_TO_WORK = 0.6  # the chance of not failing that a run needs
# Where every chance is low, a share of the best one will do, so that some points are left.
SHARE_TO_TRY, SHARE_TO_RECOMMEND = 0.5, 0.8
MEMBERS = 12  # of each limit's mixture, as every member adds to the time


class Limit(NamedTuple):
    mixture: Mixture
    above: float
    below: float
    slack: float = 0.0  # by how much it can be broken without that showing in a reading
    breaches: Breaches | None = None

    @classmethod
    def on(cls, model: Surrogate, seen: Observed, result: Result) -> "Limit":
        at_least, at_most = result.at_least, result.at_most
        # A result that is always exactly on its limit keeps to it.
        above, below = math.nextafter(at_least, -math.inf), math.nextafter(at_most, math.inf)
        gaps = np.abs(seen.values[:, None] - [at_least, at_most]).min(axis=1)
        slack = CLEARLY * float(model.noise_sds[gaps.argmin()])
        return cls(model, above, below, slack, Breaches.of(model, seen, result))

    def chance(self, codes: np.ndarray, slacks: int) -> np.ndarray:
        ends = self.above - slacks * self.slack, self.below + slacks * self.slack
        chance = self.mixture.probability(codes, *ends)
        return chance * ~self.breaches.bar(codes) if self.breaches else chance


@dataclass(frozen=True)
class Limits:
    space: Space
    on_results: tuple[Limit, ...] = ()
    working: Limit | None = None

    def thinned(self) -> "Limits":
        """Quick enough for a search, and too coarse for a recommendation."""

        def few(limit: Limit) -> Limit:
            return limit._replace(mixture=limit.mixture.thinned(MEMBERS))

        working = few(self.working) if self.working else None
        return Limits(self.space, tuple(map(few, self.on_results)), working)

    def __bool__(self) -> bool:
        return bool(self.on_results or self.working)

    def _chance(
        self, limits: tuple[Limit | None, ...], points: np.ndarray, slacks: int = 0
    ) -> np.ndarray:
        chance = np.ones(len(points))
        if not len(points):
            return chance
        for limit in filter(None, limits):
            chance *= limit.chance(self.space.encode(points), slacks)
        return chance

    def breached(self, only_open: bool = False) -> list[int]:
        """The runs at settings where a limit was seen to be broken."""
        found = (limit.breaches for limit in self.on_results if limit.breaches)
        return [run for b in found for run in b.runs[b.is_open if only_open else b.stands].tolist()]

    def kept(self, points: np.ndarray) -> np.ndarray:
        """The chance of keeping to the limits. The results are taken to be independent."""
        return self._chance(self.on_results, points)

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
        return self._are_sure(points, self.chance(points))

    def _are_sure(self, points: np.ndarray, chances: np.ndarray) -> np.ndarray:
        sure = chances >= SURE
        sure[sure] = self._chance(self.on_results, points[sure], slacks=1) >= NEARLY_SURE
        return sure

    def eligible(self, tried: np.ndarray, met: np.ndarray) -> np.ndarray:
        """Which tried points could be: while none is sure, the likeliest that `met` them.

        An answer carries its chance, and is worded with a warning if it is not sure.
        """
        chance = self.kept(tried)
        if (sure := self._are_sure(tried, chance)).any():
            return sure
        return met & (chance >= SHARE_TO_RECOMMEND * chance[met].max(initial=0))
