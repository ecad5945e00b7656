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
from sondage.space.domains import Listed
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
            mean = low = high = float(chance[0] > 0.5)
            sd = 0.0
        else:
            survey = state.survey or model.survey(state.domain)
            rng = np.random.default_rng(model.seed)
            share = area(survey, model.leading, self.above, self.below, state.domain, rng)
            mean, sd, low, high = share.tolist()
        unseen = _unseen(state, 0.05)
        low, high = min(low, mean - unseen * mean), max(high, mean + unseen * (1 - mean))
        probability = partial(self._probability, model, state.problem.encode)
        return FoundRegion(
            mean, max(sd, (high - low) / 4), low, high, probability, self.band(state.result)
        )

    @one_thread()
    def _probability(self, model: Surrogate, encode: Any, settings: Any) -> np.ndarray:
        return model.probability(encode(settings), self.above, self.below)


def _unseen(state: State, chance: float) -> float:
    """The share of the space that all the runs would miss with this chance: the rule of three."""
    tried = len(np.unique(state.history.tried, axis=0))
    listed = len(state.domain.points) if isinstance(state.domain, Listed) else np.inf
    return (1 - chance ** (1 / tried)) * max(1 - tried / listed, 0)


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
        (goal,) = self.goals
        inside = state.model.at_sites(survey).between(goal.above, goal.below)
        expected = float(survey.areas @ np.minimum(inside, 1 - inside))
        has_an_edge = inside.min() < 0.5 < inside.max()
        return expected if has_an_edge else max(expected, _unseen(state, 0.5))

    def error_in_words(self, state: State, error: float) -> str:
        return f"{100 * error:.2g} % of the space is expected to be on the wrong side of the edge"

    def gauge(self, state: State, stop: Stop) -> Gauge:
        caption = "The share of the space expected to lie on the wrong side of the edge."
        return Gauge("error", caption, "% of the space", stop.error_below, factor=100)
