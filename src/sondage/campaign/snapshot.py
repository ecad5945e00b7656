"""All that follows from the log at one position. Looking at it changes nothing."""

from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np

from sondage.campaign.ledger import Ledger, Record
from sondage.campaign.log import Event
from sondage.campaign.reasons import explain
from sondage.campaign.results import Best, Estimate
from sondage.campaign.spec import Spec, within
from sondage.decide.planner import Planner
from sondage.decide.stopping import DEFAULT_GAIN, VAGUE, Advice, settled, stands_out
from sondage.errors import Exhausted, SondageError
from sondage.inference.belief import Belief, Prediction
from sondage.inference.readings import Readings
from sondage.inference.smc import advance
from sondage.space.domains import Listed, distances, obeys

# The best point is where the model's own errors flatter most, so its interval needs this much more.
SELECTION = 1.2


class Snapshot:
    def __init__(self, spec: Spec, ledger: Ledger, earlier: Belief | None) -> None:
        self.spec, self.ledger, self.earlier = spec, ledger.draft(), earlier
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
            if absent := {
                name for r in records for name in self.spec.variables.keys() - r.settings
            }:
                raise SondageError(f"Earlier runs have no setting for {', '.join(sorted(absent))}.")
            return self.spec.space.points(
                {name: [r.settings[name] for r in records] for name in self.spec.variables}
            )

    @cached_property
    def tried(self) -> np.ndarray:
        return self._points(self.done)

    @cached_property
    def readings(self) -> Readings:
        name = self.spec.goal.result
        y, sd, variance = (
            np.array([record.results.get(key) for record in self.done], dtype=float)
            for key in (name, f"{name}_sd", f"{name}_var")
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
        mean, sd, (low, high) = (
            sign * found.mean,
            found.sd,
            np.sort([sign * found.low, sign * found.high], axis=0),
        )
        sd, low, high = widening * sd, *(mean + widening * (end - mean) for end in (low, high))
        possible = self.spec.result.possible
        if not self.readings.has_signal:
            # Equal readings say nothing of how much the response varies, so claim no precision.
            span = float(np.ptp(possible))
            sd = np.full_like(
                sd, span / 2 if np.isfinite(span) else self.belief.likelihood.scaling.spread
            )
            low, high = mean - 1.96 * sd, mean + 1.96 * sd
        # Moved back inside before it is cut, so that an interval beyond a limit keeps some width.
        ends = np.array([mean, low, high]) + (np.clip(mean, *possible) - mean)
        mean, low, high = np.clip(ends, *possible) + 0.0
        return Prediction(mean, sd, low, high)

    def _estimate(self, point: np.ndarray, widening: float = 1.0) -> dict[str, Any]:
        return {name: float(v[0]) for name, v in vars(self.predict(point[None], widening)).items()}

    @cached_property
    def best(self) -> Best:
        point = self.planner.decision(self.belief)
        observed = self.spec.goal.sign * float(self.readings.y.max()) + 0.0
        return Best(
            **self._estimate(point, SELECTION),
            at=self.spec.space.settings(point),
            observed=observed,
        )

    @cached_property
    def doubts(self) -> dict[int, float]:
        """Each modelled run's outlier probability."""
        chances = self.belief.outlier_probability.tolist() if self.done else []
        return {record.run: chance for record, chance in zip(self.done, chances, strict=True)}

    def asked_events(self, count: int, among: Any) -> list[Event]:
        """Up to `count` suggestions, each chosen with the earlier ones open."""
        spec, planner = self.spec, self.planner
        if among is not None:
            planner = replace(planner, offered=self._offered(among))
        known, points = [r.run for r in self.done + self.by_status["open"]], self.tried
        events: list[Event] = []
        for run in range(self.ledger.next_run, self.ledger.next_run + count):
            try:
                proposal = planner.proposal
            except Exhausted:
                if events:
                    break
                raise
            gaps = distances(spec.space, proposal.point[None], np.vstack([points, planner.pending]))
            twins = [proposal.checks] if proposal.checks is not None else np.flatnonzero(gaps == 0)
            expected = Estimate(**self._estimate(proposal.point)) if planner.belief else None
            why = explain(proposal, planner, spec, [known[twin] for twin in twins])
            events.append(
                {
                    "kind": "asked",
                    "run": run,
                    "settings": spec.space.settings(proposal.point),
                    "why": why,
                    "expected": expected and asdict(expected),
                    "motive": proposal.motive,
                    "gain": proposal.gain,
                    "readings": len(self.done),
                }
            )
            known.append(run)
            planner = planner.after(proposal)
        return events

    def _offered(self, among: Any) -> Listed:
        columns = self.spec.columns(among)
        points = self.spec.space.points(columns) if any(columns.values()) else self.tried[:0]
        points = self.spec.space.tidied(points)
        allowed = self.spec.space.holds(points) & obeys(self.spec.parsed_rules, points)
        if self.spec.candidates is not None:
            allowed &= self.spec.domain.allows(points)
        if not allowed.any():
            raise Exhausted(
                "Nothing is left to try: no setting on offer is within the ranges and rules."
            )
        return Listed(self.spec.space, [], points[allowed])

    @property
    def budget_spent(self) -> Advice | None:
        budget = self.spec.stop.runs
        if budget and len(self.ledger.records) >= budget:
            return Advice(True, f"The budget of {budget} runs is used up.")
        return None

    @cached_property
    def advice(self) -> Advice:
        try:
            proposal = self.planner.proposal
        except Exhausted as error:
            return Advice(not self.by_status["open"], str(error), 0.0)
        if self.budget_spent:
            return replace(self.budget_spent, expected_gain=proposal.gain)
        if not self.readings.has_signal:
            return Advice(False, "There is no signal yet: no two readings differ.")
        if proposal.checks is not None:
            run = self.done[proposal.checks].run
            return Advice(False, f"Run {run} looks too good to be true, and needs a repeat.")
        if proposal.gain is None:
            return Advice(False, "The initial design is not complete.")
        threshold = (
            self.spec.stop.gain_below or DEFAULT_GAIN * self.belief.likelihood.scaling.spread
        )
        gain, limit = self.spec.result.show(proposal.gain), self.spec.result.show(threshold)
        if settled(self.ledger.gains | {len(self.done): proposal.gain}, threshold):
            if not stands_out(self.belief):
                return Advice(False, "There is no signal yet above the noise.", proposal.gain)
            if self.best.sd > VAGUE * threshold:
                reason = f"A run should gain only {gain}, but the best result is still uncertain."
                return Advice(False, reason, proposal.gain)
            reason = f"The expected gain from a run has stayed below {limit}, and is now {gain}."
            return Advice(True, reason, proposal.gain)
        caution = " That is low, but has not been so for long." * (proposal.gain < threshold)
        return Advice(False, f"The next run is expected to gain {gain}.{caution}", proposal.gain)
