"""Carry a belief forward as readings arrive: reweight, and now and then resample and move."""

from dataclasses import replace
from functools import partial

import numpy as np

from sondage.gp.process import Posterior
from sondage.inference.belief import Belief
from sondage.inference.likelihood import Likelihood, log_sum
from sondage.inference.model import Model
from sondage.inference.outliers import redraw_grades
from sondage.inference.particles import Cloud, effective_share, resample_and_move, reweight, temper
from sondage.inference.readings import Readings

MOVE_BELOW = 0.5  # effective share of the particles
TEMPER_BELOW = 0.1
MOVE_AFTER = 1.25  # growth of the data: even weights can hide grades that are out of date
RESCALE_AT, RESTART_AT = 1.6, 6.0  # drift of the readings' spread


def advance(
    earlier: Belief | None,
    model: Model,
    choices: np.ndarray,
    readings: Readings,
    rng: np.random.Generator,
) -> Belief:
    """The belief given all the readings, carried on from an earlier one if that still holds."""
    wanted = readings.scaling(robust=len(model.outliers.log_prior) > 1)
    likelihood, start = Likelihood(model, choices, readings, wanted), None
    if earlier and (scaling := earlier.likelihood.scaling).suits(wanted, RESTART_AT):
        if scaling.suits(wanted, RESCALE_AT):
            likelihood = Likelihood(model, choices, readings, scaling)
        start = _carried(earlier, likelihood, rng)
    cloud, members = start or _fresh(likelihood, rng)
    while len(members.x) < len(readings):
        cloud, members = _absorb(cloud, members, likelihood, rng)
    return Belief(likelihood, cloud, members)


def _fresh(likelihood: Likelihood, rng: np.random.Generator) -> tuple[Cloud, Posterior]:
    cloud = Cloud.from_prior(likelihood.model.inference.count(0), likelihood.size, rng)
    return cloud, likelihood.posterior(cloud.z, cloud.grades)


def _carried(
    earlier: Belief, new: Likelihood, rng: np.random.Generator
) -> tuple[Cloud, Posterior] | None:
    """The earlier particles under the new scaling and priors, or None if they cannot serve."""
    old, cloud, runs = earlier.likelihood, earlier.cloud, len(earlier.members.x)
    if not new.readings.continues(old.readings):
        return None
    # A repeat can confirm an earlier run, and so bar the grades that doubted it.
    before, after = (each.grade_prior[range(runs), cloud.grades].sum(axis=1) for each in (old, new))
    shift = after - np.where(np.isfinite(before), before, 0)
    if log_sum(cloud.log_weights + shift) < np.log(MOVE_BELOW):
        return None
    cloud = reweight(cloud, shift)
    if new.scaling == old.scaling and np.array_equal(new.stated[:runs], old.stated, equal_nan=True):
        return cloud, earlier.members
    covariance = new.covariance(runs)

    def bridge(z: np.ndarray, grades: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        before = old.log_density(covariance, z, grades)
        return before, new.log_density(covariance, z, grades) - before

    return _refreshed(temper(cloud, bridge, rng), new, rng)


def _absorb(
    cloud: Cloud, members: Posterior, likelihood: Likelihood, rng: np.random.Generator
) -> tuple[Cloud, Posterior]:
    """Weigh by the next reading with its grade summed out, then draw the grade."""
    run = len(members.x)
    at, variances, joint = likelihood.next_reading(members)
    if effective_share(cloud.log_weights + log_sum(joint)) >= TEMPER_BELOW:
        cloud = reweight(cloud, log_sum(joint))
    else:

        def bridge(z: np.ndarray, grades: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            before = likelihood.posterior(z, grades)
            return before.log_likelihood(), log_sum(likelihood.next_reading(before)[2])

        cloud = replace(temper(cloud, bridge, rng), moved_at=0)
        members = likelihood.posterior(cloud.z, cloud.grades)
        at, variances, joint = likelihood.next_reading(members)
    grade = (joint + rng.gumbel(size=joint.shape)).argmax(axis=1)
    cloud = replace(cloud, grades=np.column_stack([cloud.grades, grade]))
    if effective_share(cloud.log_weights) < MOVE_BELOW or run > MOVE_AFTER * cloud.moved_at + 2:
        return _refreshed(cloud, likelihood, rng)
    return cloud, members.extended(at, likelihood.y[run], variances[range(len(grade)), grade])


def _refreshed(
    cloud: Cloud, likelihood: Likelihood, rng: np.random.Generator
) -> tuple[Cloud, Posterior]:
    """Resample, move the hyperparameters, and redraw the grades."""
    runs = cloud.grades.shape[1]
    density = partial(likelihood.log_density, likelihood.covariance(runs))
    cloud = resample_and_move(cloud, density, likelihood.model.inference.count(runs), rng)
    members, grades = likelihood.posterior(cloud.z, cloud.grades), cloud.grades
    if likelihood.grade_prior.shape[1] > 1:
        grades = redraw_grades(likelihood, members, grades, rng)
        members = likelihood.posterior(cloud.z, grades)
    return replace(cloud, grades=grades, moved_at=runs), members
