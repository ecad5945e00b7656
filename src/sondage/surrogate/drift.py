"""How much the response has changed since the first run, if the readings say that it has."""

from dataclasses import dataclass

import numpy as np

from sondage.gp.frame import Frame
from sondage.inference.belief import Belief
from sondage.surrogate.predictive import pooled

LIKELY = 0.5  # the chance from which a change is reported
CLEAR = 0.8  # of its sd, which the change must also exceed: a misfit can pass for another shape
DRAWS = 200  # for each member


@dataclass(frozen=True)
class Drift:
    """The `change` in the true response since the first run, with its sd and 95 % interval.

    `probability` is that it has changed at all. `step` is the run from which it did so at once.
    """

    change: float
    sd: float
    low: float
    high: float
    probability: float
    step: int | None


def drift(belief: Belief, frames: Frame, x: np.ndarray, runs: np.ndarray) -> Drift:
    """Of the mean response at some codes."""
    likelihood = belief.likelihood
    changes = _changes(belief, frames, x).ravel()
    weights = np.tile(belief.weights, DRAWS) / DRAWS
    change, sd = map(float, pooled(weights, changes, np.zeros(1)))
    low, high = np.quantile(changes, [0.025, 0.975], weights=weights, method="inverted_cdf")
    steps = [each for each in likelihood.incidents if each.kind == "step"]
    step = None
    if belief.chance_of(*(each.name for each in steps)) >= LIKELY:
        step = int(runs[max(steps, key=lambda each: belief.chance_of(each.name)).reading])
    return Drift(change, sd, float(low), float(high), belief.chance_of(*belief.changes), step)


def _changes(belief: Belief, frames: Frame, x: np.ndarray) -> np.ndarray:
    """Draws in the user's units: (draws, members)."""
    members = belief.exact
    times = np.repeat([0.0, members.present[0]], len(x))
    at = members.at(np.vstack([x, x]), times)
    sizes, directions = np.linalg.eigh(members.covariance(at, at))
    white = np.random.default_rng(0).normal(size=(DRAWS, *sizes.shape))
    drawn = at.mean + np.einsum("pij,dpj->dpi", directions, white * np.sqrt(sizes.clip(0)))
    first, latest = np.split(np.clip(frames.unscaled(drawn), *frames.limits), 2, axis=2)
    return (latest - first).mean(axis=2)
