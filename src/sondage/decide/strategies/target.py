"""The search for a result that is as near as can be to a value."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sondage import checks
from sondage.decide.acquisitions import Acquisition
from sondage.decide.gain import improvement
from sondage.decide.state import DECIDING, Proposal, State
from sondage.decide.strategies.front import ByHypervolume
from sondage.decide.strategies.optimum import Objective, for_gain
from sondage.decide.strategies.strategy import Strategy
from sondage.gp.frame import Frame
from sondage.results import Result, amount


@dataclass(frozen=True)
class Target(Objective, key="target"):
    """Find the settings at which a result is nearest to a value."""

    value: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", checks.finite(self.value, "A target's value"))

    def strategy(self) -> Strategy:
        return Targeting(self)

    def in_words(self, result: Result) -> str:
        return f"bring {self.result} to {amount(self.value, result.unit)}"

    def best_in_words(self, result: Result) -> str:
        return f"settings closest to the target of {amount(self.value, result.unit)}"

    @property
    def marks(self) -> dict[str, float]:
        return {"Target": self.value}

    @classmethod
    def from_table(cls, entry: Any, options: dict[str, Any]) -> list[Self]:
        if isinstance(entry, Mapping):
            return [cls(name, value) for name, value in entry.items()]
        return super().from_table(entry, options)

    def enter(self, table: dict[str, Any]) -> None:
        table.setdefault(self.key, {})[self.result] = self.value

    def merit(self, values: np.ndarray) -> np.ndarray:
        return -np.abs(values - self.value)

    def utility(self, frame: Frame, means: np.ndarray, sds: np.ndarray) -> np.ndarray:
        offsets = means - frame.scaled(np.array(self.value))
        return -improvement(offsets, sds) - improvement(-offsets, sds)

    def excess(
        self, frame: Frame, means: np.ndarray, sds: np.ndarray, levels: np.ndarray
    ) -> np.ndarray:
        # A tent is three ramps. Mirrored to the side where they are small, it keeps its digits.
        lead = -np.abs(means - frame.scaled(np.array(self.value)))
        reach = np.maximum(-levels, 0)
        above, at, below = (improvement(lead + shift, sds) for shift in (reach, 0, -reach))
        return np.maximum(above - 2 * at + below, 0)


class Targeting(ByHypervolume):
    """With one goal, the hypervolume is just the nearness to the target."""

    def criterion(self, acquisition: Acquisition) -> str:
        return "expected gain in nearness to the target"

    def steer(self, state: State) -> Proposal | None:
        if (searched := self.hypervolume_search(state)) is None:
            return None
        found, nearest, (aim,) = searched
        unit = aim.model.frame.slope(aim.model.mean(state.encode(nearest)))[0]
        return for_gain(state, found.point, found.score * float(unit))

    def decision(self, state: State) -> np.ndarray:
        (aim,) = self.aims(state)
        return state.search(DECIDING).maximum(aim.utility)
