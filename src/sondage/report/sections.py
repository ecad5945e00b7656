"""The response along a line or over a plane, and the settings about as good as the best."""

from typing import NamedTuple

import numpy as np

from sondage.decide.strategies.optimum import Objective
from sondage.lazy import cached_property
from sondage.report.findings import Findings
from sondage.space.domains import obeys
from sondage.space.variables import Choice, Variable
from sondage.surrogate.effects import total_effects
from sondage.surrogate.mixture import Prediction

ALONG = 61  # points on a line
COMPARED = 1024  # allowed settings, where there are no lines to follow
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
    singly: bool  # does each move alone, or are they those of whole settings?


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
        predicted = self.now.models.of(result).predict(self.spec.space.encode(points))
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
        """The margin is half the width of the best's interval."""
        if (best := self.found.best) is None or not self.now.models.has_signal:
            return None
        margin, spec = (best.high - best.low) / 2, self.spec
        lines = {k: self.line(spec.goal.result, k) for k in self.varied if k not in spec.contexts}
        # On a list, or in a model, no variable can move by itself.
        if spec.is_listed or any(line.allowed.sum() < 2 for line in lines.values()):
            others = self.now.domain.even(COMPARED, np.random.default_rng(spec.seed))
            points = np.vstack([self.anchor, others])
            mean = self.now.models.of(spec.goal.result).predict(spec.space.encode(points)).mean
            good = dict(
                zip(spec.variables, points[self._rival(points, mean, 0, margin)].T, strict=True)
            )
            return Leeway(margin, {name: np.unique(good[name]) for name in lines}, singly=False)
        return Leeway(margin, {name: self._alone(name, margin) for name in lines}, singly=True)

    def _alone(self, name: str, margin: float) -> np.ndarray:
        """The values of one variable that are about as good, while the others stay."""
        result, given = self.spec.goal.result, self.spec.variables[name]

        def judged(line: Section) -> np.ndarray:
            here = int(np.searchsorted(line.axes[0], self.at(name)))
            is_good = line.allowed & self._rival(line.points, line.predicted.mean, here, margin)
            is_good[here] = True
            if isinstance(given, Choice):
                return np.flatnonzero(is_good)
            dips = np.cumsum(~is_good)
            return np.flatnonzero(is_good & (dips == dips[here]))

        line = self.line(result, name)
        good, axis = judged(line), line.axes[0]
        if len(good) < ALONG // 6 and given.count > len(axis):  # look closer
            low, high = given.encode(axis.take([good[0] - 1, good[-1] + 1], mode="clip"))
            closer = np.union1d(given.decode(np.linspace(low, high, ALONG)), axis[good])
            line = self.through(result, {name: closer})
            good = judged(line)
        return line.axes[0][good]

    def _rival(self, points: np.ndarray, mean: np.ndarray, best: int, margin: float) -> np.ndarray:
        """Which points come within the margin of the one at index `best`, and within the limits."""
        assert isinstance(self.spec.goal, Objective)
        merit = self.spec.goal.merit(mean)
        is_safe = self.now.state.limits.sure(points) | (np.arange(len(points)) == best)
        return is_safe & (merit >= merit[best] - margin)

    def effects(self, result: str) -> dict[str, float]:
        """Each variable's share in the variation of the predicted result, largest first."""
        if result not in self._effects:
            space, model = self.spec.space, self.now.models.of(result)
            rng, pinned = np.random.default_rng(self.spec.seed), self.now.domain.space.is_pinned
            count = max(EFFECT_POINTS // (len(space) + 1), 64)
            points = np.resize(self.now.domain.even(count, rng), (count, len(space)))
            points = np.where(pinned, rng.choice(self.now.tried, count), points)
            shares = total_effects(
                lambda x: model.frame.unscaled(model.mean(x)), space.encode(points), rng
            )
            by_name = dict(zip(space.variables, shares.tolist(), strict=True))
            ranked = sorted(self.varied, key=lambda name: -by_name[name])
            self._effects[result] = {name: by_name[name] for name in ranked}
        return self._effects[result]

    def leading(self, result: str, most: int) -> list[str]:
        """The variables that matter most, in their own order."""
        if len(self.varied) <= most or not self.now.models.has_signal:
            return self.varied[:most]
        return [name for name in self.varied if name in list(self.effects(result))[:most]]
