"""A region: the level set of the settings where the result lies within a band."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from sondage import checks
from sondage.decide.acquisitions import Acquisition, Misclassification
from sondage.decide.conclusions import Conclusion, FoundRegion, Gauge
from sondage.decide.state import State
from sondage.decide.stopping import Stop
from sondage.decide.strategies.mapping import Mapper
from sondage.decide.strategies.strategy import Goal, Strategy
from sondage.inference.threads import one_thread
from sondage.results import Result, amount
from sondage.surrogate.area import area
from sondage.surrogate.surrogate import Surrogate


@dataclass(frozen=True)
class Region(Goal, key="region"):
    """Find where a result is below a value, above one, or between the two."""

    _: KW_ONLY
    below: float = math.inf
    above: float = -math.inf

    def __post_init__(self) -> None:
        checks.settle_band(self)

    def strategy(self) -> Strategy:
        return LevelSet(self)

    def in_words(self, result: Result) -> str:
        return f"find where {self.band(result)}"

    def band(self, result: Result) -> str:
        ends = {"above": self.above, "below": self.below}
        limits = [f"{k} {amount(v, result.unit)}" for k, v in ends.items() if math.isfinite(v)]
        return f"{self.result} is {' and '.join(limits)}"

    @property
    def marks(self) -> dict[str, float]:
        return {"Lower edge": self.above, "Upper edge": self.below}

    def found(self, state: State) -> FoundRegion:
        """In any campaign, whatever its own goal."""
        model = state.model
        if model.is_blind:
            chance = model.probability(
                state.encode(state.history.tried[:1]), self.above, self.below
            )
            share = [float(chance[0]), 0.5, 0.0, 1.0]
        else:
            survey = state.survey or model.survey(state.domain)
            rng = np.random.default_rng(model.seed)
            share = area(survey, model.leading, self.above, self.below, state.domain, rng).tolist()
        probability = partial(self._probability, model, state.problem.encode)
        mean, sd, low, high = share
        return FoundRegion(mean, sd, low, high, probability, self.band(state.result))

    @one_thread()
    def _probability(self, model: Surrogate, encode: Any, settings: Any) -> np.ndarray:
        return model.probability(encode(settings), self.above, self.below)


class LevelSet(Mapper):
    goals: tuple[Region]

    def usual_acquisition(self, is_listed: bool) -> Acquisition:
        return Misclassification(below=self.goals[0].below, above=self.goals[0].above)

    def conclude(self, state: State) -> Conclusion:
        return self.region(state)

    def region(self, state: State) -> FoundRegion:
        return self.goals[0].found(state)

    def chances(self, name: str, model: Surrogate, codes: np.ndarray) -> dict[str, np.ndarray]:
        (goal,) = self.goals
        if name != goal.result:
            return {}
        return {"probability": model.probability(codes, goal.above, goal.below)}

    def error(self, state: State) -> float | None:
        """The share of the space that the model expects to lie on the wrong side of the edge."""
        if (survey := state.survey) is None:
            return None
        (goal,), sd = self.goals, np.sqrt(survey.scale * survey.variance)
        inside = state.model.frame.chance_between(survey.mean, sd, goal.above, goal.below)
        return float(survey.areas @ np.minimum(inside, 1 - inside))

    def error_in_words(self, state: State, error: float) -> str:
        return f"{100 * error:.2g} % of the space is expected to be on the wrong side of the edge"

    def gauge(self, state: State, stop: Stop) -> Gauge:
        caption = "The share of the space expected to lie on the wrong side of the edge."
        return Gauge("error", caption, "% of the space", stop.error_below, factor=100)
