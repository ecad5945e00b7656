"""A reading that clearly breaks a limit is believed until repeats overrule it.

A model may take it for a bad reading, and for the sake of its other predictions it should. But to
be wrong here is to recommend what has been seen to fail.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from sondage.results import Result
from sondage.surrogate.models import Observed
from sondage.surrogate.surrogate import Surrogate

CLEARLY = 2.0  # standard deviations of the noise
UNEXPLAINED = 0.2  # the model's chance of keeping to the limit there, from which it disbelieves it
AGREEING, MOST_READINGS = 2, 3  # breaches, and readings, at a setting that needs no more


@dataclass(frozen=True)
class Breaches:
    """These are one result's readings, and for each what holds at its setting."""

    runs: np.ndarray
    codes: np.ndarray
    stands: np.ndarray  # has it broken the limit at least as often as it has kept to it?
    is_unexplained: np.ndarray  # and does the model disbelieve that?
    is_open: np.ndarray  # and might a repeat overrule it?

    @classmethod
    def of(cls, model: Surrogate, seen: Observed, result: Result) -> Self:
        # ">2" breaks a limit of 2 outright, whatever the noise.
        is_past = np.where(
            seen.sides > 0, seen.values >= result.at_most, seen.values <= result.at_least
        )
        ends = result.at_least, result.at_most
        breaks = np.where(seen.sides == 0, model.excess(*ends) > CLEARLY, is_past)
        keeps = result.keeps(seen.values, seen.sides)
        broken, kept = map(seen.readings.at_setting, (breaks, keeps))
        stands = (broken > 0) & (broken >= kept)
        is_unexplained = stands.copy()
        if stands.any():
            chances = model.probability(seen.codes[stands], *ends)
            is_unexplained[stands] = chances > UNEXPLAINED
        made, _ = seen.readings.repeats
        is_disputed = is_unexplained | (stands & (kept > 0))
        is_open = is_disputed & (broken < AGREEING) & (made < MOST_READINGS)
        return cls(np.array(seen.runs), seen.codes, stands, is_unexplained, is_open)

    def bar(self, codes: np.ndarray) -> np.ndarray:
        """Whether each point's nearest run is a breach that the model does not allow for."""
        if not self.is_unexplained.any():
            return np.zeros(len(codes), bool)
        return self.is_unexplained[scipy.spatial.distance.cdist(codes, self.codes).argmin(axis=1)]
