"""All that follows from the log at one position. Looking at it changes nothing."""

from dataclasses import astuple
from functools import cached_property

import numpy as np

from sondage.campaign.ledger import Ledger, Record
from sondage.campaign.results import Best, Estimate
from sondage.campaign.spec import Spec, noise_names, within
from sondage.decide.planner import Planner
from sondage.errors import SondageError
from sondage.inference.belief import Belief, Prediction
from sondage.inference.readings import Readings
from sondage.inference.smc import advance

# The best point is where the model's own errors flatter most, so its interval needs this much more.
SELECTION = 1.3


class Snapshot:
    def __init__(self, spec: Spec, ledger: Ledger, earlier: Belief | None) -> None:
        self.spec, self.ledger, self.earlier = spec, ledger, earlier
        self.by_status: dict[str, list[Record]] = {
            status: [] for status in ("done", "open", "failed", "impossible")
        }
        for record in ledger.records.values():
            self.by_status[record.status(spec)].append(record)
        self.done = self.by_status["done"]

    def _points(self, records: list[Record]) -> np.ndarray:
        with within("The specification no longer fits the runs, and must be put back"):
            if any(r.results and not r.results.keys() & self.spec.results for r in records):
                raise SondageError(f"Earlier runs have results, but no {self.spec.goal.result}.")
            names = self.spec.variables.keys()
            if absent := {name for record in records for name in names - record.settings}:
                raise SondageError(f"Earlier runs have no setting for {', '.join(sorted(absent))}.")
            return self.spec.space.points(
                {name: [r.settings[name] for r in records] for name in names}
            )

    @cached_property
    def tried(self) -> np.ndarray:
        return self._points(self.done)

    @cached_property
    def readings(self) -> Readings:
        name = self.spec.goal.result
        y, sd, variance = (
            np.array([record.results.get(key) for record in self.done], dtype=float)
            for key in (name, *noise_names([name]))
        )
        stated = np.where(np.isnan(sd), variance, sd**2)
        codes = self.spec.space.encode(self.tried)
        return Readings(codes, self.spec.goal.sign * y + 0.0, stated, sought=True)

    @cached_property
    def belief(self) -> Belief:
        if not self.done:
            raise SondageError("There are no results yet. Tell at least one first.")
        rng = np.random.default_rng([self.spec.seed, self.ledger.position])
        return advance(self.earlier, self.spec.full_model, self.spec.choices, self.readings, rng)

    @cached_property
    def planner(self) -> Planner:
        return Planner(
            domain=self.spec.domain,
            acquisition=self.spec.acquisition,
            initial_runs=self.spec.design_size,
            seed=(self.spec.seed, self.ledger.position),
            belief=self.belief if self.readings.has_signal else None,
            tried=self.tried,
            exact=self.readings.variance == 0,
            pending=self._points(self.by_status["open"]),
            failed=self._points(self.by_status["failed"] + self.by_status["impossible"]),
            centres_asked=self.ledger.centres_asked,
        )

    def predict(self, points: np.ndarray, widening: float = 1.0) -> Prediction:
        found, sign = self.belief.predict(self.spec.space.encode(points)), self.spec.goal.sign
        mean, sd, possible = sign * found.mean, widening * found.sd, self.spec.result.possible
        reach = np.sort(sign * widening * (np.array([found.low, found.high]) - found.mean), axis=0)
        if not self.readings.has_signal:
            # Equal readings say nothing of how much the response varies, so claim no precision.
            span, size = float(np.ptp(possible)), self.belief.likelihood.scaling.spread
            sd = np.full_like(sd, span / 2 if np.isfinite(span) else size)
            reach = np.outer([-1.96, 1.96], sd)
        # The mean is moved inside first, so that an interval beyond a limit keeps some width.
        mean = np.clip(mean, *possible) + 0.0
        low, high = np.clip(mean + reach, *possible)
        return Prediction(mean, sd, low, high)

    def estimate(self, point: np.ndarray, widening: float = 1.0) -> Estimate:
        return Estimate(
            *(float(values[0]) for values in astuple(self.predict(point[None], widening)))
        )

    @cached_property
    def best(self) -> Best:
        point = self.planner.decision(self.belief)
        observed = self.spec.goal.sign * float(self.readings.y.max()) + 0.0
        at = self.spec.space.settings(point)
        return Best(**vars(self.estimate(point, SELECTION)), at=at, observed=observed)

    @cached_property
    def doubts(self) -> dict[int, float]:
        """Each run's outlier probability; none if there is no model, so that export works."""
        try:
            chances = self.belief.outlier_probability.tolist()
        except SondageError:
            return {}
        return {record.run: chance for record, chance in zip(self.done, chances, strict=True)}
