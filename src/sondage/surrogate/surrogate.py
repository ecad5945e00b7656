"""The surrogate: all that a strategy or a report knows of a fitted model.

It takes codes and answers in the user's units. Outliers, links and calibration stay behind it.
What it inherits is the latent mixture, on which acquisitions have their closed forms.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from sondage.inference.belief import Belief
from sondage.inference.explanations import BENDS
from sondage.inference.methods import HAND_OVER as HAND_OVER
from sondage.inference.optima import Optimum, find_optima
from sondage.inference.readings import MANY, Readings
from sondage.lazy import cached_property
from sondage.results import Estimate
from sondage.space.domains import Domain
from sondage.surrogate import learnt
from sondage.surrogate.checkup import Checks, checkup
from sondage.surrogate.drift import CLEAR, LIKELY, Drift, drift
from sondage.surrogate.mixture import Mixture
from sondage.surrogate.predictive import Predictive
from sondage.surrogate.sketch import Sketch
from sondage.surrogate.survey import Sites, Survey

SLOW_FROM = 1000  # readings: an exact prediction costs their square
LATEST = 0.3  # of the readings, by which the sds are judged
FAR_OUT = 10.0  # standard deviations: no one member counts for more
CHANCE_SDS = 3.0  # by which χ² may exceed its mean and still be chance
PEAK_READINGS = 3  # two gross errors agree by chance too often for a peak to rest on fewer


class Question(NamedTuple):
    words: str  # that follow the result's name
    is_so: np.ndarray  # for each member
    moves_answer: bool = False  # would the result at the best settings be another?


@dataclass(frozen=True, kw_only=True)
class Surrogate(Mixture):
    belief: Belief
    runs: Sequence[int]  # what each reading is called
    seed: int = 0

    is_blind: ClassVar[bool] = False

    @classmethod
    def of(cls, belief: Belief, runs: Sequence[int], seed: int = 0) -> Self:
        likelihood, readings = belief.likelihood, belief.likelihood.readings
        plain = likelihood.process.frame.link.inverse(readings.y[readings.sides == 0])
        return cls(
            members=belief.members,
            weights=belief.weights,
            expected_noise=belief.expected_noise,
            local_scale=belief.local_scale,
            bend_of=likelihood.bend,
            typical_bend=belief.bend_of(belief.typical),
            extremes=(plain.min(initial=np.inf), plain.max(initial=-np.inf)),
            belief=belief,
            runs=runs,
            seed=seed,
        )

    def estimate(self, x: np.ndarray) -> Estimate:
        """At one point."""
        found = self.predict(x[None])
        return Estimate(*(float(v[0]) for v in (found.mean, found.sd, found.low, found.high)))

    @property
    def questions(self) -> list[Question]:
        """On which the members may disagree."""
        return [
            Question("is changing with time", self.belief.have(*self.belief.changes), True),
            Question("is on a curved scale", self.belief.have(*BENDS)),
        ]

    @property
    def has_changed(self) -> bool:
        return self.belief.chance_of(*self.belief.changes) >= LIKELY

    @cached_property
    def prevailing(self) -> Mixture:
        """Without the members that change with time, for as long as those are the minority.

        A drift that nothing bears out would only reorder runs that are nearly level.
        """
        steady = np.flatnonzero(~self.belief.have(*self.belief.changes))
        if self.has_changed or len(steady) == len(self.weights):
            return self
        weights = self.weights[steady] / self.weights[steady].sum()
        members = self.members.select(steady)
        process = replace(members.process, ageing=None)
        return replace(self, members=replace(members, process=process), weights=weights)

    def drift(self, x: np.ndarray) -> Drift | None:
        """Of the mean response at these codes since the first run, if that is clear."""
        found = drift(self.belief, self.frames, x, np.array(self.runs))
        return found if abs(found.change) > CLEAR * found.sd else None

    def survey(self, domain: Domain, earlier: Sites | None = None) -> Sites:
        """The leading member's posterior all over the domain."""
        if self.belief.likelihood.is_large:
            return Sketch.of(self.leading, domain, self.seed)
        return Survey.of(self.leading, self.belief, domain, self.seed, earlier)

    @cached_property
    def leading(self) -> Self:
        """The heaviest member alone."""
        if len(self.weights) == 1:
            return self
        bend = self.belief.bend_of(int(self.weights.argmax()))
        return replace(self, members=self.belief.leading, weights=np.ones(1), typical_bend=bend)

    @property
    def _readings(self) -> Readings:
        return self.belief.likelihood.readings

    @property
    def is_slow(self) -> bool:
        return SLOW_FROM <= len(self.runs) <= MANY

    @property
    def same_setting(self) -> float:
        """Of each range: runs this close count as repeats."""
        return self._readings.tolerance

    @property
    def fitted(self) -> np.ndarray:
        """The latent mean at each reading."""
        return self.belief.fitted

    @property
    def outlier_probability(self) -> np.ndarray:
        return self.belief.outlier_probability

    @property
    def suspicious(self) -> np.ndarray:
        return self.belief.suspicious

    @property
    def values(self) -> np.ndarray:
        """The readings, in the user's units."""
        return self.frame.link.inverse(self._readings.y)

    @cached_property
    def noise_sds(self) -> np.ndarray:
        """Of each reading if it is sound, in the user's units."""
        y, noise, _ = self.belief.likelihood.latent(self.members.theta)
        blur = self.belief.likelihood.hidden.blur
        return self.weights @ self.frames.scatter(y, np.maximum(noise - blur, 0))

    def excess(self, above: float, below: float) -> np.ndarray:
        """How far each reading lies outside a band, in standard deviations of its noise."""
        y, noise, _ = self.belief.likelihood.latent(self.members.theta)
        low, high = self.frames.band(above, below)
        sds = np.sqrt(noise + self.jitter(self.members.x))
        return self.weights @ np.clip(np.maximum(low - y, y - high) / sds, -FAR_OUT, FAR_OUT)

    def possible_peaks(self, most_repeats: int) -> list[int]:
        """The doubted readings that would be the best if true, until repeats settle them."""
        readings = self._readings
        made, agreeing = readings.repeats
        peaks = [each.reading for each in self.belief.likelihood.incidents if each.kind == "peak"]
        is_young_peak = readings.same_setting(peaks) & (made < PEAK_READINGS)
        doubted = self.suspicious | is_young_peak
        to_beat = readings.y[~doubted].max(initial=-np.inf)
        unsettled = (2 * agreeing > made) & (made < most_repeats)
        return np.flatnonzero(doubted & (readings.y > to_beat) & unsettled).tolist()

    def possible_features(self, recent: int) -> list[int]:
        """The doubted readings. Among many, the old ones have neighbours to judge them by."""
        first = len(self.runs) - recent if self._readings.are_many else 0
        return [i for i in np.flatnonzero(self.belief.doubted).tolist() if i >= first]

    @cached_property
    def unforetold(self) -> float:
        """The share of the readings' variance that leave-one-out errors have: 1 for mere noise."""
        y, is_sound = self.fitted + self.belief.residuals, ~self.belief.doubted
        errors = self.weights @ self.members.leave_one_out()[0]
        return float(np.mean(errors[is_sound] ** 2) / (np.var(y[is_sound]) or np.inf))

    def is_mere_noise(self) -> bool:
        """Whether the noise accounts for the sound readings' scatter, by a χ² test."""
        values, noise = self.values[~self.suspicious], self.noise_sds[~self.suspicious]
        if (freedom := len(values) - 1) < 1:
            return False
        allowed = 1 + CHANCE_SDS * np.sqrt(2 / freedom)
        return bool(np.var(values, ddof=1) < allowed * np.mean(noise**2))

    def stands_out(self) -> bool:
        return self.unforetold < 0.5

    def at_sites(self, sites: Sites) -> Predictive:
        """The leading member's distribution there."""
        frame, sd = self.leading.frame, np.sqrt(sites.scale * sites.variance)
        return Predictive(np.ones(1), sites.mean[None], sd[None], frame, frame)

    def overconfidence(self, expected: np.ndarray) -> float:
        """How many times further off than their sds the latest readings were foretold; at least 1.

        `expected` has the mean and the sd that each reading was asked for with, or NaN. Unlike
        leave-one-out errors, these were made where no run had been.
        """
        mean, sd = expected.T
        judged = np.isfinite(sd) & ~self.belief.doubted & (self._readings.sides == 0)
        judged[: int(len(judged) * (1 - LATEST))] = False
        if not judged.any():
            return 1.0
        values = self.values[judged]
        excess = (values - mean[judged]) ** 2 - self.noise_sds[judged] ** 2
        # Errors that are mostly noise say little, so the noise counts on both sides as well.
        noise = np.sum(self.noise_sds[judged] ** 2) / np.sqrt(judged.sum())
        return float(np.sqrt(max((excess.sum() + noise) / (np.sum(sd[judged] ** 2) + noise), 1)))

    @cached_property
    def nearest_optimum(self) -> Optimum:
        return learnt.nearest_optimum(self.belief)

    @cached_property
    def optima(self) -> list[Optimum]:
        belief, (likelihood, z, grades) = self.belief, learnt.as_explained(self.belief)
        if likelihood.is_large:
            return [self.nearest_optimum]
        starts, rng = getattr(likelihood.method, "starts", None), np.random.default_rng(self.seed)
        return belief.optima or find_optima(likelihood, z, grades, starts, rng)

    @cached_property
    def hyperparameters(self) -> dict[str, learnt.Hyperparameter]:
        return learnt.described(self.belief, self.nearest_optimum)

    @cached_property
    def log_evidence(self) -> float:
        return learnt.log_evidence(
            self.belief, lambda: self.belief.optima or [self.nearest_optimum]
        )

    def log_likelihood(self, values: Mapping[str, float]) -> float:
        likelihood, _, grades = learnt.as_explained(self.belief)
        z = self.nearest_optimum.z[None]
        theta = {**likelihood.theta(z), **likelihood.hyperparameters.theta_with(z, values)}
        prior = likelihood.conditioning(len(self.runs))
        linked = likelihood.log_density_at(prior, theta, grades[None])[0]
        return float(linked + likelihood.link_jacobian)

    def check(self, missing: Mapping[int, str]) -> Checks:
        return checkup(self.belief, np.array(self.runs), self.hyperparameters, dict(missing))
