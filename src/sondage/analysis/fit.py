"""A surrogate as users meet it: it takes their settings, and checks what they give."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sondage import checks, evenly
from sondage.decide.acquisitions import Probability, Situation
from sondage.inference.executors import spreading
from sondage.inference.optima import Optimum
from sondage.inference.threads import one_thread
from sondage.parts import part
from sondage.surrogate.checkup import Checks
from sondage.surrogate.learnt import Hyperparameter
from sondage.surrogate.mixture import Prediction
from sondage.surrogate.surrogate import Surrogate

REFERENCE_POINTS = 512  # that stand for the whole space
DECISIONS = 64  # the best tried points, among which a recommendation would be chosen
SCORED_AT_ONCE = 256


@dataclass(frozen=True, repr=False)
class Fit:
    """What is believed, given the readings. Each method takes points as `predict` does."""

    surrogate: Surrogate
    encode: Callable[[Any], np.ndarray]

    def __repr__(self) -> str:
        return f"Fit({len(self.surrogate.runs)} readings, {len(self.surrogate.weights)} members)"

    @one_thread()
    def predict(self, x: Any, *, executor: Any = None) -> Prediction:
        """The true response, and the noise of a new reading."""
        with spreading(executor):
            return self.surrogate.predict(self.encode(x))

    @one_thread()
    def probability(self, x: Any, *, below: float = np.inf, above: float = -np.inf) -> np.ndarray:
        """That the true response is below a value, above one, or between the two."""
        band = Probability(below=below, above=above)
        return self.surrogate.probability(self.encode(x), band.above, band.below)

    @one_thread()
    def sample(self, x: Any, count: int = 1, seed: int = 0) -> np.ndarray:
        """Joint draws of the true response: (count, points)."""
        return self.surrogate.sample(self.encode(x), checks.whole(count, "count", 1), _rng(seed))

    @one_thread()
    def gradient(self, x: Any) -> np.ndarray:
        """The mean's slope along each variable: (points, variables). NaN along a choice."""
        codes = self.encode(x)
        pairs = zip(self.surrogate.frame.axes, codes.T, strict=True)
        per_range = [axis.stretch(column) for axis, column in pairs]
        return self.surrogate.gradient(codes) / np.transpose(per_range)

    @one_thread()
    def score(self, acquisition: Any, x: Any, seed: int = 0) -> np.ndarray:
        """What a run at each point is worth. The decisions are the best tried points."""
        model, codes, tried = self.surrogate, self.encode(x), self.surrogate.members.x
        decisions = tried[np.argsort(-model.mean(tried))[:DECISIONS]]
        everywhere = evenly.codes(model.frame.choices, REFERENCE_POINTS)
        now = Situation(model, decisions, lambda: everywhere, _rng(seed))
        chosen = part(acquisition, "acquisition")
        size = SCORED_AT_ONCE if chosen.is_repeatable else len(codes) + 1
        pieces = np.split(codes, range(size, len(codes), size)) if len(codes) else []
        return np.hstack([[], *map(chosen.score(now), pieces)])

    @property
    @one_thread()
    def outlier_probability(self) -> np.ndarray:
        return self.surrogate.outlier_probability

    @property
    @one_thread()
    def optima(self) -> list[Optimum]:
        """The distinct optima of the hyperparameters, best first."""
        return self.surrogate.optima

    @property
    @one_thread()
    def hyperparameters(self) -> dict[str, Hyperparameter]:
        return self.surrogate.hyperparameters

    @property
    @one_thread()
    def log_evidence(self) -> float:
        """log p(y | model), in the units of y."""
        return self.surrogate.log_evidence

    @one_thread()
    def log_likelihood(self, values: Mapping[str, float] | None = None) -> float:
        """log p(y | hyperparameters): at the belief's own optimum, but for the `values` named."""
        return self.surrogate.log_likelihood(values or {})

    @one_thread()
    def check(self) -> Checks:
        """Whether the data and the model are in order."""
        return self.surrogate.check({})


def _rng(seed: int) -> np.random.Generator:
    return np.random.default_rng(checks.whole(seed, "seed", 0))
