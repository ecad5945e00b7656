"""The specification: all that a user says about a campaign, checked."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from functools import lru_cache
from types import MappingProxyType
from typing import Any

import numpy as np

from sondage import checks
from sondage.checks import like, within
from sondage.decide.acquisitions import Acquisition
from sondage.decide.costs import OwnCost, Travel
from sondage.decide.stopping import Stop
from sondage.decide.strategies import Strategy, strategy_for
from sondage.decide.strategies.strategy import Goal
from sondage.errors import SondageError
from sondage.gp.noise import Counts
from sondage.inference.model import Model
from sondage.lazy import cached_property
from sondage.parts import functions, part
from sondage.references import Absent
from sondage.results import Result, noise_names
from sondage.space.domains import Domain, domain
from sondage.space.rules import Rule, rule
from sondage.space.space import Settings, Space
from sondage.space.variables import Choice, Context, Real, variable
from sondage.spec.columns import Described, by_name, columns_of
from sondage.surrogate.blueprint import Blueprint
from sondage.tables.cells import Columns

RESERVED = ("run", "status", "outlier_probability", "rules")
MAX_VARIABLES, MAX_RESULTS, MAX_RULES, MAX_GOALS = 200, 200, 500, 4


@dataclass(frozen=True, eq=False)
class Spec:
    """A campaign: its variables, its goal and its options."""

    variables: Mapping[str, Any]  # each a Variable once checked
    goal: Goal  # given as one or a list; the first once checked
    rules: Sequence[str | Callable[[Settings], bool]] = ()
    results: Mapping[str, Result] = field(default_factory=dict)
    candidates: Any = None  # a table; points once checked
    stop: Stop = field(default_factory=Stop)
    initial_runs: int | None = None
    model: Model = field(default_factory=Model)
    acquisition: Any = None  # an Acquisition once checked
    cost: Any = None
    seed: int = 0
    goals: tuple[Goal, ...] = field(init=False)
    strategy: Strategy = field(init=False, repr=False)
    contexts: tuple[str, ...] = field(init=False)
    spans: Mapping[str, Real] = field(init=False, default_factory=dict)  # see `spanning`

    def __post_init__(self) -> None:
        def settle(name: str, value: Any) -> None:
            object.__setattr__(self, name, value)

        like(self.variables, Mapping, "variables", '{"temp": (30, 180)}')
        settle("goals", _goals(self.goal))
        settle("goal", self.goals[0])
        settle("strategy", strategy_for(self.goals))
        like(self.results, Mapping, "results", '{"yield": sd.Result(unit="%")}')
        like(self.stop, Stop, "stop", "sd.Stop(runs=40)")
        like(self.model, Model, "model", 'sd.Model(kernel="matern52")')
        settle("rules", checks.listed(self.rules, "rules"))
        for name, most in (
            ("variables", MAX_VARIABLES),
            ("results", MAX_RESULTS),
            ("rules", MAX_RULES),
        ):
            if (count := len(getattr(self, name))) > most:
                raise SondageError(f"A campaign can have at most {most} {name}, not {count}.")
        settle("contexts", tuple(k for k, v in self.variables.items() if isinstance(v, Context)))
        variables = {}
        for name, given in self.variables.items():
            with within(f"Variable {name}"):
                variables[name] = variable(given.variable if isinstance(given, Context) else given)
        for name, result in self.results.items():
            like(result, Result, f"Result {name}", 'sd.Result(unit="%")')
        settle("variables", variables)
        settle("results", self._all_results())
        self._check_names()
        usual = self.strategy.usual_acquisition(self.is_listed)
        settle("acquisition", part(self.acquisition or usual, "acquisition"))
        settle("cost", None if self.cost is None else part(self.cost, "cost"))
        self._check_options()
        if self.result.noise and self.model.noise not in (None, Counts()):
            raise SondageError(
                f"{self.goal.result} is counts, so the model can name no other noise."
            )
        settle("seed", checks.whole(self.seed, "seed", 0))
        if self.initial_runs is not None:
            settle("initial_runs", checks.whole(self.initial_runs, "initial_runs", 0))
        if self.candidates is not None:
            with within("candidates"):
                settle("candidates", self.space.tidied(self.candidate_points(self.candidates)))
        _ = self.parsed_rules

    @property
    def arguments(self) -> dict[str, Any]:
        """Those that would make it again. Its mappings are read-only, as an edit would be lost."""
        variables = {k: Context(v) if k in self.contexts else v for k, v in self.variables.items()}
        listed = None if self.candidates is None else MappingProxyType(self.candidate_columns())
        return {name: getattr(self, name) for name in OPTIONS} | {
            "variables": MappingProxyType(variables),
            "results": MappingProxyType(self.results),
            "goal": self.goal if len(self.goals) == 1 else list(self.goals),
            "candidates": listed,
            "acquisition": self.named_acquisition,
        }

    def changed(self, **options: Any) -> "Spec":
        """A result that was only a goal stays a result, since its readings are still there."""
        aimed = [getattr(goal, "result", "") for goal in _as_tuple(options.get("goal", ()))]
        new = {name: Result() for name in aimed if name and isinstance(name, str)}
        arguments: dict[str, Any] = self.arguments | {"results": new | dict(self.results)} | options
        given = {name: value for name, value in arguments.items() if value is not None}
        # None means the default. The first two have none, and are refused with the usual message.
        return Spec(given.pop("variables", None), given.pop("goal", None), **given)

    def spanning(self, spans: Mapping[str, Real]) -> "Spec":
        """The same campaign, whose models see some variables across these wider ranges."""
        return _spanning(self, tuple(spans.items())) if spans else self

    def _all_results(self) -> dict[str, Result]:
        """A goal's result need not be declared, unless it looks like a slip for one that is."""
        aimed = [goal.result for goal in self.goals]
        unused = {name: result for name, result in self.results.items() if name not in aimed}
        idle = any(not result.is_limited for result in unused.values())
        for name in (name for name in aimed if name not in self.results):
            if idle or get_close_matches(name, list(map(str, unused)), cutoff=0.75):
                try:
                    checks.among(name, self.results, "The goal's result")
                except SondageError as error:
                    raise SondageError(f"{error} If it is new, add it to the results.") from None
        return {name: Result() for name in aimed if name not in self.results} | dict(self.results)

    def _check_options(self) -> None:
        """An option that does not apply to the goal is an error, and not passed over."""
        self.strategy.require(self.acquisition, self.stop, self.is_listed)
        if self.cost and not self.acquisition.is_gain:
            raise SondageError(
                f"A cost cannot divide the {self.acquisition.title}: it may be negative."
            )
        if isinstance(self.cost, Travel):
            self.cost.price(self.space)
        if self.stop.cost and not self.cost:
            raise SondageError("To stop at a total cost, the campaign needs a cost.")

    @property
    def is_listed(self) -> bool:
        return self.candidates is not None

    @property
    def named_acquisition(self) -> Acquisition | None:
        """None for the usual one."""
        is_usual = self.acquisition == self.strategy.usual_acquisition(self.is_listed)
        return None if is_usual else self.acquisition

    @cached_property
    def admitted(self) -> dict[str, tuple[float, float]]:
        """The readings of each goal's result that can be believed."""
        return {goal.result: self.results[goal.result].admitted for goal in self.goals}

    @cached_property
    def limited(self) -> dict[str, tuple[float, float]]:
        return {k: (r.at_least, r.at_most) for k, r in self.results.items() if r.is_limited}

    @cached_property
    def described(self) -> Described:
        return {**self.variables, **self.results}

    def _check_names(self) -> None:
        if len(self.variables) == len(self.contexts):
            raise SondageError("A campaign needs at least one variable that it can choose.")
        taken = {*RESERVED, *noise_names(self.results)}
        for name in [*self.variables, *self.results]:
            if not isinstance(name, str) or not name or name != name.strip():
                raise SondageError(
                    f"{name!r} cannot be a name: use text with no space at its ends."
                )
            if name in taken:
                raise SondageError(f'The name "{name}" is reserved or used twice. Choose another.')
            taken.add(name)

    @cached_property
    def space(self) -> Space:
        return Space(self.variables, spans=self.spans)

    @cached_property
    def parsed_rules(self) -> list[Rule]:
        return [rule(given, self.space) for given in self.rules]

    @cached_property
    def domain(self) -> Domain:
        return domain(self.space, self.parsed_rules, self.candidates)

    @property
    def choice_contexts(self) -> list[str]:
        """Each of their levels has a budget of its own. A number may differ in every run."""
        return [name for name in self.contexts if isinstance(self.variables[name], Choice)]

    def domain_in(self, context: Mapping[str, Any]) -> Domain:
        like(context, Mapping, "context", '{"humidity": 40}')
        context = by_name(context, self.described)
        for name in context:
            checks.among(name, self.contexts, "The context")
        if missing := [name for name in self.contexts if context.get(name) is None]:
            raise SondageError(
                f"Give the context {', '.join(missing)}, which is known but not chosen."
            )
        return _domain_in(self, tuple(self.value(name, context[name]) for name in self.contexts))

    def value(self, name: str, setting: Any) -> float:
        """A setting as a number, unless it is so far out of range that it looks like a typo."""
        given = self.variables[name]
        value = given.value(setting, name)
        if not isinstance(given, Choice) and not given.low <= value <= given.high:
            given.refuse_typo(value, name)
        return value

    @cached_property
    def modelled(self) -> dict[str, Blueprint]:
        purposes = self.strategy.models(self.model, self.results, self.is_listed)
        return {
            name: Blueprint.of(name, self.results[name], purpose, self.space.encoded)
            for name, purpose in purposes.items()
        }

    def checked_blueprints(self) -> dict[str, Blueprint]:
        return self.checked.modelled

    def modelled_result(self, name: str | None) -> str:
        """By default the first goal's."""
        return checks.among(name or self.goal.result, self.modelled, "The modelled result")

    @cached_property
    def checked(self) -> "Spec":
        """Itself, once its functions are known to be at hand and its model to fit its variables.

        Telling does not wait for this, so that a broken model never costs a result.
        """
        for function in functions((self.model, self.acquisition, self.cost)):
            if isinstance(function, Absent):
                function()
        if isinstance(self.cost, OwnCost):
            here = self.space.at(np.zeros((1, len(self.space))))
            self.cost.price(self.space)(here, here)
        _ = self.modelled
        if self.model != Model():
            self.modelled[self.goal.result].try_out()
        return self

    @property
    def result(self) -> Result:
        return self.results[self.goal.result]

    @property
    def design_size(self) -> int:
        if self.initial_runs is not None:
            return self.initial_runs
        size = self.strategy.design_size(self.space)
        return min(size, max(2, 2 * self.stop.runs // 3)) if self.stop.runs else size

    def columns(self, table: Any) -> Columns:
        return columns_of(table, self.variables)

    def candidate_points(self, table: Any) -> np.ndarray:
        """Of a table of the variables that are chosen. A context is put in when it is known."""
        columns = self.columns(table)
        rows = len(next(iter(columns.values()), ()))
        usual = self.space.settings(self.space.at(np.zeros((1, len(self.space))))[0])
        return self.space.points(columns | {name: [usual[name]] * rows for name in self.contexts})

    def candidate_columns(self) -> Columns:
        return {
            k: v for k, v in self.space.columns(self.candidates).items() if k not in self.contexts
        }

    def points(self, table: Any) -> np.ndarray:
        return self.space.points(self.columns(table))

    def codes(self, settings: Any) -> np.ndarray:
        """Of one mapping of settings, or of each row of a table."""
        single = isinstance(settings, Mapping) and all(map(np.isscalar, settings.values()))
        return self.space.encode(self.points([settings] if single else settings))


OPTIONS = [f.name for f in fields(Spec) if f.init]


@lru_cache(maxsize=8)
def _spanning(spec: Spec, spans: tuple[tuple[str, Real], ...]) -> Spec:
    """Kept, because what is worked out from a specification is known by its identity."""
    other = copy(spec)
    for derived in vars(other).keys() - {f.name for f in fields(Spec)}:
        del vars(other)[derived]
    vars(other)["spans"] = dict(spans)
    return other


@lru_cache(maxsize=8)
def _domain_in(spec: Spec, values: tuple[float, ...]) -> Domain:
    space = Space(spec.variables, dict(zip(spec.contexts, values, strict=True)), spec.spans)
    return domain(space, spec.parsed_rules, spec.candidates)


def _as_tuple(given: Any) -> tuple[Any, ...]:
    return tuple(given) if isinstance(given, list | tuple) else (given,)


def _goals(given: Any) -> tuple[Goal, ...]:
    goals = _as_tuple(given)
    for goal in goals or (given,):
        like(goal, Goal, "goal", 'sd.Maximize("yield")')
        like(goal.result, str, "The goal's result", '"yield"')
    if len(goals) > MAX_GOALS:
        raise SondageError(
            f"A campaign can have at most {MAX_GOALS} goals. Make the others limits."
        )
    if len({goal.result for goal in goals}) < len(goals):
        raise SondageError("Each goal must be for another result.")
    return goals
