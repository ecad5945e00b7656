"""What a goal and its strategy are, and all that their kinds have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from sondage import parts
from sondage.decide import planner
from sondage.decide.acquisitions import Acquisition
from sondage.decide.conclusions import Best, Conclusion, FoundRegion, Gauge, ParetoFront
from sondage.decide.state import Proposal, State
from sondage.decide.stopping import Advice, Stop, Tally
from sondage.errors import Exhausted, SondageError
from sondage.gp.noise import Counts
from sondage.inference.model import Model
from sondage.results import Result
from sondage.space.space import Space
from sondage.surrogate.blueprint import Purpose
from sondage.surrogate.surrogate import Surrogate

GOALS: dict[str, type["Goal"]] = {}  # by their keys in campaign.toml
DESIGN_SIZE = 5  # runs: from then on, even a rough model chooses better than a design
LANDMARKS = 16  # points that stand for the whole space


@dataclass(frozen=True)
class Goal(ABC):
    """What a user wants of a result. Further fields are its options."""

    result: str
    key: ClassVar[str]
    sign: ClassVar[int] = 1  # everything below a strategy maximises this times the result
    is_sought: ClassVar[bool] = False  # are runs chosen in the hope of extreme readings?

    def __init_subclass__(cls, key: str = "") -> None:
        if GOALS.get(key, cls).__name__ != cls.__name__:
            raise TypeError(f'The key "{key}" is taken by {GOALS[key].__name__}.')
        if key:
            cls.key, GOALS[key] = key, cls

    @abstractmethod
    def strategy(self) -> "Strategy":
        """For when it is the only goal."""

    def in_words(self, result: Result) -> str:
        return f"{self.key} {self.result}"

    @property
    def marks(self) -> dict[str, float]:
        """The levels that its result's figures show, by their names."""
        return {}

    @classmethod
    def from_table(cls, entry: Any, options: dict[str, Any]) -> list[Self]:
        """From its entry in the [goal] table. It takes its own out of the table's `options`."""
        own = {f.name: options.pop(f.name) for f in fields(cls) if f.name in options}
        names = entry if isinstance(entry, list) else [entry]
        return [parts.from_table(cls, {"result": name} | own) for name in names]

    def enter(self, table: dict[str, Any]) -> None:
        """Into a [goal] table."""
        names = [*np.ravel(table.get(self.key, ())).tolist(), self.result]
        table[self.key] = names if len(names) > 1 else self.result
        table |= {key: value for key, value in parts.to_table(self).items() if key != "result"}


class Strategy(ABC):
    """It says which results are modelled, proposes runs, concludes and advises."""

    covers_space: ClassVar[bool] = False  # is it about every setting, and not the best ones?
    has_best: ClassVar[bool] = False  # does `best` give an answer?
    rehearsal_runs: ClassVar[int] = 50  # if nothing else ends a replay

    def __init__(self, *goals: Goal) -> None:
        self.goals: Sequence[Goal] = goals

    @abstractmethod
    def usual_acquisition(self, is_listed: bool) -> Acquisition:
        """`is_listed` says that the runs are chosen from a list of candidates."""

    @abstractmethod
    def require(self, acquisition: Acquisition, stop: Stop, is_listed: bool) -> None:
        """An option that does not apply is an error, and not passed over."""

    @abstractmethod
    def completed(self, model: Model, is_listed: bool) -> Model:
        """With the parts that suit the goal, wherever the user named none."""

    @abstractmethod
    def propose(self, state: State) -> Iterator[Proposal | None]:
        """In order of preference, once there are models. If none will do, a gap is filled."""

    @abstractmethod
    def conclude(self, state: State) -> Conclusion:
        """Once there is a result."""

    @abstractmethod
    def advise(self, state: State, tally: Tally) -> Advice:
        """Once the initial design is complete, and while there is budget left."""

    @abstractmethod
    def may_stop(self, tally: Tally) -> bool:
        """Whether `advise` could end a loop now. It must be quick."""

    @abstractmethod
    def gauge(self, state: State, stop: Stop) -> Gauge: ...

    def models(
        self, given: Model, results: Mapping[str, Result], is_listed: bool
    ) -> dict[str, Purpose]:
        """For each goal and each limited result. The user's model is of the first goal alone."""
        goals = {goal.result: goal for goal in self.goals}
        limited = [name for name, result in results.items() if result.is_limited]
        shared = Model(outliers=given.outliers, inference=given.inference, drift=given.drift)
        found: dict[str, Purpose] = {}
        for name in dict.fromkeys([*goals, *limited]):
            model = shared if found else given
            model = model.with_usual(noise=Counts()) if results[name].noise else model
            completed = self.completed(model, is_listed)
            found[name] = Purpose(completed, mapped=self.covers_space, may_bend=model.may_bend)
            if goal := goals.get(name):
                found[name] = replace(found[name], sign=goal.sign, sought=goal.is_sought)
        return found

    def design_size(self, space: Space) -> int:
        return DESIGN_SIZE

    def design_margin(self, size: int) -> float:
        """A run near an edge speaks for less of the space, which a small design cannot afford."""
        return 1 / max(size, DESIGN_SIZE)

    def starts(self, state: State) -> np.ndarray:
        """The readings that a search starts from."""
        return state.contenders

    def criterion(self, acquisition: Acquisition) -> str:
        """What the runs are chosen for the largest of."""
        return acquisition.title

    def error(self, state: State) -> float | None:
        """What `Stop.error_below` is about."""
        return None

    def decision(self, state: State) -> np.ndarray:
        """The point to recommend."""
        raise SondageError("This goal has no best settings.")

    def remaining(self, state: State) -> float | None:
        """What `Stop.within` is about."""
        return None

    def chances(self, name: str, model: Surrogate, codes: np.ndarray) -> dict[str, np.ndarray]:
        """Any probability that goes with the predictions of a result."""
        return {}

    def landmarks(self, state: State) -> np.ndarray:
        """The points at which a drift is stated."""
        return state.domain.even(LANDMARKS, np.random.default_rng(0))[:LANDMARKS]

    def best(self, state: State) -> Best:
        raise SondageError("This goal has no best settings.")

    def front(self, state: State) -> ParetoFront:
        raise SondageError("A front needs several goals. For one, use best.")

    def region(self, state: State) -> FoundRegion:
        raise SondageError("Give below, above, or both for what lies between.")

    def proposal(self, state: State) -> Proposal:
        """The one exit: whatever proposed the point, bounds, steps and rules are checked here."""
        for found in self._in_order(state):
            if found and state.where.allows(found.point[None])[0]:
                return found
        raise Exhausted(
            "Nothing is left to try: each allowed setting is open, known exactly, or failing."
        )

    def _in_order(self, state: State) -> Iterator[Proposal | None]:
        yield planner.initial(state, self.design_margin(state.problem.initial_runs))
        if state.is_informed:
            yield from self.propose(state)
        yield planner.gap(state)

    def advice(self, state: State, tally: Tally) -> Advice:
        advice = self.verdict(state, tally)
        return replace(advice, remaining=state.remaining) if state.is_informed else advice

    def verdict(self, state: State, tally: Tally) -> Advice:
        """The advice, without what remains."""
        spent = tally.budget_spent()
        try:
            proposal = state.proposal
        except Exhausted as ended:
            return spent or Advice(not len(state.history.pending), str(ended), 0.0)
        if spent:
            return replace(spent, expected_gain=proposal.gain, error=self.error(state))
        if not state.models.has_signal:
            return Advice(False, "There is no signal yet: no two readings differ.")
        if proposal.motive == "design":
            return Advice(False, "The initial design is not complete.")
        return self.advise(state, tally)
