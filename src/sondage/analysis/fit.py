"""A belief that speaks in the user's names and units."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from sondage import checks, evenly
from sondage.decide.acquisitions import Probability, Situation
from sondage.inference.belief import Belief
from sondage.inference.executors import spreading
from sondage.inference.optima import Optimum, find_optima
from sondage.inference.threads import one_thread
from sondage.lazy import cached_property
from sondage.parts import part
from sondage.surrogate.checkup import Checks, checkup
from sondage.surrogate.learnt import Hyperparameter, described, log_evidence, nearest_optimum
from sondage.surrogate.mixture import Prediction

REFERENCE_POINTS = 512
DECISIONS = 64


@dataclass(frozen=True, repr=False)
class Fit:
    """What is believed, given the readings. Each method takes points as `predict` does."""

    belief: Belief
    encode: Callable[[Any], np.ndarray]
    runs: Sequence[int]  # what each reading is called
    seed: int = 0

    def __repr__(self) -> str:
        return f"Fit({len(self.runs)} readings, {len(self.belief.cloud.z)} members)"

    @one_thread()
    def predict(self, x: Any, *, executor: Any = None) -> Prediction:
        """The true response, and the noise of a new reading."""
        with spreading(executor):
            return self.at_codes(self.encode(x))

    @property
    def is_blind(self) -> bool:
        likelihood = self.belief.likelihood
        return not likelihood.readings.has_signal and bool(np.isnan(likelihood.stated).any())

    def at_codes(self, codes: np.ndarray, widening: float = 1.0) -> Prediction:
        found, likelihood = self.belief.mixture.predict(codes), self.belief.likelihood
        sd, reach = widening * found.sd, widening * (np.array([found.low, found.high]) - found.mean)
        possible = likelihood.process.frame.limits
        if self.is_blind:
            # Equal readings say nothing of how much the response varies, so claim no precision.
            span = possible[1] - possible[0]
            sd = np.full_like(sd, span / 2 if np.isfinite(span) else likelihood.scaling.spread)
            reach = np.outer([-1.96, 1.96], sd)
        # The mean is moved inside first, so that an interval beyond a limit keeps some width.
        mean = np.clip(found.mean, *possible) + 0.0
        low, high = np.clip(mean + reach, *possible)
        return Prediction(mean, sd, low, high, found.noise_sd)

    @one_thread()
    def probability(self, x: Any, *, below: float = np.inf, above: float = -np.inf) -> np.ndarray:
        """That the true response is below a value, above one, or between the two."""
        band = Probability(below=below, above=above)
        if self.is_blind:
            found = self.predict(x)
            return ndtr((band.below - found.mean) / found.sd) - ndtr(
                (band.above - found.mean) / found.sd
            )
        return self.belief.mixture.chance_between(self.encode(x), band.above, band.below)

    @one_thread()
    def sample(self, x: Any, count: int = 1, seed: int = 0) -> np.ndarray:
        """Joint draws of the true response: (count, points)."""
        rng = np.random.default_rng(checks.whole(seed, "seed", 0))
        draws = self.belief.mixture.draws(self.encode(x), checks.whole(count, "count", 1), rng)
        if self.is_blind:
            draws += self.predict(x).sd * rng.normal(size=(len(draws), 1))
        return np.clip(draws, *self.belief.mixture.frame.limits)

    @one_thread()
    def gradient(self, x: Any) -> np.ndarray:
        """The mean's slope along each variable: (points, variables). NaN along a choice."""
        codes, mixture = self.encode(x), self.belief.mixture
        pairs = zip(mixture.frame.axes, codes.T, strict=True)
        per_range = [axis.stretch(column) for axis, column in pairs]
        return mixture.gradient(codes) / np.transpose(per_range)

    @one_thread()
    def score(self, acquisition: Any, x: Any, seed: int = 0) -> np.ndarray:
        """What a run at each point is worth. The decisions are the best tried points."""
        mixture, codes, tried = self.belief.mixture, self.encode(x), self.belief.members.x
        now = Situation(
            mixture,
            tried[np.argsort(-mixture.mean(tried))[:DECISIONS]],
            lambda: evenly.codes(mixture.frame.choices, REFERENCE_POINTS),
            np.random.default_rng(checks.whole(seed, "seed", 0)),
        )
        chosen = part(acquisition, "acquisition")
        size = 256 if chosen.is_repeatable else len(codes) + 1
        pieces = np.split(codes, range(size, len(codes), size)) if len(codes) else []
        return np.hstack([[], *map(chosen.score(now), pieces)])

    @property
    @one_thread()
    def outlier_probability(self) -> np.ndarray:
        return self.belief.outlier_probability

    @cached_property
    @one_thread()
    def optima(self) -> list[Optimum]:
        """The distinct optima of the hyperparameters, best first."""
        belief, rng = self.belief, np.random.default_rng(self.seed)
        starts = getattr(belief.likelihood.method, "starts", None)
        if belief.likelihood.is_large:
            return [self._nearest]
        return belief.optima or find_optima(belief.likelihood, *belief.leader, starts, rng)

    @cached_property
    def _nearest(self) -> Optimum:
        return nearest_optimum(self.belief)

    @cached_property
    @one_thread()
    def hyperparameters(self) -> dict[str, Hyperparameter]:
        return described(self.belief, self._nearest)

    @cached_property
    @one_thread()
    def log_evidence(self) -> float:
        """log p(y | model), in the units of y."""
        return log_evidence(self.belief, lambda: self.belief.optima or [self._nearest])

    @one_thread()
    def log_likelihood(self, values: Mapping[str, float] | None = None) -> float:
        """log p(y | hyperparameters): at the belief's own optimum, but for the `values` named."""
        likelihood, grades = self.belief.likelihood, self.belief.leader[1][None]
        theta = likelihood.hyperparameters.theta_with(self._nearest.z[None], values or {})
        prior, noise = likelihood.conditioning(len(self.runs)), likelihood.noise(theta, grades)
        scale = len(self.runs) * np.log(likelihood.scaling.spread)
        return float(prior.log_likelihood(theta, noise)[0] - scale + likelihood.log_jacobian)

    @one_thread()
    def check(self, missing: Mapping[int, str] | None = None) -> Checks:
        """Whether the data and the model are in order. `missing` says what some runs lack."""
        return checkup(self.belief, np.array(self.runs), self.hyperparameters, dict(missing or {}))
