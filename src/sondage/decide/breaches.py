"""A reading that clearly breaks a limit is believed until repeats overrule it.

A model may take it for a bad reading, and for the sake of its other predictions it should. But to
be wrong here is to recommend what has been seen to fail.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import scipy

from sondage.space.space import Space
from sondage.surrogate.models import Models

CLEARLY = 2.0  # standard deviations of the noise
UNEXPLAINED = 0.2  # the model's chance of keeping to the limit there, from which it disbelieves it
AGREEING, MOST_READINGS = 2, 3  # breaches, and readings, at a setting that needs no more


def _none() -> np.ndarray:
    return np.empty(0, int)


@dataclass(frozen=True)
class Breaches:
    """The indices are those of the finished runs."""

    standing: np.ndarray = field(default_factory=_none)
    open: np.ndarray = field(default_factory=_none)  # a repeat might overrule these
    # For each result that has any: its readings' codes, and which are breaches that it disbelieves.
    unexplained: tuple[tuple[np.ndarray, np.ndarray], ...] = ()

    @classmethod
    def of(
        cls, models: Models, limited: Mapping[str, tuple[float, float]], runs: Sequence[int]
    ) -> "Breaches":
        standing, unsettled, unexplained = [], [], []
        for name, (low, high) in limited.items():
            model, seen = models.of(name), models.observed[name]
            excess = np.maximum(
                np.where(seen.sides > 0, -np.inf, low - seen.values),
                np.where(seen.sides < 0, -np.inf, seen.values - high),
            )
            # ">2" breaks a limit of 2 outright, whatever the noise.
            breaks = (excess > CLEARLY * model.noise_sds) | ((seen.sides != 0) & (excess >= 0))
            broken, kept = seen.readings.at_setting(breaks), seen.readings.at_setting(excess <= 0)
            made, _ = seen.readings.repeats
            stands = (broken > 0) & (broken >= kept)
            doubted = np.zeros(len(breaks), bool)
            if stands.any():
                doubted[stands] = model.probability(seen.codes[stands], low, high) > UNEXPLAINED
            standing += np.array(seen.runs)[stands].tolist()
            is_open = doubted & (broken < AGREEING) & (made < MOST_READINGS)
            unsettled += np.array(seen.runs)[is_open].tolist()
            unexplained += [(seen.codes, doubted)] if doubted.any() else []
        indices = (np.flatnonzero(np.isin(runs, which)) for which in (standing, unsettled))
        return cls(next(indices), next(indices), tuple(unexplained))

    def bar(self, space: Space, points: np.ndarray) -> np.ndarray:
        """Whether each point's nearest run is a breach that its model does not allow for."""
        barred = np.zeros(len(points), bool)
        for codes, is_breach in self.unexplained if len(points) else ():
            gaps = scipy.spatial.distance.cdist(space.encode(points), codes)
            barred |= is_breach[gaps.argmin(axis=1)]
        return barred
