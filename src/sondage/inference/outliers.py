"""Each run's grade given all the others, with the response integrated out.

With Q = (K + noise)⁻¹ and α = Q y, the other runs predict reading i with error α_i / Q_ii and
variance 1 / Q_ii. Less the run's present noise, that is the variance of the response there.
"""

import numpy as np
from scipy.linalg import blas
from scipy.special import log_softmax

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


def _log_chances(
    likelihood: Likelihood,
    members: Posterior,
    grades: np.ndarray,
    left_out: tuple[np.ndarray, np.ndarray],
) -> np.ndarray:
    """Of each grade, from the leave-one-out errors and variances: (members, runs, grades)."""
    error, total = left_out
    present = likelihood.noise(members.theta, grades)
    response = np.maximum(total - present, members.jitter(members.x))
    ordinary = likelihood.ordinary_noise(members.theta, slice(None))
    variances = response[..., None] + likelihood.model.outliers.variances(ordinary)
    return log_softmax(log_normal(error[..., None], variances) + likelihood.grade_prior, axis=-1)


def outlier_probability(
    likelihood: Likelihood, members: Posterior, grades: np.ndarray
) -> np.ndarray:
    """(members, runs). Averaging these has far less Monte Carlo error than counting grades."""
    chances = np.exp(_log_chances(likelihood, members, grades, members.leave_one_out()))
    return chances @ (likelihood.model.outliers.inflation >= SUSPICIOUS)


def typical_grades(
    likelihood: Likelihood, member: Posterior, grades: np.ndarray, suspicion: float
) -> np.ndarray:
    """Each run's median grade under one member, with `suspicion` added to an outlier's log odds.

    The worst run goes first and Q is updated, since an outlier makes its neighbours look wrong too.
    """
    outliers, grades = likelihood.model.outliers, grades.copy()
    bonus = suspicion * (outliers.inflation >= SUSPICIOUS)
    variances = outliers.variances(likelihood.ordinary_noise(member.theta, slice(None))[0])
    alpha, diagonal = member.coefficients[0].copy(), 1 / member.leave_one_out()[1][0]
    runs, changed = np.arange(len(grades)), np.zeros(len(grades), bool)
    columns, shrinks = np.empty((0, len(grades))), np.empty(0)
    while True:
        left_out = alpha[None] / diagonal, 1 / diagonal[None]
        logs = log_softmax(
            _log_chances(likelihood, member, grades[None], left_out)[0] + bonus, axis=1
        )
        median = (np.exp(logs).cumsum(axis=1) < 0.5).sum(axis=1)
        if not (waiting := np.flatnonzero((median != grades) & ~changed)).size:
            return grades
        run = waiting[(logs[runs, median] - logs[runs, grades])[waiting].argmax()]
        added = variances[run, median[run]] - variances[run, grades[run]]
        column = (
            member.whitener[0, :, run] @ member.whitener[0] - shrinks * columns[:, run] @ columns
        )
        shrink = added / max(1 + added * column[run], 1e-9)
        alpha -= shrink * alpha[run] * column
        diagonal = np.maximum(diagonal - shrink * column**2, 1e-12)
        columns, shrinks = np.vstack([columns, column]), np.append(shrinks, shrink)
        grades[run], changed[run] = median[run], True


def log_share_of_grades(likelihood: Likelihood, z: np.ndarray, grades: np.ndarray) -> float:
    """What turns log p(y | grades) into log p(y), if the grades are independent given the data."""
    member, runs = likelihood.posterior(z[None], grades[None]), np.arange(len(grades))
    logs = _log_chances(likelihood, member, grades[None], member.leave_one_out())[0]
    return float((likelihood.grade_prior - np.maximum(logs, -1e300))[runs, grades].sum())
