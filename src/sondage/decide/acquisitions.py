"""Acquisitions: what a run at each candidate is worth, on the scaled problem."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sondage import checks
from sondage.decide.gain import gain_in_utility, improvement
from sondage.inference.belief import Mixture

Score = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class EGU:
    """Expected Gain in Utility: how much better the final choice should be after one more run.

    That choice is made among the "tried" settings or anywhere in the "space".
    """

    decisions: str = "space"

    def __post_init__(self) -> None:
        checks.among(self.decisions, ("space", "tried"), "The decision set")

    def score(self, mixture: Mixture, decisions: np.ndarray) -> Score:
        """`decisions` starts with the present best. Each candidate joins it for its own score."""
        members = mixture.members
        options = members.at(decisions)

        def gain(x: np.ndarray) -> np.ndarray:
            at = members.at(x)
            means = np.empty((len(x), len(mixture.weights), len(decisions) + 1))
            covariances = np.empty_like(means)
            means[..., :-1], means[..., -1] = options.mean, at.mean.T
            covariances[..., :-1] = members.covariance(at, options).transpose(1, 0, 2)
            covariances[..., -1] = at.variance.T
            sd = np.sqrt(at.variance + members.jitter(x) + mixture.noise[:, None])
            return gain_in_utility(mixture.weights, at.mean.T, sd.T, means, covariances)

        return gain


@dataclass(frozen=True)
class ExpectedImprovement:
    """How far the true response at a candidate should exceed the best tried setting's mean."""

    decisions = "tried"

    def score(self, mixture: Mixture, decisions: np.ndarray) -> Score:
        incumbent = mixture.members.mean(decisions[:1])

        def gain(x: np.ndarray) -> np.ndarray:
            means, sds = mixture.moments(x)
            return np.asarray(mixture.weights @ improvement(means - incumbent, sds))

        return gain


Acquisition = EGU | ExpectedImprovement
ACQUISITIONS: dict[str, Any] = {"egu": EGU(), "expected-improvement": ExpectedImprovement()}
