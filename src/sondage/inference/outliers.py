"""Each run's grade is inferred given all the others, with the response integrated out.

With Q = (K + noise)⁻¹ and α = Q y, the other runs predict reading i with error α_i / Q_ii and
variance 1 / Q_ii. Less the run's present noise, that is the variance of the response there.
"""

import numpy as np
import scipy
from scipy.linalg import blas
from scipy.special import log_softmax, softmax

from sondage.gp.hyperparameters import Theta
from sondage.gp.process import Members, Posterior
from sondage.inference.likelihood import Likelihood, log_normal
from sondage.inference.local import apart, nearest_others
from sondage.inference.readings import AGREEMENT

SHARED_BY, NEIGHBOURS = 3, 10  # a surprise that 3 of a run's 10 neighbours share is no outlier
LINE = 3.0  # times the distance to the last neighbour: a step that stays on a scan line
MILD = 1.0  # log odds: changes this small hardly affect each other


def redraw_grades(
    likelihood: Likelihood, members: Posterior, grades: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """One Gibbs sweep. A change of grade updates Q by rank one."""
    count, runs = grades.shape
    grades = grades.copy()
    everyone = np.arange(count)
    ordinary = likelihood.ordinary_noise(members.theta, slice(runs))
    variances = likelihood.model.outliers.variances(ordinary)
    present = likelihood.graded(ordinary, grades)
    floor = members.jitter(members.x)
    # The Gumbel-max trick, on the scale of −2 log probability, which spares a product below.
    perturbed = -2 * (likelihood.grade_prior[:runs] + rng.gumbel(size=variances.shape))
    precision, alpha = members.precision(), members.coefficients.copy()
    for run in rng.permutation(runs).tolist():
        total = 1 / precision[:, run, run]
        options = np.maximum(total - present[:, run], floor[:, run])[:, None] + variances[:, run]
        error = alpha[:, run] * total
        deviance = perturbed[:, run] + np.log(options) + (error * error)[:, None] / options
        drawn = deviance.argmin(axis=1)
        after = options[everyone, drawn]
        shrink = (after - total) * total / after
        for member in np.flatnonzero(drawn != grades[:, run]).tolist():
            column = precision[member, run].copy()
            alpha[member] -= shrink[member] * alpha[member, run] * column
            blas.dger(-shrink[member], column, column, a=precision[member].T, overwrite_a=True)
        grades[:, run] = drawn
    return grades


class LeftOut:
    """This is each reading as the others predict it: (members, runs).

    `moments` are the leave-one-out errors and variances, if they are not the members' own.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        members: Members,
        grades: np.ndarray,
        moments: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        self.likelihood, self.members = likelihood, members
        self.errors, total = moments or members.leave_one_out()
        self.ordinary = likelihood.ordinary_noise(members.theta)
        present = likelihood.graded(self.ordinary, grades)
        self.response = np.maximum(total - present, members.jitter(members.x))

    def log_chances(self, added: np.ndarray | float = 0.0) -> np.ndarray:
        """Of each grade, with variance `added` to the response's: (members, runs, grades)."""
        noise = self.likelihood.model.outliers.variances(self.ordinary)
        density = log_normal(self.errors[..., None], (self.response + added)[..., None] + noise)
        return log_softmax(density + self.likelihood.grade_prior, -1)

    def allowance(self, nearest: np.ndarray | None = None) -> np.ndarray | float:
        """The variance to add where neighbours share a surprise: an edge, or rough ground."""
        if not self.likelihood.model.local_outliers or len(self.members.x) <= SHARED_BY:
            return 0.0
        nearest = neighbours(self.members) if nearest is None else nearest
        expected = self.response + self.ordinary
        squared_standardised = self.errors**2 / expected
        shared = np.sort(squared_standardised[:, nearest])[..., -SHARED_BY]
        added = expected * np.maximum(shared - 1, 0)
        if self.likelihood.is_large:
            # Where scan lines disagree, a run that its own line bears out is no lone mistake.
            added += self.errors**2 * _continued(
                self.likelihood, self.members.theta, self.errors[0], nearest
            )
        return added


def _continued(
    likelihood: Likelihood, theta: Theta, errors: np.ndarray, nearest: np.ndarray
) -> np.ndarray:
    """Whether a run close by, just before or after it, read much the same."""
    x, y = likelihood.x, likelihood.latent(theta).y[0]
    reach = LINE * np.linalg.norm(x - x[nearest[:, -1]], axis=1)
    runs = np.arange(len(y))
    beside = np.array([runs - 1, runs + 1]) % len(y)
    close = np.linalg.norm(x[beside] - x, axis=2) <= reach
    return (close & (np.abs(y[beside] - y) < AGREEMENT * np.abs(errors))).any(axis=0)


def neighbours(members: Members) -> np.ndarray:
    tree = scipy.spatial.KDTree(apart(members.x, members.process.frame.choices))
    _, nearest = nearest_others(tree, NEIGHBOURS, np.arange(tree.n))
    return nearest


def medians(logs: np.ndarray) -> np.ndarray:
    """Each run's median grade, from the logs of numbers in proportion to the chances."""
    return (softmax(logs, axis=1).cumsum(axis=1) < 0.5).sum(axis=1)


def outlier_probability(likelihood: Likelihood, members: Members, grades: np.ndarray) -> np.ndarray:
    """(members, runs). Averaging these has far less Monte Carlo error than counting grades."""
    left_out = LeftOut(likelihood, members, grades)
    return np.exp(left_out.log_chances(left_out.allowance())) @ likelihood.model.outliers.is_outlier


class _Regrading:
    """This keeps one member's α and the diagonal of its Q, as grades change."""

    def __init__(self, likelihood: Likelihood, member: Posterior, grades: np.ndarray) -> None:
        self.likelihood, self.member, self.grades = likelihood, member, grades.copy()
        ordinary = likelihood.ordinary_noise(member.theta)[0]
        self.variances = likelihood.model.outliers.variances(ordinary)
        _, totals = member.leave_one_out()
        self.diagonal = 1 / totals[0]
        self.alpha = member.coefficients[0].copy()
        # The rank-one changes to Q so far.
        self.columns, self.shrinks = np.empty((0, len(grades))), np.empty(0)

    def left_out(self) -> LeftOut:
        total = 1 / self.diagonal[None]
        return LeftOut(self.likelihood, self.member, self.grades[None], (self.alpha * total, total))

    def change(self, run: int, grade: int) -> None:
        added = self.variances[run, grade] - self.variances[run, self.grades[run]]
        whitener = self.member.whitener[0, run:]
        column = whitener[:, run] @ whitener - self.shrinks * self.columns[:, run] @ self.columns
        shrink = added / max(1 + added * column[run], 1e-9)
        self.alpha -= shrink * self.alpha[run] * column
        self.diagonal = np.maximum(self.diagonal - shrink * column**2, 1e-12)
        self.columns = np.vstack([self.columns, column])
        self.shrinks = np.append(self.shrinks, shrink)
        self.grades[run] = grade

    def sweep(self, bonus: np.ndarray | float, added: np.ndarray | float) -> None:
        """The worst run goes first, since an outlier makes its neighbours look wrong too."""
        runs = np.arange(len(self.grades))
        changed = np.zeros(len(runs), bool)
        while True:
            logs = self.left_out().log_chances(added)[0] + bonus
            median = medians(logs)
            waiting = np.flatnonzero((median != self.grades) & ~changed)
            if not len(waiting):
                return
            gains = (logs[runs, median] - logs[runs, self.grades])[waiting]
            if gains.max() >= MILD:
                waiting = waiting[[gains.argmax()]]
            for run in waiting.tolist():
                self.change(run, median[run])
                changed[run] = True


def typical_grades(
    likelihood: Likelihood, member: Posterior, grades: np.ndarray, suspicion: float
) -> np.ndarray:
    """Each run's median grade under one member, with `suspicion` added to an outlier's log odds."""
    regrading = _Regrading(likelihood, member, grades)
    regrading.sweep(suspicion * likelihood.model.outliers.is_outlier, 0.0)
    if likelihood.model.local_outliers:
        # Only with the outliers set aside does it show which surprises their neighbours share.
        regrading.sweep(0.0, regrading.left_out().allowance())
    return regrading.grades


def log_share_of_grades(likelihood: Likelihood, members: Members, grades: np.ndarray) -> np.ndarray:
    """What turns log p(y | grades) into log p(y), if the grades are independent given the data."""
    logs = np.maximum(LeftOut(likelihood, members, grades).log_chances(), -1e300)
    return np.take_along_axis(likelihood.grade_prior - logs, grades[..., None], 2).sum(axis=(1, 2))
