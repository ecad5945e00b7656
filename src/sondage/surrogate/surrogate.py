"""The surrogate: all that a strategy or a report knows of a fitted model.

It takes codes and answers in the user's units. Outliers, links and calibration stay behind it.
What it inherits is the latent mixture, on which acquisitions have their closed forms.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr

from sondage.inference.belief import Belief
from sondage.inference.methods import HAND_OVER as HAND_OVER
from sondage.inference.optima import Optimum, find_optima
from sondage.inference.readings import MANY, Readings
from sondage.lazy import cached_property
from sondage.results import Estimate
from sondage.space.domains import Domain
from sondage.surrogate import learnt
from sondage.surrogate.checkup import Checks, checkup
from sondage.surrogate.mixture import Mixture, Prediction
from sondage.surrogate.sketch import Sketch
from sondage.surrogate.survey import Sites, Survey

SLOW_FROM = 1000  # readings: an exact prediction costs their square
PEAK_READINGS = 3  # two gross errors agree by chance too often for a peak to rest on fewer


@dataclass(frozen=True, kw_only=True)
class Surrogate(Mixture):
    belief: Belief
    runs: Sequence[int]  # what each reading is called
    seed: int = 0

    @classmethod
    def of(cls, belief: Belief, runs: Sequence[int], seed: int = 0) -> Self:
        latent = belief.members, belief.weights, belief.expected_noise, belief.local_scale
        return cls(*latent, belief=belief, runs=runs, seed=seed)

    def predict(self, x: np.ndarray, widening: float = 1.0) -> Prediction:
        found, possible = self.summary(x), self.frame.limits
        sd = widening * found.sd
        reach = widening * (np.array([found.low, found.high]) - found.mean)
        if self.is_blind:
            # Equal readings say nothing of how much the response varies, so claim no precision.
            span = possible[1] - possible[0]
            sd = np.full_like(sd, span / 2 if np.isfinite(span) else self.frame.spread)
            reach = np.outer([-1.96, 1.96], sd)
        # The mean is moved inside first, so that an interval beyond a limit keeps some width.
        mean = np.clip(found.mean, *possible) + 0.0
        low, high = np.clip(mean + reach, *possible)
        return Prediction(mean, sd, low, high, found.noise_sd)

    def estimate(self, x: np.ndarray, widening: float = 1.0) -> Estimate:
        """At one point."""
        found = self.predict(x[None], widening)
        return Estimate(*(float(v[0]) for v in (found.mean, found.sd, found.low, found.high)))

    def probability(self, x: np.ndarray, above: float, below: float) -> np.ndarray:
        """That the true response lies between two values."""
        if not self.is_blind:
            return self.chance_between(x, above, below)
        found = self.predict(x)
        return ndtr((below - found.mean) / found.sd) - ndtr((above - found.mean) / found.sd)

    def sample(self, x: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Joint draws of the true response: (count, points)."""
        draws = self.draws(x, count, rng)
        if self.is_blind:
            draws += self.predict(x).sd * rng.normal(size=(count, 1))
        return np.clip(draws, *self.frame.limits)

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
        return replace(self, members=self.belief.leading, weights=np.ones(1))

    @property
    def _readings(self) -> Readings:
        return self.belief.likelihood.readings

    @property
    def is_blind(self) -> bool:
        has_unstated_noise = bool(np.isnan(self.belief.likelihood.stated).any())
        return has_unstated_noise and not self._readings.has_signal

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

    def possible_peaks(self, most_repeats: int) -> list[int]:
        """The doubted readings that would be the best if true, until repeats settle them."""
        readings = self._readings
        made, agreeing = readings.repeats
        is_young_peak = readings.same_setting(self.belief.likelihood.peaks) & (made < PEAK_READINGS)
        doubted = self.suspicious | is_young_peak
        to_beat = readings.y[~doubted].max(initial=-np.inf)
        unsettled = (2 * agreeing > made) & (made < most_repeats)
        return np.flatnonzero(doubted & (readings.y > to_beat) & unsettled).tolist()

    def possible_features(self, recent: int) -> list[int]:
        """The doubted readings. Among many, the old ones have neighbours to judge them by."""
        first = len(self.runs) - recent if self._readings.are_many else 0
        return [i for i in np.flatnonzero(self.belief.doubted).tolist() if i >= first]

    def stands_out(self) -> bool:
        """Whether it foretells half of the readings' variance, as it would not of noise alone."""
        y, soundness = self.belief.likelihood.y, 1 - self.outlier_probability
        errors = self.weights @ self.members.leave_one_out()[0]
        centre = soundness @ y / soundness.sum()
        return bool(soundness @ errors**2 < 0.5 * soundness @ (y - centre) ** 2)

    @cached_property
    def nearest_optimum(self) -> Optimum:
        return learnt.nearest_optimum(self.belief)

    @cached_property
    def optima(self) -> list[Optimum]:
        belief, likelihood = self.belief, self.belief.likelihood
        if likelihood.is_large:
            return [self.nearest_optimum]
        starts, rng = getattr(likelihood.method, "starts", None), np.random.default_rng(self.seed)
        return belief.optima or find_optima(likelihood, *belief.leader, starts, rng)

    @cached_property
    def hyperparameters(self) -> dict[str, learnt.Hyperparameter]:
        return learnt.described(self.belief, self.nearest_optimum)

    @cached_property
    def log_evidence(self) -> float:
        return learnt.log_evidence(
            self.belief, lambda: self.belief.optima or [self.nearest_optimum]
        )

    def log_likelihood(self, values: Mapping[str, float]) -> float:
        likelihood, (_, grades) = self.belief.likelihood, self.belief.leader
        theta = likelihood.hyperparameters.theta_with(self.nearest_optimum.z[None], values)
        noise = likelihood.noise(theta, grades[None])
        scaled = likelihood.conditioning(len(self.runs)).log_likelihood(theta, noise)[0]
        return float(scaled - len(self.runs) * np.log(self.frame.spread) + likelihood.log_jacobian)

    def check(self, missing: Mapping[int, str]) -> Checks:
        return checkup(self.belief, np.array(self.runs), self.hyperparameters, dict(missing))
