"""A campaign that follows an Optuna study over some of its parameters."""

import math
import warnings
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from filelock import FileLock
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

import sondage as sd
from sondage.checks import within
from sondage.integrations import infinities, records
from sondage.integrations.records import Row
from sondage.results import noise_names
from sondage.spec.specification import RESERVED

NOISE = sd.noise.Learnt(typical=0.1, width=1.6)  # unlike an instrument, an objective is often exact

Space = dict[str, BaseDistribution]


@dataclass(frozen=True)
class Problem:
    space: Space
    given: frozenset[str]  # those of its parameters that are settled before it is asked
    directions: tuple[StudyDirection, ...]
    constraints: frozenset[str]


class Mirror:
    """The study is the truth: each finished trial with the problem's parameters is told once."""

    def __init__(self, problem: Problem, exact: bool, options: Mapping[str, Any]) -> None:
        self.problem, self._exact = problem, exact
        count = len(problem.directions)
        self._values = ["value"] if count == 1 else [f"value_{i}" for i in range(count)]
        taken = {*RESERVED, "note", *self._values, *noise_names(self._values)}
        declared = options.get("results", {})
        constraints = problem.constraints | (declared.keys() - taken)
        self._limits = {key: _unused(key, taken) for key in sorted(constraints)}
        taken.update(noise_names(self._limits.values()))
        self._names = {name: _unused(name, taken) for name in problem.space}
        self._choices = {
            name: records.labelled(given.choices)
            for name, given in problem.space.items()
            if isinstance(given, CategoricalDistribution)
        }
        goals = [
            (sd.Maximize if direction == StudyDirection.MAXIMIZE else sd.Minimize)(name)
            for name, direction in zip(self._values, problem.directions, strict=True)
        ]
        results = dict.fromkeys(self._values, sd.Result())
        results |= dict.fromkeys(self._limits.values(), sd.Result(at_most=0))
        variables = {alias: self._variable(name) for name, alias in self._names.items()}
        usual: Row = {}
        if count == 1:  # a study is judged by the trials it makes, and not by a final choice
            usual["acquisition"] = "expected-improvement"
        if not any(result.noise for result in declared.values()):
            usual["model"] = sd.Model(noise=NOISE)
        options = {**usual, **options, "results": results | declared}
        self.campaign = sd.Campaign(variables, goals, **options)
        self._open: dict[int, int] = {}  # the run of each trial that was asked for here
        self._seen: set[int] = set()
        self._in_use: set[str] = set()  # the constraints that some trial so far has set

    def _variable(self, name: str) -> Any:
        variable: Any
        with within(f"Parameter {name}"):
            match given := self.problem.space[name]:
                case IntDistribution():
                    variable = sd.Integer(given.low, given.high, step=given.step, log=given.log)
                case FloatDistribution():
                    variable = sd.Real(given.low, given.high, step=given.step, log=given.log)
                case CategoricalDistribution():
                    variable = sd.Choice(tuple(self._choices[name]))
                case _:
                    raise sd.SondageError(f"{given!r} is not a distribution that Sondage knows.")
        return sd.Context(variable) if name in self.problem.given else variable

    def ask(self, trial: int, settled: Mapping[str, Any]) -> Row:
        """Values for the parameters that are not given."""
        context = self._settings({name: settled[name] for name in self.problem.given})
        if trial in self._open:
            self.campaign.cancel(self._open.pop(trial), "Its trial asked again.")
        run = self.campaign.ask(context=context or None)
        self._open[trial] = run["run"]
        return {
            name: self._choices[name][run[alias]] if name in self._choices else run[alias]
            for name, alias in self._names.items()
            if name not in self.problem.given
        }

    def follow(self, trials: Iterable[FrozenTrial]) -> None:
        """Tell those that have finished since the last look."""
        new = [t for t in trials if t.number not in self._seen and t.state.is_finished()]
        rows = [row for trial in new if (row := self._row(trial))]
        pruned = {_note(trial) for trial in new if trial.state == TrialState.PRUNED}
        with self._alone():
            told = records.tell(self.campaign, rows)
        for run, row in told.items():
            if row["note"] in pruned:  # or the same hopeless settings would be tried for ever
                self.campaign.fail(run, "conditions", "It was pruned.")
        for trial in new:
            self._seen.add(trial.number)
            self._open.pop(trial.number, None)

    def _alone(self) -> AbstractContextManager[Any]:
        """Or two processes with one folder could both find that it lacks a trial."""
        folder = self.campaign.path
        return FileLock(folder / ".optuna.lock") if folder else nullcontext()

    def _row(self, trial: FrozenTrial) -> Row | None:
        run = self._open.get(trial.number)
        if run is None and not self._names.keys() <= trial.params.keys():
            return None
        try:
            row = self._settings(trial.params)
        except ValueError as error:
            if self.problem.space.items() <= trial.distributions.items():  # else a range was moved
                warnings.warn(f"Trial {trial.number} is not modelled: {error}", stacklevel=1)
            if run is not None:
                self.campaign.cancel(run, str(error))
            return None
        read = dict.fromkeys(self.campaign.spec.results, math.nan)
        if trial.state == TrialState.COMPLETE:  # a pruned trial's value is only its last report
            read |= self._objectives(trial) | self._constraints(trial)
        # Parameters that this campaign does not know are noise to it.
        if self._exact and varying(trial.distributions).keys() <= self._names.keys():
            read |= {f"{name}_sd": 0.0 for name, v in read.items() if infinities.is_reading(v)}
        return row | read | {"note": _note(trial)} | ({} if run is None else {"run": run})

    def _objectives(self, trial: FrozenTrial) -> dict[str, float]:
        """Infinity is a way to say "failed"."""
        values = [math.nan if infinities.is_infinite(value) else value for value in trial.values]
        return dict(zip(self._values, values, strict=True))

    def _constraints(self, trial: FrozenTrial) -> dict[str, float]:
        """As Optuna judges them: NaN is broken, and one that is not set is kept.

        But trials from before a constraint was first set may never have been checked for it.
        """
        self._in_use.update(trial.constraints)
        given = dict.fromkeys(self._in_use, -math.inf) | trial.constraints
        return {
            alias: math.inf if math.isnan(given[key]) else given[key]
            for key, alias in self._limits.items()
            if key in given
        }

    def _settings(self, params: Mapping[str, Any]) -> Row:
        """Raises ValueError for a value that is far out of range, as an enqueued one can be."""
        spec = self.campaign.spec
        settings: Row = {}
        for name, alias in self._names.items():
            if name in params and name in self._choices:
                index = self.problem.space[name].to_internal_repr(params[name])
                settings[alias] = list(self._choices[name])[int(index)]
            elif name in params:
                settings[alias] = spec.value(alias, params[name])
        return settings


def varying(space: Space) -> Space:
    return {name: distribution for name, distribution in space.items() if not distribution.single()}


def _note(trial: FrozenTrial) -> str:
    return f"Trial {trial.number}"


def _unused(name: str, taken: set[str]) -> str:
    """Optuna allows any name, and a campaign keeps a few for itself."""
    alias = name.strip() or "_"
    while alias in taken:
        alias += "_"
    taken.add(alias)
    return alias
