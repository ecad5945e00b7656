"""The specification: all that a user says about a campaign, checked."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from sondage import checks
from sondage.campaign.results import Result
from sondage.decide import acquisitions
from sondage.decide.costs import Travel
from sondage.decide.goals import Goal, Map, Region
from sondage.decide.stopping import Stop
from sondage.errors import SondageError
from sondage.gp.frame import Axis, Frame
from sondage.gp.kernels import TwoScale
from sondage.gp.means import MainEffects
from sondage.gp.noise import Counts, Learnt
from sondage.inference.likelihood import Likelihood
from sondage.inference.model import Model
from sondage.inference.readings import Readings, Scaling
from sondage.lazy import cached_property
from sondage.parts import functions, part
from sondage.references import Absent
from sondage.space import design
from sondage.space.domains import Domain, domain
from sondage.space.rules import Rule, rule
from sondage.space.space import Settings, Space
from sondage.space.variables import Choice, Levels, Variable, variable
from sondage.tables import csv

RESERVED = ("run", "status", "outlier_probability", "rules")


def noise_names(results: Iterable[str]) -> list[str]:
    """The names under which these results' noise can be stated."""
    return [f"{name}{suffix}" for name in results for suffix in ("_sd", "_var")]


@contextmanager
def within(place: str) -> Iterator[None]:
    """Adds the place to the message of a user's error."""
    try:
        yield
    except SondageError as error:
        raise type(error)(f"{place}: {error}") from None


@dataclass(frozen=True, eq=False)
class Spec:
    variables: Mapping[str, Variable]
    goal: Goal
    rules: Sequence[str | Callable[[Settings], bool]] = ()
    results: Mapping[str, Result] = field(default_factory=dict)
    candidates: Any = None  # a table; points once checked
    stop: Stop = field(default_factory=Stop)
    initial_runs: int | None = None
    model: Model = field(default_factory=Model)
    acquisition: Any = None  # an Acquisition once checked
    cost: Any = None
    seed: int = 0

    def __post_init__(self) -> None:
        def settle(name: str, value: Any) -> None:
            object.__setattr__(self, name, value)

        _require(self.variables, Mapping, "variables", '{"temp": (30, 180)}')
        _require(self.goal, Goal, "goal", 'sd.Maximize("yield")')
        _require(self.goal.result, str, "The goal's result", '"yield"')
        _require(self.results, Mapping, "results", '{"yield": sd.Result(unit="%")}')
        _require(self.stop, Stop, "stop", "sd.Stop(runs=40)")
        _require(self.model, Model, "model", 'sd.Model(kernel="matern52")')
        variables = {}
        for name, given in self.variables.items():
            with within(f"Variable {name}"):
                variables[name] = variable(given)
        for name, result in self.results.items():
            _require(result, Result, f"Result {name}", 'sd.Result(unit="%")')
        if self.results:
            checks.among(self.goal.result, self.results, "The goal's result")
        settle("variables", variables)
        settle("results", dict(self.results) or {self.goal.result: Result()})
        self._check_names()
        settle("rules", checks.listed(self.rules, "rules"))
        usual = acquisitions.usual(self.goal, is_listed=self.candidates is not None)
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
                settle("candidates", self.space.tidied(self.points(self.candidates)))
        _ = self.parsed_rules

    def _check_options(self) -> None:
        """An option that does not apply to the goal is an error, and not passed over."""
        acquisitions.require_fit(self.acquisition, self.goal)
        if self.cost and not self.acquisition.is_gain:
            raise SondageError(
                f"A cost cannot divide the {self.acquisition.title}: it may be negative."
            )
        if isinstance(self.cost, Travel):
            self.cost.price(self.space)
        if self.stop.cost and not self.cost:
            raise SondageError("To stop at a total cost, the campaign needs a cost.")
        if self.stop.gain_below and self.maps:
            raise SondageError(
                "gain_below is for an optimum. A map or region stops at error_below."
            )
        if self.stop.error_below and not self.maps:
            raise SondageError(
                "error_below is for a map or region. An optimum stops at gain_below."
            )

    @property
    def maps(self) -> bool:
        """Whether the goal is the whole space, and not an optimum."""
        return isinstance(self.goal, Map | Region)

    def _check_names(self) -> None:
        if not self.variables:
            raise SondageError("A campaign needs at least one variable.")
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
        return Space(self.variables)

    @cached_property
    def parsed_rules(self) -> list[Rule]:
        return [rule(given, self.space) for given in self.rules]

    @cached_property
    def domain(self) -> Domain:
        return domain(self.space, self.parsed_rules, self.candidates)

    @cached_property
    def frame(self) -> Frame:
        axes = tuple(map(_axis, self.variables, self.variables.values()))
        return Frame(axes, self.result.unit, self.full_model.link(self.goal.sign))

    @cached_property
    def full_model(self) -> Model:
        model = self.model.with_usual(noise=Counts()) if self.result.noise else self.model
        if self.maps:
            return model.for_maps()
        if self.candidates is not None and not model.kernel:
            # Rough detail blurs where a smooth optimum lies, but helps to rank the rows of a list.
            # It then takes over part of the scatter that would be put down to noise.
            rough = TwoScale(detail=0.25, fineness=16)
            model = model.with_usual(kernel=rough, mean=MainEffects(), noise=Learnt(typical=0.07))
        return model.completed()

    @cached_property
    def checked(self) -> "Spec":
        """Itself, once its functions are known to be at hand and its model to fit its variables.

        Telling does not wait for this, so that a broken model never costs a result.
        """
        for function in functions((self.model, self.acquisition, self.cost)):
            if isinstance(function, Absent):
                function()
        if self.model != Model():
            one = Readings(np.zeros((1, len(self.variables))), np.zeros(1), np.full(1, np.nan))
            trial = Likelihood(self.full_model, self.frame, one, Scaling(0.0, 1.0))
            trial.constraints.margins(trial.hyperparameters.start[None])
        return self

    @property
    def result(self) -> Result:
        return self.results[self.goal.result]

    @property
    def design_size(self) -> int:
        if self.initial_runs is not None:
            return self.initial_runs
        size = design.default_size(self.space) * (2 if self.maps else 1)
        return min(size, max(2, 2 * self.stop.runs // 3)) if self.stop.runs else size

    def columns(self, table: Any) -> csv.Columns:
        """A DataFrame, a CSV file's path, rows or columns, with each `column` under its name."""
        if isinstance(table, str | PathLike):
            columns = csv.read(Path(table).expanduser())
        elif isinstance(table, Mapping):
            columns = {name: list(checks.listed(cells, name)) for name, cells in table.items()}
        elif hasattr(table, "columns"):
            if len(set(table.columns)) < len(table.columns):
                raise SondageError("The table has two columns of one name.")
            columns = {name: table[name].to_list() for name in table.columns}
        else:
            rows = checks.listed(table, "A table")
            for row in rows:
                _require(row, Mapping, "A row", '{"temp": 80}')
            names = dict.fromkeys(name for row in rows for name in row)
            columns = {name: [row.get(name) for row in rows] for name in names}
        return self.by_name(columns)

    def by_name(self, by_heading: Mapping[str, Any]) -> dict[str, Any]:
        described: dict[str, Variable | Result] = {**self.variables, **self.results}
        names = {given.column: name for name, given in described.items() if given.column}
        named = {names.get(heading, heading): value for heading, value in by_heading.items()}
        if len(named) < len(by_heading):
            raise SondageError("A quantity is given under both its name and its column.")
        return named

    def points(self, table: Any) -> np.ndarray:
        return self.space.points(self.columns(table))

    def codes(self, settings: Any) -> np.ndarray:
        """Of one mapping of settings, or of each row of a table."""
        single = isinstance(settings, Mapping) and all(map(np.isscalar, settings.values()))
        return self.space.encode(self.points([settings] if single else settings))


def _axis(name: str, given: Variable) -> Axis:
    if isinstance(given, Choice):
        return Axis(name, levels=given.choices)
    real = given.range if isinstance(given, Levels) else given
    low, high = map(math.log if real.log else float, (real.low, real.high))
    return Axis(name, low, high - low, real.log, unit=real.unit)


def _require(value: object, kind: Any, what: str, example: str) -> None:
    if not isinstance(value, kind):
        raise SondageError(f"{what} must be like {example}, not {value!r}.")
