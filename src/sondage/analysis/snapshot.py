"""All that follows from the log at one position. Looking at it changes nothing."""

from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from sondage.analysis.fit import Fit
from sondage.analysis.spending import Spending
from sondage.checks import within
from sondage.decide.limits import Limit, Limits
from sondage.decide.pareto import Aim
from sondage.decide.planner import FAILING, Planner
from sondage.errors import SondageError
from sondage.gp.frame import Frame
from sondage.inference.advance import advance, extend
from sondage.inference.belief import Belief
from sondage.inference.readings import Readings
from sondage.lazy import cached_property
from sondage.results import noise_names
from sondage.space.domains import Domain, distances
from sondage.spec.specification import Spec
from sondage.store.run_table import STATUSES, Record, RunTable
from sondage.surrogate.classifier import classifier
from sondage.surrogate.sketch import Sketch
from sondage.surrogate.survey import Sites, Survey


class Known(NamedTuple):
    """What one ask hands on to the next."""

    beliefs: Mapping[str, Belief] = {}
    survey: Sites | None = None


class Observed(NamedTuple):
    """The runs that have a usable reading of one result."""

    records: list[Record]
    values: np.ndarray  # as they were told
    states_noise: np.ndarray
    readings: Readings


class Snapshot:
    """If `hurried`, it plans on the earlier beliefs with the new readings, and trains nothing."""

    def __init__(self, spec: Spec, ledger: RunTable, earlier: Known) -> None:
        self.spec, self.ledger, self.earlier = spec, ledger, earlier
        self.hurried = False
        self.given_context: Mapping[str, Any] | None = None
        self._beliefs: dict[str, Belief] = {}
        self._fits: dict[str, Fit] = {}

    def _but(self, **changes: Any) -> "Snapshot":
        _ = self.observed
        other = copy(self)
        for stale in ("known", "planner", "domain", "doubts"):
            vars(other).pop(stale, None)
        vars(other).update(changes)
        return other

    def on(self, earlier: Known, hurried: bool) -> "Snapshot":
        """The same runs, with other beliefs to start from."""
        return self._but(earlier=earlier, hurried=hurried, _beliefs={}, _fits={})

    def in_context(self, context: Mapping[str, Any] | None) -> "Snapshot":
        return self if context is None else self._but(given_context=context)

    @cached_property
    def domain(self) -> Domain:
        """In the context that was given, or else in that of the latest run."""
        context, records = self.given_context, self.ledger.records
        if context is None and self.spec.contexts and records:
            latest = records[self.ledger.last_ask or max(records)].settings
            context = {name: latest.get(name) for name in self.spec.contexts}
        return self.spec.domain if context is None else self.spec.domain_in(context)

    @cached_property
    def by_status(self) -> dict[str, list[Record]]:
        found: dict[str, list[Record]] = {status: [] for status in STATUSES}
        for record in self.ledger.records.values():
            found[record.status(self.spec)].append(record)
        return found

    @property
    def done(self) -> list[Record]:
        return self.by_status["done"]

    @property
    def waiting(self) -> list[Record]:
        return sorted(self.by_status["open"] + self.by_status["interrupted"], key=lambda r: r.run)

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
        seen = ("done", "incomplete", "open", "interrupted", "failed", "impossible")
        self._points([record for status in seen for record in self.by_status[status]])

    @cached_property
    def tried(self) -> np.ndarray:
        self._points(self.by_status["incomplete"])  # a result that was renamed must not hide them
        return self._points(self.done)

    @cached_property
    def _failures(self) -> tuple[np.ndarray, np.ndarray]:
        """The points that gave no result, unless the instrument did it; and those to learn from.

        A failure of no stated cause is put down to the instrument until two lie close together.
        """
        lost = self.by_status["failed"] + self.by_status["impossible"]
        points = self._points(lost := [record for record in lost if record.cause != "instrument"])
        company = (distances(self.spec.space, points, points) <= FAILING).sum(axis=1) > 1
        return points, points[
            company.any() | np.array([bool(record.cause) for record in lost], bool)
        ]

    @cached_property
    def observed(self) -> dict[str, Observed]:
        """For each modelled result."""
        found, codes = {}, self.spec.space.encode(self.tried)
        for name, modelled in self.spec.modelled.items():
            keys = name, *noise_names([name])
            y, sd, variance = np.array(
                [[r.results.get(k, np.nan) for r in self.done] for k in keys], float
            )
            usable, stated = (
                self.spec.results[name].admits(y),
                np.where(np.isnan(sd), variance, sd**2),
            )
            records = self.done if usable.all() else [self.done[i] for i in np.flatnonzero(usable)]
            readings = modelled.readings(codes[usable], y[usable], stated[usable])
            found[name] = Observed(records, y[usable], ~np.isnan(stated[usable]), readings)
        return found

    @property
    def readings(self) -> Readings:
        return self.observed[self.spec.goal.result].readings

    def belief_of(self, name: str) -> Belief:
        if name not in self._beliefs:
            if not self.observed[name].records:
                raise SondageError(f"There are no results yet. Tell at least one {name} first.")
            spec, modelled = self.spec, self.spec.checked.modelled[name]
            rng = np.random.default_rng(
                [spec.seed, self.ledger.position, list(spec.modelled).index(name)]
            )
            earlier, readings = self.earlier.beliefs.get(name), self.observed[name].readings
            self._beliefs[name] = advance(earlier, modelled.model, modelled.frame, readings, rng)
        return self._beliefs[name]

    @property
    def belief(self) -> Belief:
        return self.belief_of(self.spec.goal.result)

    def fit(self, name: str) -> Fit:
        """Kept, and with it the hyperparameters' intervals, which take a search."""
        if name not in self._fits:
            spec, runs = self.spec, [record.run for record in self.observed[name].records]
            self._fits[name] = Fit(self.belief_of(name), spec.codes, runs, spec.seed)
        return self._fits[name]

    @property
    def has_signal(self) -> bool:
        return any(self.observed[goal.result].readings.has_signal for goal in self.spec.goals)

    @cached_property
    def known(self) -> Known:
        """What the next run is planned on. Nothing, until two readings differ."""
        names = [name for name, seen in self.observed.items() if seen.records and self.has_signal]
        for name in names if self.hurried else ():
            earlier, readings = self.earlier.beliefs.get(name), self.observed[name].readings
            if not earlier or not readings.continues(earlier.likelihood.readings):
                return Known()
            self._beliefs[name] = extend(earlier, readings)
        beliefs = {name: self.belief_of(name) for name in names}
        return Known(beliefs, self.survey() if self.spec.maps and self.has_signal else None)

    def survey(self) -> Sites:
        if self.belief.likelihood.is_large:
            return Sketch.of(self.belief, self.domain, self.spec.seed)
        return Survey.of(self.belief, self.domain, self.spec.seed, self.earlier.survey)

    @cached_property
    def spending(self) -> Spending:
        unmade = ("open", "cancelled", "interrupted")
        made = [
            r for r in self.ledger.records.values() if r.asked and r.status(self.spec) not in unmade
        ]
        return Spending(self.spec, made, self._points(made))

    @cached_property
    def planner(self) -> Planner:
        spec, beliefs = self.spec, self.known.beliefs
        spending, first = self.spending if spec.cost else None, beliefs.get(spec.goal.result)
        met = np.ones(len(self.done), bool)
        for name, (low, high) in spec.limited.items():
            values = np.array([record.results.get(name) for record in self.done], float)
            met &= (low <= values) & (values <= high)
        limited = [
            Limit(beliefs[k].mixture, *ends) for k, ends in spec.limited.items() if k in beliefs
        ]
        (failed, failing), working = self._failures, None
        if len(failing) and self.done:
            frame, encode = Frame(spec.modelled[spec.goal.result].frame.axes), spec.space.encode
            working = Limit(classifier(frame, encode(self.tried), encode(failing)), 0, np.inf)
        return Planner(
            domain=self.domain,
            acquisition=spec.acquisition,
            initial_runs=spec.design_size,
            seed=(spec.seed, self.ledger.position),
            belief=first,
            survey=self.known.survey,
            maps=spec.maps,
            aims=tuple(
                Aim(g, beliefs[g.result].mixture) for g in spec.goals if first and spec.has_aims
            ),
            limits=Limits.thinned(spec.space, limited, working),
            tried=self.tried,
            exact=self.readings.variance == 0,
            met=met,
            pending=self._points(self.waiting),
            failed=failed,
            failing=failing,
            centres_asked=self.ledger.centres_asked,
            price=spending.price if spending else None,
            last=spending.points[-1:] if spending and spending.records else self.tried[-1:],
        )

    @cached_property
    def doubts(self) -> dict[int, float]:
        """Each run's highest outlier probability; none if there is no model, so export works."""
        found: dict[int, float] = {}
        with suppress(SondageError):
            for name, observed in self.observed.items():
                if observed.records:
                    chances = self.belief_of(name).outlier_probability.tolist()
                    for record, chance in zip(observed.records, chances, strict=True):
                        found[record.run] = max(found.get(record.run, 0), chance)
        return found
