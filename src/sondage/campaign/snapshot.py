"""All that follows from the log at one position. Looking at it changes nothing."""

from functools import cached_property

import numpy as np

from sondage.analysis.fit import Fit
from sondage.campaign.ledger import Ledger, Record
from sondage.campaign.results import Best, Estimate
from sondage.campaign.spec import Spec, noise_names, within
from sondage.decide.planner import Planner
from sondage.errors import SondageError
from sondage.inference.advance import advance
from sondage.inference.belief import Belief
from sondage.inference.readings import Readings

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
    def told(self) -> np.ndarray:
        """The readings, their stated standard deviations and their stated variances."""
        keys = [name := self.spec.goal.result, *noise_names([name])]
        return np.array([[r.results.get(key) for r in self.done] for key in keys], dtype=float)

    @cached_property
    def readings(self) -> Readings:
        spec, (y, sd, variance) = self.spec, self.told
        stated, codes = np.where(np.isnan(sd), variance, sd**2), spec.space.encode(self.tried)
        return Readings.linked(codes, y, stated, spec.full_model, spec.frame.link, sought=True)

    @cached_property
    def belief(self) -> Belief:
        if not self.done:
            raise SondageError("There are no results yet. Tell at least one first.")
        rng = np.random.default_rng([self.spec.seed, self.ledger.position])
        return advance(
            self.earlier, self.spec.checked.full_model, self.spec.frame, self.readings, rng
        )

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

    @cached_property
    def fit(self) -> Fit:
        spec, runs = self.spec, [record.run for record in self.done]
        return Fit(self.belief, spec.codes, runs, spec.result.possible, spec.seed)

    def estimate(self, point: np.ndarray, widening: float = 1.0) -> Estimate:
        found = self.fit.at_codes(self.spec.space.encode(point[None]), widening)
        return Estimate(*(float(v[0]) for v in (found.mean, found.sd, found.low, found.high)))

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
    def best(self) -> Best:
        point = self.planner.decision(self.belief)
        observed = float(self.told[0][self.readings.y.argmax()])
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
