"""All that follows from the log at one position. Looking at it changes nothing."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from sondage.analysis.spans import SET_ASIDE
from sondage.analysis.spending import Spending
from sondage.checks import within
from sondage.decide.limits import Limit, Limits
from sondage.decide.state import FAILURE_RADIUS, MAX_FAILURES, Failures, History, Problem, State
from sondage.decide.stopping import Advice, Tally
from sondage.errors import SondageError
from sondage.inference.belief import SUSPECT
from sondage.lazy import cached_property
from sondage.results import noise_names, side_of
from sondage.space.domains import Domain, distances
from sondage.space.space import Settings
from sondage.spec.specification import Spec
from sondage.store.records import STATUSES, WAITING, Record
from sondage.store.run_table import RunTable
from sondage.surrogate.models import Known, Models, Observed, working
from sondage.surrogate.telling import Told

UNMADE = (*WAITING, "cancelled")


class Snapshot:
    def __init__(self, spec: Spec, run_table: RunTable, earlier: Known) -> None:
        self.spec, self.run_table, self.earlier = spec, run_table, earlier
        self._context: Mapping[str, Any] | None = None

    def _but(self, **changes: Any) -> "Snapshot":
        other = copy(self)
        for stale in ("known", "state", "domain", "account"):
            vars(other).pop(stale, None)
        vars(other).update(changes)
        return other

    def on(self, earlier: Known, hurried: bool) -> "Snapshot":
        """The same runs, with other beliefs to start from."""
        models = replace(self.models, earlier=earlier, hurried=hurried)
        return self._but(earlier=earlier, models=models)

    def in_context(self, context: Mapping[str, Any] | None) -> "Snapshot":
        return self if context is None else self._but(_context=context, models=self.models)

    @cached_property
    def domain(self) -> Domain:
        """In the context that was given, or else in that of the latest run."""
        context = self._latest_context() if self._context is None else self._context
        return self.spec.domain if context is None else self.spec.domain_in(context)

    def _latest_context(self) -> Settings | None:
        records = self.run_table.records
        if not (self.spec.contexts and records):
            return None
        latest = records[self.run_table.last_ask or max(records)].settings
        return {name: latest.get(name) for name in self.spec.contexts}

    @property
    def context(self) -> Settings:
        """The one that its answers are for. It is empty if there is none, or none yet."""
        if self._context is None:
            return self._latest_context() or {}
        space = self.domain.space
        pins = dict(zip(space.variables, space.pins.tolist(), strict=True))
        return {name: space.variables[name].setting(pins[name]) for name in self.spec.contexts}

    @cached_property
    def account(self) -> Settings:
        """The choices in the context. Only runs that share them count against the budget."""
        return {k: v for k, v in self.context.items() if k in self.spec.choice_contexts}

    def _is_counted(self, record: Record) -> bool:
        return self.account.items() <= record.settings.items()

    @property
    def counts(self) -> dict[str, int]:
        """Of the runs on this account, by status."""
        return {k: sum(map(self._is_counted, records)) for k, records in self.by_status.items()}

    @property
    def spent(self) -> float:
        """On this account."""
        counted = np.array([self._is_counted(record) for record in self.spending.records], bool)
        return float(self.spending.each[counted].sum())

    @cached_property
    def by_status(self) -> dict[str, list[Record]]:
        found: dict[str, list[Record]] = {status: [] for status in STATUSES}
        for record in self.run_table.records.values():
            found[record.status(self.spec)].append(record)
        return found

    @property
    def done(self) -> list[Record]:
        return self.by_status["done"]

    @property
    def waiting(self) -> list[Record]:
        return sorted(self.by_status["open"] + self.by_status["interrupted"], key=lambda r: r.run)

    @property
    def lost(self) -> list[Record]:
        return self.by_status["failed"] + self.by_status["impossible"]

    def _points(self, records: list[Record]) -> np.ndarray:
        with within("The specification no longer fits the runs, and must be put back"):
            results, names = self.spec.results.keys(), self.spec.variables
            if any(r.results and results.isdisjoint(r.results) for r in records):
                raise SondageError(
                    f"Earlier runs have results, but no {self.spec.goal.result}. "
                    "To change the goal, keep the earlier result under [results]."
                )
            columns = {name: [r.settings.get(name) for r in records] for name in names}
            if absent := [name for name, column in columns.items() if None in column]:
                raise SondageError(f"Earlier runs have no setting for {', '.join(sorted(absent))}.")
            return self.spec.space.points(columns)

    def require_fit(self) -> None:
        """Of the specification, to every run that a model would see."""
        self._points([r for r in self.run_table.records.values() if r.mark not in SET_ASIDE])

    @cached_property
    def tried(self) -> np.ndarray:
        self._points(self.by_status["incomplete"])  # a result that was renamed must not hide them
        return self._points(self.done)

    def _results(self, name: str) -> np.ndarray:
        return np.array([record.results.get(name, np.nan) for record in self.done], float)

    def _sides(self, name: str) -> np.ndarray:
        return np.array([side_of(record.results.get(name)) for record in self.done], int)

    def _observed(self, name: str, codes: np.ndarray) -> Observed:
        y, sd, variance = map(self._results, [name, *noise_names([name])])
        sides = self._sides(name)
        usable = self.spec.results[name].admits(y, sides)
        stated = np.where(np.isnan(sd), variance, sd**2)[usable]
        kept = list(compress(self.done, usable))
        runs = [record.run for record in kept]
        asked = np.array([record.asked is not None for record in kept], bool)
        told = Told(np.array(runs, int), codes[usable], y[usable], stated, sides[usable], asked)
        readings = self.spec.modelled[name].readings(told)
        return Observed(runs, told.values, stated, told.sides, readings)

    @cached_property
    def models(self) -> Models:
        spec, codes = self.spec, self.spec.space.encode(self.tried)
        observed = {name: self._observed(name, codes) for name in spec.modelled}
        has_signal = any(observed[goal.result].has_signal for goal in spec.goals)
        seed = spec.seed, self.run_table.position
        return Models(spec.checked_blueprints, observed, has_signal, self.earlier, seed)

    @cached_property
    def doubts(self) -> dict[int, float]:
        """Outlier probabilities, by run. None if the model is broken, so that export works."""
        try:
            return self.models.doubts
        except SondageError:
            return {}

    @property
    def suspicious(self) -> dict[int, float]:
        return {run: doubt for run, doubt in sorted(self.doubts.items()) if doubt >= SUSPECT}

    @cached_property
    def known(self) -> Known:
        """What the next run is planned on, and the next ask carries on from."""
        ready, survey = self.models.ready, None
        if ready and self.spec.strategy.covers_space:
            survey = ready[self.spec.goal.result].survey(self.domain, self.earlier.survey)
        return Known.of(ready, survey)

    @cached_property
    def spending(self) -> Spending:
        records = self.run_table.records.values()
        made = [r for r in records if r.asked and r.status(self.spec) not in UNMADE]
        return Spending(self.spec, made, self._points(made))

    @cached_property
    def _failures(self) -> Failures:
        """A failure of no stated cause is put down to the instrument until two lie close.

        Or until a few follow each other: either runs still work elsewhere, or one there will tell.
        """
        lost = [record for record in self.lost if record.cause != "instrument"]
        points = self._points(lost)
        blamed = np.array([record.cause == "conditions" for record in lost], bool)
        are_close = distances(self.spec.space, points, points) <= FAILURE_RADIUS
        clustered = are_close.sum() > len(points)  # each is close to itself
        worked_before = np.searchsorted(sorted(r.run for r in self.done), [r.run for r in lost])
        in_a_row = np.bincount(worked_before)[worked_before]
        is_streak = (in_a_row > 1) & (in_a_row < MAX_FAILURES)
        return Failures(all=points, informative=points[blamed | clustered | is_streak])

    def _expected(self, record: Record) -> tuple[float, float]:
        is_of_this_goal = record.run >= self.run_table.aimed_from
        expected = record.asked and is_of_this_goal and record.asked.expected
        return (expected["mean"], expected["sd"]) if expected else (np.nan, np.nan)

    def _history(self) -> History:
        met = np.ones(len(self.done), bool)
        for name in self.spec.limited:
            met &= self.spec.results[name].keeps(self._results(name), self._sides(name))
        has_travelled = self.spec.cost and self.spending.records
        return History(
            tried=self.tried,
            met=met,
            expected=np.reshape([self._expected(record) for record in self.done], (-1, 2)),
            pending=self._points(self.waiting),
            failures=self._failures,
            last=self.spending.points[-1:] if has_travelled else self.tried[-1:],
        )

    def _limits(self) -> Limits:
        spec, ready, observed = self.spec, self.models.ready, self.models.observed
        limited = [name for name in spec.limited if name in ready]
        on_results = tuple(Limit.on(ready[k], observed[k], spec.results[k]) for k in limited)
        if not (len(self._failures.informative) and self.done):
            return Limits(spec.space, on_results, None)
        worked, failed = map(spec.space.encode, (self.tried, self._failures.informative))
        classifier = working(spec.modelled[spec.goal.result], worked, failed)
        return Limits(spec.space, on_results, Limit(classifier, 0, np.inf))

    @cached_property
    def state(self) -> State:
        spec, survey = self.spec, self.known.survey
        problem = Problem(
            domain=self.domain,
            result=spec.goal.result,
            results=spec.results,
            acquisition=spec.acquisition,
            price=self.spending.price if spec.cost else None,
            initial_runs=spec.design_size,
            runs_left=spec.stop.runs and spec.stop.runs - self._made + len(self.waiting),
            encode=spec.codes,
        )
        return State(spec.strategy, problem, self._history(), self.models, self._limits(), survey)

    @property
    def _made(self) -> int:
        return sum(count for status, count in self.counts.items() if status != "cancelled")

    @property
    def tally(self) -> Tally:
        table, stop = self.run_table, self.spec.stop
        spent = self.spent if stop.cost else 0.0
        return Tally(stop, self.spec.design_size, self._made, spent, table.gains, table.errors)

    def advice(self) -> Advice:
        return self.spec.strategy.advice(self.state, self.tally)

    def stop_is_met(self) -> Advice | None:
        """Advice costs a search, so it is sought only if it could end the campaign."""
        tally = self.tally
        if spent := tally.budget_spent():
            return spent
        strategy = self.spec.strategy
        is_met = strategy.may_stop(tally) and strategy.verdict(self.state, tally).stop
        return self.advice() if is_met else None
