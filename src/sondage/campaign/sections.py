"""The response along a line or over a plane, and the settings about as good as the best."""

from typing import NamedTuple

import numpy as np

from sondage.analysis.effects import total_effects
from sondage.campaign.findings import Findings
from sondage.decide.goals import Target
from sondage.inference.mixture import Prediction
from sondage.lazy import cached_property
from sondage.space.domains import obeys
from sondage.space.variables import Choice, Variable

ALONG = 61  # points on a line
EFFECT_POINTS = 4000  # in all, for the variables' effects


class Section(NamedTuple):
    """The points run through the last of the `axes` first."""

    axes: list[np.ndarray]
    points: np.ndarray
    allowed: np.ndarray  # by the rules
    predicted: Prediction


class Leeway(NamedTuple):
    """For each variable, the values at which the result is expected within `margin` of the best."""

    margin: float
    values: dict[str, np.ndarray]


def marks(variable: Variable, count: int) -> np.ndarray:
    """Up to `count` values that can be set, spread over the range; or every choice."""
    if isinstance(variable, Choice) or variable.count <= count:
        return variable.all_values()
    return np.unique(variable.decode(np.linspace(0, 1, count)))


class Sections:
    def __init__(self, found: Findings) -> None:
        self.found, self.now, self.spec = found, found.now, found.spec
        self._effects: dict[str, dict[str, float]] = {}
        self._lines: dict[tuple[str, str], Section] = {}

    @cached_property
    def varied(self) -> list[str]:
        return [name for name, given in self.spec.variables.items() if given.count > 1]

    @cached_property
    def anchor(self) -> np.ndarray:
        """What they pass through: the best settings, a middling run of the front, or the middle."""
        if self.found.best:
            return self.spec.space.point(self.found.best.at)
        if (front := self.found.front) and front["run"]:
            order = np.argsort(front[self.spec.goal.result])
            return self.spec.space.points(front)[order[len(order) // 2]]
        return self.now.domain.middle()

    def through(self, result: str, axes: dict[str, np.ndarray]) -> Section:
        grids, names = np.meshgrid(*axes.values(), indexing="ij"), list(self.spec.variables)
        points = np.tile(self.anchor, (grids[0].size, 1))
        points[:, [names.index(name) for name in axes]] = np.transpose([g.ravel() for g in grids])
        predicted = self.now.fit(result).at_codes(self.spec.space.encode(points))
        allowed = obeys(self.spec.parsed_rules, points)
        return Section(list(axes.values()), points, allowed, predicted)

    def at(self, name: str) -> float:
        return float(self.anchor[list(self.spec.variables).index(name)])

    def line(self, result: str, name: str) -> Section:
        if (result, name) not in self._lines:
            count = ALONG if len(self.varied) > 1 else 5 * ALONG
            values = np.union1d(marks(self.spec.variables[name], count), [self.at(name)])
            self._lines[result, name] = self.through(result, {name: values})
        return self._lines[result, name]

    @cached_property
    def leeway(self) -> Leeway | None:
        """One variable moves at a time. The margin is half the width of the best's interval."""
        if (best := self.found.best) is None or not self.now.has_signal:
            return None
        goal, margin, values = self.spec.goal, (best.high - best.low) / 2, {}
        for name in (name for name in self.varied if name not in self.spec.contexts):
            (axis,), points, allowed, predicted = self.line(goal.result, name)
            mean, here = predicted.mean, int(np.searchsorted(axis, self.at(name)))
            merit = -np.abs(mean - goal.value) if isinstance(goal, Target) else goal.sign * mean
            good = allowed & (merit >= merit[here] - margin) & self.now.planner.limits.sure(points)
            if self.spec.candidates is not None:
                good &= np.isin(
                    axis, self.spec.candidates[:, list(self.spec.variables).index(name)]
                )
                gaps = ~allowed | (merit < merit[here] - margin)
            else:
                gaps = ~good
            good[here], gaps[here] = True, False
            if not isinstance(self.spec.variables[name], Choice):
                good &= np.cumsum(gaps) == np.cumsum(gaps)[here]  # not across a dip
            values[name] = axis[good]
        return Leeway(margin, values)

    def effects(self, result: str) -> dict[str, float]:
        """Each variable's share in the variation of the predicted result, largest first."""
        if result not in self._effects:
            space, mixture = self.spec.space, self.now.fit(result).belief.mixture
            rng, pinned = np.random.default_rng(self.spec.seed), self.now.domain.space.is_pinned
            count = max(EFFECT_POINTS // (len(space) + 1), 64)
            points = np.resize(self.now.domain.even(count, rng), (count, len(space)))
            points = np.where(pinned, rng.choice(self.now.tried, count), points)
            shares = total_effects(
                lambda x: mixture.frame.unscaled(mixture.mean(x)), space.encode(points), rng
            )
            by_name = dict(zip(space.variables, shares.tolist(), strict=True))
            ranked = sorted(self.varied, key=lambda name: -by_name[name])
            self._effects[result] = {name: by_name[name] for name in ranked}
        return self._effects[result]

    def leading(self, result: str, most: int) -> list[str]:
        """The variables that matter most, in their own order."""
        if len(self.varied) <= most or not self.now.has_signal:
            return self.varied[:most]
        return [name for name in self.varied if name in list(self.effects(result))[:most]]
