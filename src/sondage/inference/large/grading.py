"""Outliers among many runs are judged by their neighbours."""

import numpy as np

from sondage.gp.approximate import Approximate
from sondage.inference.large.members import assessed
from sondage.inference.likelihood import Likelihood, log_normal
from sondage.inference.outliers import LeftOut, medians, neighbours

SWEEPS = 5  # at most
STALE = 1  # a change this large in a run's log noise puts its neighbours' errors out of date


def regraded(
    likelihood: Likelihood, member: Approximate, grades: np.ndarray, suspicion: float = 0.0
) -> tuple[np.ndarray, Approximate]:
    """Each run's median grade. An outlier makes its neighbours look wrong, so worst first."""
    member = assessed(member)
    is_outlier = likelihood.model.outliers.is_outlier
    if len(is_outlier) == 1:
        return grades, member
    runs = np.arange(len(grades))
    nearest = neighbours(member)

    def changed(member: Approximate, grades: np.ndarray, waiting: np.ndarray) -> Approximate:
        after = member.with_noise(likelihood.noise(member.theta, grades[None])[0])
        moved = np.abs(np.log((after.noise + 1e-12) / (member.noise + 1e-12))) > STALE
        stale = moved[nearest].any(axis=1) | is_outlier[grades] | waiting
        return assessed(after, np.flatnonzero(stale))

    for _ in range(SWEEPS):
        logs = LeftOut(likelihood, member, grades[None]).log_chances()[0] + suspicion * is_outlier
        wanted = medians(logs)
        gains = logs[runs, wanted] - logs[runs, grades]
        accused = is_outlier[wanted] & ~is_outlier[grades]
        waiting = accused & (gains < (gains * accused)[nearest].max(axis=1))
        if (wanted == grades).all():
            break
        grades = np.where(waiting, grades, wanted)
        member = changed(member, grades, waiting)
    if likelihood.model.local_outliers:
        # Only with the outliers set aside does it show which surprises their neighbours share.
        left_out = LeftOut(likelihood, member, grades[None])
        grades = medians(left_out.log_chances(left_out.allowance(nearest))[0])
        member = changed(member, grades, waiting)
    return grades, member


def extended(
    likelihood: Likelihood, member: Approximate, grades: np.ndarray, scale: np.ndarray
) -> tuple[np.ndarray, Approximate]:
    """With the new runs, each graded by how the old ones foretell it, given the local `scale`."""
    new = slice(len(grades), None)
    at = member.at(likelihood.x[new])
    y, ordinary, _ = (rows[0] for rows in likelihood.latent(member.theta, new))
    variances = likelihood.model.outliers.variances(ordinary)
    variances += (scale * (at.variance + member.jitter(at.x))).T
    logs = log_normal((y - at.mean).T, variances) + likelihood.grade_prior[new]
    grades = likelihood.allowed(np.append(grades, logs.argmax(axis=1)))
    noise = likelihood.noise(member.theta, grades[None])[0]
    return grades, member.extended(at, y, noise[new]).with_noise(noise)
