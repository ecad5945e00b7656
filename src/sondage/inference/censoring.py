"""A censored reading is known only by its side of a bound. Expectation propagation weighs it."""

import numpy as np

from sondage.gp.truncation import stand_in
from sondage.inference.belief import Belief
from sondage.inference.large.members import assessed, vecchia
from sondage.inference.likelihood import Hidden, Likelihood
from sondage.inference.outliers import LeftOut
from sondage.inference.particles import systematic
from sondage.inference.readings import Readings

FIRST_DEPTH, FIRST_BLUR = 0.2, 0.1  # on the scaled problem, before the model has a view
SWEEPS, DAMPING = 6, 0.6  # parallel updates, and the share of each that is taken
MEMBERS = 8  # that stand for all
MOST_BLUR = 100.0


def first_guess(readings: Readings, earlier: Hidden | None) -> Hidden:
    guess = np.array([FIRST_DEPTH * readings.sides, FIRST_BLUR * np.abs(readings.sides)])
    if earlier:
        guess[:, : len(earlier.depth)] = earlier
    return Hidden(*guess)


def propagated(belief: Belief) -> Hidden:
    """Each censored reading's stand-in, given what all the others say of it."""
    likelihood, sides = belief.likelihood, belief.likelihood.readings.sides
    chosen = np.unique(systematic(belief.weights, MEMBERS, 0.5))
    z, grades = belief.cloud.z[chosen], belief.cloud.grades[chosen]
    for _ in range(SWEEPS):
        depth, blur = likelihood.hidden
        errors, variances = _as_others_predict(likelihood, z, grades)
        wanted_depth, wanted_blur = stand_in(sides * (depth - errors), variances - blur)
        # Damped in the natural parameters, where a stand-in that says nothing is 0.
        old, new = (1 - DAMPING) / (blur + 1e-300), DAMPING / np.minimum(wanted_blur, MOST_BLUR)
        depth = sides * (old * sides * depth + new * wanted_depth) / (old + new)
        likelihood = likelihood.but(hidden=Hidden(depth, np.abs(sides) / (old + new)))
    return likelihood.hidden


def _as_others_predict(
    likelihood: Likelihood, z: np.ndarray, grades: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The error and variance of each reading, over the members."""
    if likelihood.is_large:
        left_out = LeftOut(likelihood, assessed(vecchia(likelihood, z[0], grades[0])), grades)
    else:
        left_out = LeftOut(likelihood, likelihood.posterior(z, grades), grades)
    variances = (left_out.response + left_out.ordinary).mean(axis=0)
    return left_out.errors.mean(axis=0), variances + left_out.errors.var(axis=0)
