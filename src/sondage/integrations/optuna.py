"""An Optuna sampler."""

import secrets
from collections.abc import Mapping, Sequence
from copy import copy
from inspect import signature
from threading import RLock
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.search_space import IntersectionSearchSpace, intersection_search_space
from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState

import sondage as sd
from sondage.checks import among
from sondage.integrations.records import Row
from sondage.integrations.trials import Mirror, Problem, Space, varying

OPTIONS = list(signature(sd.Campaign).parameters)[2:]
BINDING = ("rules", "candidates")  # options that a random value would break
CHANGED = (
    "The trials' parameters or constraints have changed, and the options no longer fit. "
    "Declare the parameters that all trials have in search_space, and constraints in results."
)


class Sampler(BaseSampler):
    """Samples by a campaign over the parameters that all trials have, with any of its options.

    Conditional parameters get campaigns of their own, with the others as context. A parameter is
    drawn at random until a trial with it is complete, unless `search_space` declares it.
    `deterministic_objective` says that the values have no noise.
    """

    def __init__(
        self,
        search_space: Mapping[str, BaseDistribution] | None = None,
        *,
        deterministic_objective: bool = False,
        **options: Any,
    ) -> None:
        self._options = {
            among(k, OPTIONS, "The option"): v for k, v in options.items() if v is not None
        }
        if "stop" in self._options:
            raise sd.SondageError("It is the study that stops. Give optimize its n_trials.")
        self._is_bound = any(name in self._options for name in BINDING)
        if self._is_bound and not search_space:
            raise sd.SondageError(
                "Rules and candidates need a search_space, or the first trial could not obey them."
            )
        seed = self._options.get("seed")
        self._random = RandomSampler(seed)
        if seed is None and "path" not in self._options:
            # Or the processes that share a study would all suggest the same.
            self._options["seed"] = secrets.randbits(32)
        self._declared, self._exact = dict(search_space or {}), deterministic_objective
        self._shared = IntersectionSearchSpace()
        self._study: str | None = None
        self._constraints: set[str] = set()
        self._read: set[int] = set()  # the trials whose constraints are among those
        self._main: Mirror | None = None
        self._branches: dict[tuple[str, BaseDistribution], Mirror] = {}
        self._planned: dict[int, dict[tuple[str, BaseDistribution], Any]] = {}  # by trial
        self._lock = RLock()

    def __getstate__(self) -> Row:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: Row) -> None:
        vars(self).update(state, _lock=RLock())

    @property
    def campaign(self) -> sd.Campaign | None:
        """That of the parameters which all trials have. None until one of them is sampled by it."""
        return self._main.campaign if self._main else None

    def reseed_rng(self) -> None:
        """The campaign keeps its seed: it knows the runs of the other threads, and avoids them."""
        self._random.reseed_rng()

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        self._study = self._study or study.study_name
        if self._study != study.study_name:
            raise sd.SondageError(f"This sampler serves study {self._study}. Make another.")

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> Space:
        with self._lock:
            return varying(self._declared or self._shared.calculate(study))

    def sample_relative(self, study: Study, trial: FrozenTrial, search_space: Space) -> Row:
        with self._lock:
            if not search_space:
                if self._main and self._options.keys() - {"seed"}:
                    raise sd.SondageError(CHANGED)
                self._main = None
                return {}
            trials = study.get_trials(deepcopy=False)
            problem = self._problem(study, trials, search_space, frozenset())
            if self._main is None or self._main.problem != problem:
                self._main = self._main_mirror(problem)
            return self._plan(self._main, study, trials, trial, {})

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        key = param_name, param_distribution
        if (declared := self._declared.get(param_name, param_distribution)) != param_distribution:
            raise sd.SondageError(
                f"{param_name} is {declared} in search_space, but {param_distribution} here."
            )
        with self._lock:
            if key not in (planned := self._planned.setdefault(trial.number, {})):
                self._plan_branch(study, trial, key)
            if key in planned:
                return planned[key]
            return self._random.sample_independent(study, trial, *key)

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        """Told now, and not at the next ask, so that the campaign has the last trial too."""
        finished = copy(trial)
        finished.state, finished.values = state, values
        with self._lock:
            self._planned.pop(trial.number, None)
            if self._main:
                self._main.follow([finished])

    def _problem(
        self, study: Study, trials: list[FrozenTrial], space: Space, given: frozenset[str]
    ) -> Problem:
        for trial in trials:
            if trial.number not in self._read and trial.state == TrialState.COMPLETE:
                self._constraints.update(trial.constraints)
                self._read.add(trial.number)
        return Problem(dict(space), given, tuple(study.directions), frozenset(self._constraints))

    def _main_mirror(self, problem: Problem) -> Mirror:
        try:
            return Mirror(problem, self._exact, self._options)
        except sd.SondageError as error:
            if self._main is None:
                raise
            raise sd.SondageError(f"{CHANGED} {error}") from None

    def _plan_branch(
        self, study: Study, trial: FrozenTrial, key: tuple[str, BaseDistribution]
    ) -> None:
        """Plans the parameter, and those that have always come with it."""
        (name, distribution), trials = key, study.get_trials(deepcopy=False)
        alike = [other for other in trials if other.distributions.get(name) == distribution]
        space = varying(intersection_search_space(alike))  # of those that are complete
        if name not in space:
            return
        settled = {k: value for (k, _), value in self._planned[trial.number].items() if k != name}
        settled |= trial.params
        space = {k: d for k, d in space.items() if k not in settled or _has(d, settled[k])}
        problem = self._problem(study, trials, space, frozenset(space.keys() & settled))
        if key not in self._branches or self._branches[key].problem != problem:
            # The other options speak of the main campaign's variables, or of its folder.
            self._branches[key] = Mirror(problem, self._exact, {"seed": self._options.get("seed")})
        self._plan(self._branches[key], study, trials, trial, settled)

    def _plan(
        self,
        mirror: Mirror,
        study: Study,
        trials: list[FrozenTrial],
        trial: FrozenTrial,
        settled: Row,
    ) -> Row:
        space = mirror.problem.space
        mirror.follow(trials)
        try:
            params = mirror.ask(trial.number, settled)
        except sd.Exhausted:
            if self._is_bound and mirror is self._main:
                raise
            # A study goes on for its number of trials, if only with repeats.
            params = {
                name: self._random.sample_independent(study, trial, name, distribution)
                for name, distribution in space.items()
                if name not in settled
            }
        planned = self._planned.setdefault(trial.number, {})
        planned |= {(name, space[name]): value for name, value in params.items()}
        return params


def _has(distribution: Any, value: Any) -> bool:
    if isinstance(distribution, CategoricalDistribution):
        return value in distribution.choices
    return distribution.low <= value <= distribution.high
