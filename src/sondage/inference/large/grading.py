"""Outliers among many runs, judged by their neighbours."""

import numpy as np

from sondage.gp.approximate import Approximate
from sondage.gp.noise import SUSPICIOUS
from sondage.inference.large.members import assessed
from sondage.inference.likelihood import Likelihood, log_normal
from sondage.inference.outliers import allowance, log_chances, medians, neighbours

SWEEPS = 5


def regraded(
    likelihood: Likelihood, member: Approximate, grades: np.ndarray, suspicion: float = 0.0
) -> tuple[np.ndarray, Approximate]:
    """Each run's median grade. An outlier makes its neighbours look wrong, so worst first."""
    doubting, member = likelihood.model.outliers.inflation >= SUSPICIOUS, assessed(member)
    if len(doubting) == 1:
        return grades, member
    runs, nearest = np.arange(len(grades)), neighbours(member)

    def change(wanted: np.ndarray) -> tuple[np.ndarray, Approximate]:
        after = member.with_noise(likelihood.noise(member.theta, wanted[None])[0])
        moved = np.abs(np.log((after.noise + 1e-12) / (member.noise + 1e-12))) > 1
        stale = np.flatnonzero(moved[nearest].any(axis=1) | doubting[wanted] | waiting)
        return wanted, assessed(after, stale)

    for _ in range(SWEEPS):
        state = likelihood, member, grades[None], member.leave_one_out()
        logs = log_chances(*state)[0] + suspicion * doubting
        gains = logs[runs, wanted := medians(logs)] - logs[runs, grades]
        accused = doubting[wanted] & ~doubting[grades]
        waiting = accused & (gains < (gains * accused)[nearest].max(axis=1))
        if (wanted == grades).all():
            break
        grades, member = change(np.where(waiting, grades, wanted))
    if likelihood.model.local_outliers:
        # Only with the outliers set aside does it show which of them have company.
        state = likelihood, member, grades[None], member.leave_one_out()
        grades, member = change(medians(log_chances(*state, allowance(*state, nearest))[0]))
    return grades, member


def extended(
    likelihood: Likelihood, member: Approximate, grades: np.ndarray, scale: np.ndarray
) -> tuple[np.ndarray, Approximate]:
    """With the new runs, each graded by how the old ones foretell it, given the local `scale`."""
    new = slice(len(grades), None)
    at, y = member.at(likelihood.x[new]), likelihood.y[new]
    variances = likelihood.model.outliers.variances(likelihood.ordinary_noise(member.theta, new)[0])
    variances += (scale * (at.variance + member.jitter(at.x))).T
    logs = log_normal((y - at.mean).T, variances) + likelihood.grade_prior[new]
    grades = likelihood.allowed(np.append(grades, logs.argmax(axis=1))[None])[0]
    noise = likelihood.noise(member.theta, grades[None])[0]
    return grades, member.extended(at, y, noise[new]).with_noise(noise)
