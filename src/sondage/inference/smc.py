"""Iterated batch importance sampling (Chopin, 2002) carries a belief forward as readings arrive.

It reweights the particles, and now and then resamples and moves them.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from sondage.gp.process import Posterior
from sondage.inference.belief import Belief
from sondage.inference.likelihood import Likelihood, log_sum
from sondage.inference.methods import SMC
from sondage.inference.outliers import redraw_grades
from sondage.inference.particles import Cloud, effective_share, resample_and_move, reweight, temper

MOVE_BELOW = 0.5  # effective share of the particles
TEMPER_BELOW = 0.1  # a reading that would leave a smaller share is brought in by degrees
MOVE_AFTER = 1.25  # growth of the data: even weights can hide grades that are out of date


def filtered(earlier: Belief | None, likelihood: Likelihood, rng: np.random.Generator) -> Belief:
    # A bridge to another scale could carry a particle across a constraint.
    rescaled = earlier is not None and earlier.likelihood.scaling != likelihood.scaling
    if rescaled and likelihood.model.constraints:
        earlier = None
    cloud, members = _carried(earlier, likelihood, rng) if earlier else _fresh(likelihood, rng)
    while len(members.x) < len(likelihood.y):
        cloud, members = _absorb(cloud, members, likelihood, rng)
    return Belief(likelihood, cloud, members)


def _particles(likelihood: Likelihood, runs: int) -> int:
    assert isinstance(likelihood.method, SMC)
    return likelihood.method.count(runs)


def _fresh(likelihood: Likelihood, rng: np.random.Generator) -> tuple[Cloud, Posterior]:
    count = _particles(likelihood, 0)
    z = likelihood.constraints.draws(count, rng)
    cloud = Cloud(z, np.zeros((count, 0), int), np.full(count, -np.log(count)))
    return cloud, likelihood.posterior(cloud.z, cloud.grades)


def _carried(earlier: Belief, new: Likelihood, rng: np.random.Generator) -> tuple[Cloud, Posterior]:
    """The earlier particles under the new scaling and priors."""
    old, cloud = earlier.likelihood, earlier.cloud
    if new.continues(old) and np.array_equal(new.allowed(cloud.grades), cloud.grades):
        return cloud, earlier.exact
    # With amplitudes kept as they were in the user's units, the two targets are already close.
    shift = new.shift_from(old)
    runs = len(earlier.members.x)
    old_prior, new_prior = old.conditioning(runs), new.conditioning(runs)

    def bridge(z: np.ndarray, grades: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        before = old.log_density(old_prior, z, grades)
        after = new.log_density(new_prior, z + shift, new.allowed(grades))
        return before, after - before - (z + shift / 2) @ shift

    cloud = temper(cloud, bridge, lambda z: new.constraints.allow(z + shift), rng)
    cloud = replace(cloud, z=cloud.z + shift, grades=new.allowed(cloud.grades))
    return cloud, new.posterior(cloud.z, cloud.grades)


def _absorb(
    cloud: Cloud, members: Posterior, likelihood: Likelihood, rng: np.random.Generator
) -> tuple[Cloud, Posterior]:
    """Weigh by the next reading with its grade summed out, then draw the grade."""
    run = len(members.x)

    def bridge(z: np.ndarray, grades: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        before = likelihood.posterior(z, grades)
        log_predictive = log_sum(likelihood.next_readings(before, 1).log_joint[:, 0])
        return likelihood.log_density_of(before), log_predictive

    new = likelihood.next_readings(members, 1)
    log_predictive = log_sum(new.log_joint[:, 0])
    if effective_share(cloud.log_weights + log_predictive) >= TEMPER_BELOW:
        cloud = reweight(cloud, log_predictive)
    else:
        cloud = replace(temper(cloud, bridge, likelihood.constraints.allow, rng), moved_at=0)
        members = likelihood.posterior(cloud.z, cloud.grades)
        new = likelihood.next_readings(members, 1)
    grade = (new.log_joint + rng.gumbel(size=new.log_joint.shape)).argmax(axis=2)  # Gumbel-max
    cloud = replace(cloud, grades=np.hstack([cloud.grades, grade]))
    members = members.extended(new.at, new.y, new.noise_at(grade))
    if effective_share(cloud.log_weights) < MOVE_BELOW or run > MOVE_AFTER * cloud.moved_at + 2:
        return refreshed(cloud, members, likelihood, rng)
    return cloud, members


def refreshed(
    cloud: Cloud, members: Posterior, likelihood: Likelihood, rng: np.random.Generator
) -> tuple[Cloud, Posterior]:
    """Redraw the grades, resample, and move the hyperparameters."""
    runs = len(members.x)
    if likelihood.grade_prior.shape[1] > 1:
        cloud = replace(cloud, grades=redraw_grades(likelihood, members, cloud.grades, rng))
    density = partial(likelihood.log_density, likelihood.conditioning(runs))
    count = _particles(likelihood, runs)
    cloud = resample_and_move(cloud, density, likelihood.constraints.allow, count, rng)
    return replace(cloud, moved_at=runs), likelihood.posterior(cloud.z, cloud.grades)
