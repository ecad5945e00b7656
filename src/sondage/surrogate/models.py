"""A campaign's surrogates at one moment. Each is fitted when it is first needed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sondage.errors import SondageError
from sondage.gp.frame import Frame
from sondage.inference.advance import advance, extend
from sondage.inference.belief import Belief
from sondage.inference.readings import Readings
from sondage.lazy import cached_property
from sondage.results import sided
from sondage.surrogate.blind import Blind, is_blind
from sondage.surrogate.blueprint import Blueprint
from sondage.surrogate.classifier import classifier
from sondage.surrogate.mixture import Mixture
from sondage.surrogate.surrogate import Surrogate
from sondage.surrogate.survey import Sites


def surrogate_of(belief: Belief, runs: Sequence[int], seed: int) -> Surrogate:
    return (Blind if is_blind(belief.likelihood) else Surrogate).of(belief, runs, seed)


class Known(NamedTuple):
    """What one ask hands on to the next."""

    beliefs: Mapping[str, Belief] = {}
    survey: Sites | None = None

    @classmethod
    def of(cls, surrogates: Mapping[str, Surrogate], survey: Sites | None = None) -> "Known":
        return cls({name: each.belief for name, each in surrogates.items()}, survey)


class Observed(NamedTuple):
    """The runs that have a usable reading of one result."""

    runs: list[int]
    values: np.ndarray  # as they were told
    variances: np.ndarray  # as they were stated, or NaN
    sides: np.ndarray  # −1 for a reading like "<0.05", +1 for one like ">99", and otherwise 0
    readings: Readings

    @property
    def codes(self) -> np.ndarray:
        return self.readings.x

    def extreme(self, among: np.ndarray, merit: Callable[[np.ndarray], np.ndarray]) -> float:
        """Of some of the readings, the one with most merit, as it was told."""
        best = np.flatnonzero(among)[merit(self.values[among]).argmax()]
        return sided(float(self.values[best]), int(self.sides[best]))

    @property
    def has_signal(self) -> bool:
        return self.readings.has_signal

    @property
    def is_exact(self) -> np.ndarray:
        return self.readings.variance == 0


@dataclass(frozen=True)
class Models:
    """If `hurried`, they are the earlier beliefs with the new readings, and nothing is trained."""

    blueprints: Callable[[], Mapping[str, Blueprint]]  # raises if a model's code is not at hand
    observed: Mapping[str, Observed]
    has_signal: bool  # do two readings of some goal differ?
    earlier: Known
    seed: tuple[int, int]  # the campaign's, and the position in its log
    hurried: bool = False
    _fitted: dict[str, Surrogate] = field(default_factory=dict, init=False)

    @property
    def measured(self) -> list[str]:
        """The results that have a usable reading."""
        return [name for name, seen in self.observed.items() if seen.runs]

    def of(self, name: str) -> Surrogate:
        if name not in self._fitted:
            if not self.observed[name].runs:
                raise SondageError(f"There are no results yet. Tell at least one {name} first.")
            blueprint, readings = self.blueprints()[name], self.observed[name].readings
            rng = np.random.default_rng([*self.seed, list(self.observed).index(name)])
            earlier = self.earlier.beliefs.get(name)
            self._keep(name, advance(earlier, blueprint.model, blueprint.frame, readings, rng))
        return self._fitted[name]

    def _keep(self, name: str, belief: Belief) -> None:
        self._fitted[name] = surrogate_of(belief, self.observed[name].runs, self.seed[0])

    @cached_property
    def ready(self) -> dict[str, Surrogate]:
        """Those that the next run is planned on. None, until two readings differ."""
        if not self.has_signal:
            return {}
        if self.hurried and not all(map(self._extend, self.measured)):
            return {}
        return {name: self.of(name) for name in self.measured}

    def _extend(self, name: str) -> bool:
        earlier, readings = self.earlier.beliefs.get(name), self.observed[name].readings
        if earlier and readings.continues(earlier.likelihood.readings):
            self._keep(name, extend(earlier, readings))
        return name in self._fitted

    @property
    def doubts(self) -> dict[int, float]:
        """Each run's highest outlier probability."""
        found: dict[int, float] = {}
        for model in map(self.of, self.measured):
            for run, chance in zip(model.runs, model.outlier_probability.tolist(), strict=True):
                found[run] = max(found.get(run, 0), chance)
        return found


def working(blueprint: Blueprint, worked: np.ndarray, failed: np.ndarray) -> Mixture:
    """A belief in a response that is above 0 where runs work."""
    return classifier(Frame(blueprint.frame.axes), worked, failed)
