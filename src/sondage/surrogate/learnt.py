"""This describes what was learnt of the hyperparameters, whichever method learnt it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sondage import checks
from sondage.inference.belief import Belief
from sondage.inference.large.learning import objective_on
from sondage.inference.likelihood import Likelihood, log_sum
from sondage.inference.mcmc import convergence
from sondage.inference.mode import search_groups
from sondage.inference.objective import Objective
from sondage.inference.optima import Optimum, summit
from sondage.inference.outliers import log_share_of_grades
from sondage.inference.particles import effective_share

ENOUGH = 24  # effective members, for their own spread to make an interval
DRAWS = 2000  # from a normal, to find its quantiles within the constraints
QUANTILES = [0.5, 0.025, 0.975]


@dataclass(frozen=True)
class Hyperparameter:
    """A median and a 95 % interval, in `unit`. Only MCMC gives R-hat and an effective size."""

    value: float
    low: float
    high: float
    unit: str
    pinned: bool  # by the data, as opposed to its prior
    r_hat: float | None = None
    effective_size: float | None = None

    def shown(self) -> list[str]:
        """The value and the interval's ends, with the digits that its width calls for."""
        precision = (self.high - self.low) / 4
        return [checks.shown(v, precision) for v in (self.value, self.low, self.high)]


def as_explained(belief: Belief) -> tuple[Likelihood, np.ndarray, np.ndarray]:
    """The likelihood given a typical member's explanations, and that member's z and grades."""
    z, grades = belief.cloud.z[belief.typical], belief.cloud.grades[belief.typical]
    held = belief.likelihood.holding(z)
    return held, z[: held.unknowns.size], grades


def nearest_optimum(belief: Belief) -> Optimum:
    if belief.optima:
        return belief.optima[0]
    likelihood, z, grades = as_explained(belief)
    if likelihood.is_large:
        return summit(objective_on(likelihood, grades[: belief.trained_on]), z)
    return summit(Objective(likelihood, grades, search_groups(likelihood)), z)


def described(belief: Belief, nearest: Optimum) -> dict[str, Hyperparameter]:
    known, cloud, weights = belief.likelihood.hyperparameters, belief.cloud, belief.weights
    centre = known.coupled(nearest.z)
    axes = known.coupled((nearest.directions * nearest.spreads).T)
    variance = (axes**2).sum(axis=0)
    if effective_share(cloud.log_weights) * len(weights) >= ENOUGH:
        z = known.coupled(cloud.z[:, : known.size])
        centre = weights @ z
        variance = weights @ (z - centre) ** 2
    marks = centre + np.outer([0, -1.96, 1.96], np.sqrt(variance))
    mixing = [(None, None)] * known.size
    if belief.likelihood.model.constraints:
        white = np.random.default_rng(0).normal(size=(DRAWS, known.size))
        drawn = centre + np.sqrt(variance) * white
        inside = np.vstack([nearest.z, drawn[belief.likelihood.constraints.allow(drawn)]])
        marks = np.quantile(inside, QUANTILES, axis=0)
    if belief.chains is not None:
        chains = known.coupled(belief.chains)
        marks = np.quantile(chains, QUANTILES, axis=(0, 1))
        mixing = np.transpose(convergence(chains)).tolist()
    values = known.quantiles(marks)[:, known.free].T.tolist()
    found = {}
    for i, (median, low, high), (r_hat, size) in zip(known.free, values, mixing, strict=True):
        name, unit = known.names[i], known.units[i]
        pinned = name not in nearest.unpinned
        found[name] = Hyperparameter(median, low, high, unit, pinned, r_hat, size)
    return found


def log_evidence(belief: Belief, optima: Callable[[], list[Optimum]]) -> float:
    """The sampler's own estimate where it has one, and Laplace's otherwise."""
    likelihood, _, grades = as_explained(belief)
    if not np.isnan(belief.cloud.log_evidence):
        return belief.cloud.log_evidence + likelihood.link_jacobian
    found = optima()
    z = np.array([optimum.z for optimum in found])
    prior = likelihood.conditioning(len(grades))
    heights = likelihood.log_density(prior, z, np.tile(grades, (len(z), 1)))
    widths = [np.log(optimum.spreads).sum() for optimum in found]
    total = log_sum(heights - (z**2).sum(axis=1) / 2 + widths)
    share = log_share_of_grades(likelihood, likelihood.posterior(z[:1], grades[None]), grades[None])
    return float(total + share[0] + likelihood.link_jacobian)
