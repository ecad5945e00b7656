"""Each run's grade given all the others, with the response integrated out.

With Q = (K + noise)⁻¹ and α = Q y, the other runs predict reading i with error α_i / Q_ii and
variance 1 / Q_ii. Less the run's present noise, that is the variance of the response there.
"""

import numpy as np
from scipy.linalg import blas
from scipy.special import softmax

from sondage.gp.noise import SUSPICIOUS
from sondage.gp.process import Posterior
from sondage.inference.likelihood import Likelihood, log_normal


def redraw_grades(
    likelihood: Likelihood, members: Posterior, grades: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """One Gibbs sweep. A change of grade updates Q by rank one."""
    count, runs = grades.shape
    grades, everyone = grades.copy(), np.arange(count)
    ordinary = likelihood.ordinary_noise(members.theta, slice(runs))
    variances = likelihood.model.outliers.variances(ordinary)
    present, floor = likelihood.noise(members.theta, grades), members.jitter(members.x)
    # The largest of log probability plus Gumbel noise is a draw; the factor spares a product below.
    luck = -2 * (likelihood.grade_prior[:runs] + rng.gumbel(size=variances.shape))
    precision, alpha = members.precision(), members.coefficients.copy()
    for run in rng.permutation(runs).tolist():
        total = 1 / precision[:, run, run]
        options = np.maximum(total - present[:, run], floor[:, run])[:, None] + variances[:, run]
        error = alpha[:, run] * total
        drawn = (luck[:, run] + np.log(options) + (error * error)[:, None] / options).argmin(axis=1)
        after = options[everyone, drawn]
        shrink = (after - total) * total / after
        for member in np.flatnonzero(drawn != grades[:, run]).tolist():
            column = precision[member, run].copy()
            alpha[member] -= shrink[member] * alpha[member, run] * column
            blas.dger(-shrink[member], column, column, a=precision[member].T, overwrite_a=True)
        grades[:, run] = drawn
    return grades


def outlier_probability(
    likelihood: Likelihood, members: Posterior, grades: np.ndarray
) -> np.ndarray:
    """(members, runs). Averaging these has far less Monte Carlo error than counting grades."""
    outliers = likelihood.model.outliers
    error, total = members.leave_one_out()
    present = likelihood.noise(members.theta, grades)
    response = np.maximum(total - present, members.jitter(members.x))
    variances = outliers.variances(likelihood.ordinary_noise(members.theta, slice(None)))
    density = log_normal(error[..., None], response[..., None] + variances)
    chances = softmax(density + likelihood.grade_prior, axis=-1)
    return np.asarray(chances @ (outliers.inflation >= SUSPICIOUS))
