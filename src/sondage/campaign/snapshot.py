"""All that follows from the log at one position. Looking at it changes nothing."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sondage.analysis.fit import Fit
from sondage.campaign.ledger import Ledger, Record
from sondage.campaign.results import Best, Estimate, FoundRegion
from sondage.campaign.spec import Spec, noise_names, within
from sondage.campaign.spending import Spending
from sondage.decide import mapping
from sondage.decide.acquisitions import Misclassification
from sondage.decide.goals import Region
from sondage.decide.planner import Planner
from sondage.decide.survey import Survey
from sondage.errors import SondageError
from sondage.inference.advance import advance, extend
from sondage.inference.belief import Belief
from sondage.inference.readings import Readings
from sondage.lazy import cached_property

# The best point is where the model's own errors flatter most, so its interval needs this much more.
SELECTION = 1.3


class Known(NamedTuple):
    """What one ask hands on to the next."""

    belief: Belief | None = None
    survey: Survey | None = None


class Snapshot:
    """If `hurried`, it plans on the earlier belief with the new readings, and trains nothing."""

    def __init__(self, spec: Spec, ledger: Ledger, earlier: Known, hurried: bool = False) -> None:
        self.spec, self.ledger, self.earlier, self.hurried = spec, ledger, earlier, hurried

    def on(self, earlier: Known, hurried: bool) -> "Snapshot":
        """The same runs, with another belief to start from."""
        other = Snapshot(self.spec, self.ledger, earlier, hurried)
        other.by_status, other.tried, other.readings = self.by_status, self.tried, self.readings
        return other

    @cached_property
    def by_status(self) -> dict[str, list[Record]]:
        found: dict[str, list[Record]] = {k: [] for k in ("done", "open", "failed", "impossible")}
        for record in self.ledger.records.values():
            found[record.status(self.spec)].append(record)
        return found

    @property
    def done(self) -> list[Record]:
        return self.by_status["done"]

    def _points(self, records: list[Record]) -> np.ndarray:
        with within("The specification no longer fits the runs, and must be put back"):
            results, names = self.spec.results.keys(), self.spec.variables
            if any(r.results and results.isdisjoint(r.results) for r in records):
                raise SondageError(f"Earlier runs have results, but no {self.spec.goal.result}.")
            columns = {name: [r.settings.get(name) for r in records] for name in names}
            if absent := [name for name, column in columns.items() if None in column]:
                raise SondageError(f"Earlier runs have no setting for {', '.join(sorted(absent))}.")
            return self.spec.space.points(columns)

    @cached_property
    def tried(self) -> np.ndarray:
        return self._points(self.done)

    @cached_property
    def told(self) -> np.ndarray:
        """The readings, their stated standard deviations and their stated variances."""
        keys = [name := self.spec.goal.result, *noise_names([name])]
        return np.array([[r.results.get(key, np.nan) for r in self.done] for key in keys], float)

    @cached_property
    def readings(self) -> Readings:
        spec, (y, sd, variance) = self.spec, self.told
        stated, codes = np.where(np.isnan(sd), variance, sd**2), spec.space.encode(self.tried)
        readings = Readings.linked(codes, y, stated, spec.full_model, spec.frame.link)
        return replace(readings, sought=not spec.maps, mapped=spec.maps)

    @cached_property
    def belief(self) -> Belief:
        if not self.done:
            raise SondageError("There are no results yet. Tell at least one first.")
        spec, rng = self.spec.checked, np.random.default_rng([self.spec.seed, self.ledger.position])
        return advance(self.earlier.belief, spec.full_model, spec.frame, self.readings, rng)

    @cached_property
    def known(self) -> Known:
        """What the next run is planned on: nothing, until two readings differ."""
        if not self.readings.has_signal:
            return Known()
        if not self.hurried:
            belief = self.belief
        elif self.earlier.belief and self.readings.continues(
            self.earlier.belief.likelihood.readings
        ):
            belief = self.belief = extend(self.earlier.belief, self.readings)
        else:
            return Known()
        return Known(belief, self._survey(belief) if self.spec.maps else None)

    def _survey(self, belief: Belief) -> Survey:
        return Survey.of(belief, self.spec.domain, self.spec.seed, self.earlier.survey)

    @cached_property
    def spending(self) -> Spending:
        made = [
            r for r in self.ledger.records.values() if r.asked and r.status(self.spec) != "open"
        ]
        return Spending(self.spec, made, self._points(made))

    @cached_property
    def planner(self) -> Planner:
        spending = self.spending if self.spec.cost else None
        return Planner(
            domain=self.spec.domain,
            acquisition=self.spec.acquisition,
            initial_runs=self.spec.design_size,
            seed=(self.spec.seed, self.ledger.position),
            belief=self.known.belief,
            survey=self.known.survey,
            maps=self.spec.maps,
            tried=self.tried,
            exact=self.readings.variance == 0,
            pending=self._points(self.by_status["open"]),
            failed=self._points(self.by_status["failed"] + self.by_status["impossible"]),
            centres_asked=self.ledger.centres_asked,
            price=spending.price if spending else None,
            last=spending.points[-1:] if spending and spending.records else self.tried[-1:],
        )

    @cached_property
    def fit(self) -> Fit:
        spec, runs = self.spec, [record.run for record in self.done]
        return Fit(self.belief, spec.codes, runs, spec.result.possible, spec.seed)

    def estimate(self, point: np.ndarray, widening: float = 1.0) -> Estimate:
        found = self.fit.at_codes(self.spec.space.encode(point[None]), widening)
        return Estimate(*(float(v[0]) for v in (found.mean, found.sd, found.low, found.high)))

    @cached_property
    def best(self) -> Best:
        if self.spec.maps:
            raise SondageError("A map or a region has no best settings. Use predict or region.")
        point = self.planner.decision(self.belief)
        observed = float(self.told[0][self.readings.y.argmax()])
        at = self.spec.space.settings(point)
        return Best(**vars(self.estimate(point, SELECTION)), at=at, observed=observed)

    @property
    def error(self) -> float | None:
        """Of a map, in the result's unit; of a region, the share of the space that is misplaced."""
        (belief, survey), goal = self.known, self.spec.goal
        if belief is None or survey is None:
            return None
        if isinstance(goal, Region):
            band = Misclassification(below=goal.below, above=goal.above)
            return mapping.misplaced(survey, belief.leading, band)
        return mapping.map_error(survey, belief.leading)

    def region(self, band: Region) -> FoundRegion:
        fit, rng = self.fit, np.random.default_rng(self.spec.seed)
        survey = self.known.survey or self._survey(self.belief)
        limits = Misclassification(below=band.below, above=band.above)
        area = mapping.area(survey, self.belief.leading, limits, self.spec.domain, rng)
        return FoundRegion(*area.tolist(), _fit=fit, _band=band)

    @property
    def missing(self) -> dict[int, str]:
        """What each finished run lacks, if anything."""
        lacks = {record.run: "Failed" for record in self.by_status["failed"]}
        lacks |= {record.run: "Impossible, and left out" for record in self.by_status["impossible"]}
        stating = ~np.isnan(self.told[1:]).all(axis=0)
        usual = 2 * stating.sum() > len(stating)
        for record, stated in zip(self.done, stating, strict=True):
            names = [name for name in self.spec.results if record.results.get(name) is None]
            if names := names + ["stated noise"] * bool(usual and not stated):
                lacks[record.run] = f"No {' and no '.join(names)}"
        return lacks

    @cached_property
    def doubts(self) -> dict[int, float]:
        """Each run's outlier probability; none if there is no model, so that export works."""
        try:
            chances = self.belief.outlier_probability.tolist()
        except SondageError:
            return {}
        return {record.run: chance for record, chance in zip(self.done, chances, strict=True)}
