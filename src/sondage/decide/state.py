"""All that a decision rests on. Answers depend on nothing else, nor on the order of the asking."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sondage.decide.acquisitions import Acquisition, Score
from sondage.decide.costs import Price
from sondage.decide.limits import Limits
from sondage.decide.search import Search, top
from sondage.errors import SondageError
from sondage.lazy import cached_property
from sondage.results import Estimate, Result
from sondage.space.domains import Domain, Listed, clearance, settable
from sondage.surrogate.drift import Drift
from sondage.surrogate.models import Models
from sondage.surrogate.surrogate import Surrogate
from sondage.surrogate.survey import Sites

if TYPE_CHECKING:
    from sondage.decide.strategies.strategy import Strategy

APART = 0.03  # of a range: open runs are kept this far apart while there is room
FAILURE_RADIUS = 0.1  # of a range: the reach of a repeated failure, until a model knows better
MAX_FAILURES = 5  # in a row: by then the instrument is the likelier cause
USUAL_BUDGET = 40  # runs, where none is given. Near it and beyond, a third more are expected
CONTENDERS = 128  # the best runs, which alone are weighed as decisions
DECIDING, DESIGNING, SEARCHING, WEIGHING = 1, 2, 3, 4  # each has random numbers of its own


@dataclass(frozen=True)
class Proposal:
    point: np.ndarray
    motive: str  # design, no signal, check, doubt, limits, gain, front, score or gap
    why: str
    gain: float | None = None  # in the best result, and in the user's units
    checks: int | None = None  # the run that a "check" repeats
    doubt: str = ""  # what is wrong with that run


@dataclass(frozen=True)
class Problem:
    domain: Domain
    result: str  # of the first goal
    results: Mapping[str, Result]
    acquisition: Acquisition
    price: Price | None
    initial_runs: int
    runs_left: int | None  # of the budget, with those that are open counted as left
    encode: Callable[[Any], np.ndarray]  # from a user's settings
    offered: Listed | None = None  # narrows the next run, but not the final decision


class Failures(NamedTuple):
    all: np.ndarray  # for reasons other than the instrument
    informative: np.ndarray  # those that the conditions are to blame for


@dataclass(frozen=True)
class History:
    """The runs, as points."""

    tried: np.ndarray  # of the readings, in their order
    met: np.ndarray  # for each: were its results read to be within their limits?
    expected: np.ndarray  # for each: the mean and the sd of the goal as it was asked for, or NaN
    pending: np.ndarray
    failures: Failures
    last: np.ndarray  # where the instrument was last: one row, or none

    @property
    def position(self) -> np.ndarray:
        """Where the instrument will be once the open runs are done: one row, or none."""
        return np.vstack([self.last, self.pending])[-1:]


@dataclass(frozen=True)
class State:
    strategy: "Strategy"
    problem: Problem
    history: History
    models: Models
    limits: Limits
    survey: Sites | None

    @cached_property
    def proposal(self) -> Proposal:
        return self.strategy.proposal(self)

    @cached_property
    def quick_limits(self) -> Limits:
        return self.limits.thinned()

    @cached_property
    def decision(self) -> np.ndarray:
        return self.strategy.decision(self)

    @cached_property
    def remaining(self) -> float | None:
        return self.strategy.remaining(self)

    @property
    def overconfidence(self) -> float:
        return self.model.overconfidence(self.history.expected)

    @property
    def unit(self) -> float:
        """What a spread of the readings is worth at the best of them, in the user's units."""
        return float(self.model.frame.slope(self.model.fitted.max()))

    @property
    def ahead(self) -> float:
        """The share of the campaign that is still to come after the next run."""
        done, left = len(self.history.tried), self.problem.runs_left
        if left is None or left <= 0:
            left = max(USUAL_BUDGET - done, done // 3, 1)
        return max(left - len(self.history.pending) - 1, 0) / max(done + left, 1)

    def after(self, proposal: Proposal) -> "State":
        """With the proposal open."""
        pending = np.vstack([self.history.pending, proposal.point])
        return replace(self, history=replace(self.history, pending=pending))

    def among(self, offered: Listed) -> "State":
        return replace(self, problem=replace(self.problem, offered=offered))

    @property
    def is_informed(self) -> bool:
        """Whether there are models to plan on."""
        return bool(self.models.ready)

    @property
    def model(self) -> Surrogate:
        """That of the first goal."""
        return self.models.of(self.problem.result)

    @property
    def result(self) -> Result:
        return self.problem.results[self.problem.result]

    @property
    def domain(self) -> Domain:
        return self.problem.domain

    @property
    def where(self) -> Domain:
        """Where the next run may be."""
        return self.problem.offered or self.domain

    def encode(self, points: np.ndarray) -> np.ndarray:
        return self.domain.space.encode(points)

    def estimate(self, name: str, point: np.ndarray) -> Estimate:
        return self.models.of(name).estimate(self.encode(point[None])[0])

    @cached_property
    def _landmarks(self) -> np.ndarray:
        return self.encode(self.strategy.landmarks(self))

    def drift(self, name: str) -> Drift | None:
        model = self.models.of(name)
        return model.drift(self._landmarks) if model.has_changed else None

    @property
    def is_exact(self) -> np.ndarray:
        """For each reading: is its stated noise 0?"""
        return self.models.observed[self.problem.result].is_exact

    @cached_property
    def settable(self) -> np.ndarray:
        """The tried points as they could be set now; NaN where they cannot."""
        return settable(self.domain, self.history.tried)

    @cached_property
    def eligible(self) -> np.ndarray:
        """The readings whose settings could be recommended."""
        # A setting with nothing but suspicious readings has not been tried in earnest.
        sound = ~self.model.suspicious & ~np.isnan(self.settable[:, 0])
        if self.limits.on_results:
            sound &= ~np.isin(self.model.runs, self.limits.breached())
            sound[sound] = self.limits.eligible(self.settable[sound], self.history.met[sound])
        return np.flatnonzero(sound)

    @property
    def contenders(self) -> np.ndarray:
        """Those of them that stand highest, unless a context makes their heights irrelevant."""
        runs, space = self.eligible, self.domain.space
        if len(runs) <= CONTENDERS or space.is_pinned.any() or space.spans:
            return runs
        return top(runs, self.model.fitted[runs], CONTENDERS)

    def rng(self, purpose: int) -> np.random.Generator:
        seed, position = self.models.seed
        if purpose in (DECIDING, WEIGHING):  # by the readings alone, or an ask would move them
            return np.random.default_rng([seed, purpose, len(self.history.tried)])
        return np.random.default_rng([seed, position, purpose, len(self.history.pending)])

    def search(self, purpose: int = SEARCHING) -> Search:
        starts = self.settable[self.strategy.starts(self)]
        acquisition, rng = self.problem.acquisition, self.rng(purpose)
        model = self.model.prevailing
        limits = self.limits if purpose == DECIDING else self.quick_limits
        return Search(self.domain, acquisition, model, starts, rng, self.per_cost, limits)

    def per_cost(self, worth: Score) -> Score:
        price, position = self.problem.price, self.history.position
        if price is None or not len(position):
            return worth

        def rate(points: np.ndarray) -> np.ndarray:
            if (scores := worth(points)).min() < 0:
                raise SondageError("A cost can only divide an acquisition that is never negative.")
            return scores / price(position, points)

        return rate

    def usable(self, points: np.ndarray, apart: float = 0.0) -> np.ndarray:
        """The points that are not open already, nor known exactly, nor likely to fail."""
        history = self.history
        for taken, gap in (
            (history.pending, apart),
            (history.tried[self.is_exact], 0.0),
            (history.failures.informative, 0.0 if self.limits.working else FAILURE_RADIUS),
        ):
            if len(taken):
                points = points[clearance(self.domain.space, points, taken) > gap]
        return self.quick_limits.likely(points)

    def usable_apart(self, points: np.ndarray) -> np.ndarray:
        return self.usable(points, APART)

    def largest(self, quantity: str, amount: str = "") -> str:
        """The reason for a run that was chosen for this quantity."""
        for_cost = ", for its cost" if self.problem.price else ""
        return f"The largest {quantity}{for_cost}{amount and ': '}{amount}."
