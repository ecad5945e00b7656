"""Each run's grade given all the others, with the response integrated out.

With Q = (K + noise)⁻¹ and α = Q y, the other runs predict reading i with error α_i / Q_ii and
variance 1 / Q_ii. Less the run's present noise, that is the variance of the response there.
"""

import numpy as np
from scipy.linalg import blas
from scipy.spatial import KDTree
from scipy.special import log_softmax, softmax

from sondage.gp.noise import SUSPICIOUS
from sondage.gp.process import Members, Posterior
from sondage.inference.likelihood import Likelihood, log_normal
from sondage.inference.local import apart, nearest_others
from sondage.inference.readings import AGREEMENT

COMPANY, NEIGHBOURS = 3, 10
LINE = 3.0  # times the distance to the last neighbour: a step that stays on a scan line
MILD = 1.0  # log odds: changes this small hardly affect each other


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


def log_chances(
    likelihood: Likelihood,
    members: Members,
    grades: np.ndarray,
    left_out: tuple[np.ndarray, np.ndarray],
    added: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Of each grade, from the leave-one-out errors and variances: (members, runs, grades)."""
    ordinary = likelihood.ordinary_noise(members.theta, slice(None))
    response = _response(likelihood, members, grades, left_out[1]) + added
    variances = response[..., None] + likelihood.model.outliers.variances(ordinary)
    return log_softmax(log_normal(left_out[0][..., None], variances) + likelihood.grade_prior, -1)


def _response(
    likelihood: Likelihood, members: Members, grades: np.ndarray, total: np.ndarray
) -> np.ndarray:
    return np.maximum(total - likelihood.noise(members.theta, grades), members.jitter(members.x))


def allowance(
    likelihood: Likelihood,
    members: Members,
    grades: np.ndarray,
    left_out: tuple[np.ndarray, np.ndarray],
    nearest: np.ndarray | None = None,
) -> np.ndarray | float:
    """The variance to add where several neighbours are odd too. That is an edge or rough ground."""
    if not likelihood.model.local_outliers or len(members.x) <= COMPANY:
        return 0.0
    ordinary = likelihood.ordinary_noise(members.theta, slice(None))
    expected = _response(likelihood, members, grades, left_out[1]) + ordinary
    nearest = neighbours(members) if nearest is None else nearest
    oddness = np.sort((left_out[0] ** 2 / expected)[:, nearest])[..., -COMPANY]
    added = expected * np.maximum(oddness - 1, 0)
    if likelihood.is_large:
        # Where scan lines disagree, a run that its own line bears out is no lone mistake.
        added += left_out[0] ** 2 * _continued(likelihood, left_out[0][0], nearest)
    return added


def _continued(likelihood: Likelihood, errors: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """Whether a run close by, just before or after it, read much the same."""
    x, y = likelihood.x, likelihood.y
    reach, runs = LINE * np.linalg.norm(x - x[nearest[:, -1]], axis=1), np.arange(len(y))
    beside = np.array([runs - 1, runs + 1]) % len(y)
    close = np.linalg.norm(x[beside] - x, axis=2) <= reach
    return (close & (np.abs(y[beside] - y) < AGREEMENT * np.abs(errors))).any(axis=0)


def neighbours(members: Members) -> np.ndarray:
    tree = KDTree(apart(members.x, members.process.frame.choices))
    return nearest_others(tree, NEIGHBOURS, np.arange(tree.n))[1]


def medians(logs: np.ndarray) -> np.ndarray:
    """Each run's median grade, from the logs of numbers in proportion to the chances."""
    return (softmax(logs, axis=1).cumsum(axis=1) < 0.5).sum(axis=1)


def outlier_probability(likelihood: Likelihood, members: Members, grades: np.ndarray) -> np.ndarray:
    """(members, runs). Averaging these has far less Monte Carlo error than counting grades."""
    state = likelihood, members, grades, members.leave_one_out()
    chances = np.exp(log_chances(*state, allowance(*state)))
    return chances @ (likelihood.model.outliers.inflation >= SUSPICIOUS)


class _Regrading:
    """One member's α and the diagonal of its Q, as grades change."""

    def __init__(self, likelihood: Likelihood, member: Posterior, grades: np.ndarray) -> None:
        self.likelihood, self.member, self.grades = likelihood, member, grades.copy()
        ordinary = likelihood.ordinary_noise(member.theta, slice(None))[0]
        self.variances = likelihood.model.outliers.variances(ordinary)
        self.alpha, self.diagonal = member.coefficients[0].copy(), 1 / member.leave_one_out()[1][0]
        self.columns, self.shrinks = np.empty((0, len(grades))), np.empty(0)

    @property
    def state(self) -> tuple[Likelihood, Posterior, np.ndarray, tuple[np.ndarray, np.ndarray]]:
        total = 1 / self.diagonal[None]
        return self.likelihood, self.member, self.grades[None], (self.alpha * total, total)

    def change(self, run: int, grade: int) -> None:
        added = self.variances[run, grade] - self.variances[run, self.grades[run]]
        whitener = self.member.whitener[0, run:]
        column = whitener[:, run] @ whitener - self.shrinks * self.columns[:, run] @ self.columns
        shrink = added / max(1 + added * column[run], 1e-9)
        self.alpha -= shrink * self.alpha[run] * column
        self.diagonal = np.maximum(self.diagonal - shrink * column**2, 1e-12)
        self.columns, self.shrinks = (
            np.vstack([self.columns, column]),
            np.append(self.shrinks, shrink),
        )
        self.grades[run] = grade

    def sweep(self, bonus: np.ndarray | float, added: np.ndarray | float) -> None:
        """The worst run goes first, since an outlier makes its neighbours look wrong too."""
        runs, changed = np.arange(len(self.grades)), np.zeros(len(self.grades), bool)
        while True:
            logs = log_chances(*self.state, added)[0] + bonus
            median = medians(logs)
            if not (waiting := np.flatnonzero((median != self.grades) & ~changed)).size:
                return
            gains = (logs[runs, median] - logs[runs, self.grades])[waiting]
            for run in waiting if gains.max() < MILD else waiting[[gains.argmax()]]:
                self.change(run, median[run])
                changed[run] = True


def typical_grades(
    likelihood: Likelihood, member: Posterior, grades: np.ndarray, suspicion: float
) -> np.ndarray:
    """Each run's median grade under one member, with `suspicion` added to an outlier's log odds."""
    regrading = _Regrading(likelihood, member, grades)
    regrading.sweep(suspicion * (likelihood.model.outliers.inflation >= SUSPICIOUS), 0.0)
    if likelihood.model.local_outliers:
        # Only with the outliers set aside does it show which of them have company.
        regrading.sweep(0.0, allowance(*regrading.state))
    return regrading.grades


def log_share_of_grades(likelihood: Likelihood, z: np.ndarray, grades: np.ndarray) -> float:
    """What turns log p(y | grades) into log p(y), if the grades are independent given the data."""
    member, runs = likelihood.posterior(z[None], grades[None]), np.arange(len(grades))
    logs = log_chances(likelihood, member, grades[None], member.leave_one_out())[0]
    return float((likelihood.grade_prior - np.maximum(logs, -1e300))[runs, grades].sum())
