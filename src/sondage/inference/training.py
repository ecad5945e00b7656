"""Beliefs that rest on optima. They are trained now and then, and only extended in between."""

from dataclasses import replace

import numpy as np

from sondage.inference.belief import Belief
from sondage.inference.likelihood import Likelihood, log_sum
from sondage.inference.mcmc import run_chains
from sondage.inference.methods import MCMC, Laplace, Mode, members_for
from sondage.inference.mode import find_mode, first_start, scanned
from sondage.inference.optima import Optimum, find_optima, laplace_draws
from sondage.inference.outliers import log_share_of_grades
from sondage.inference.particles import Cloud, effective_share, reweight

RETRAIN_AFTER = 1.1  # growth of the data
SUPPORTED = 0.2  # the effective share of Laplace's draws


def trained(earlier: Belief | None, likelihood: Likelihood, rng: np.random.Generator) -> Belief:
    if earlier and (kept := _extended(earlier, likelihood)):
        return kept
    method, runs = likelihood.method, len(likelihood.y)
    z, grades = _beginning(earlier, likelihood, rng)
    starts = [z, *scanned(likelihood, z, grades)]
    z, grades, members = find_mode(likelihood, starts, grades, wary=earlier is None)
    if isinstance(method, Mode):
        return Belief(likelihood, _even(z[None], grades[None]), members)
    optima = find_optima(likelihood, z, grades, getattr(method, "starts", None), rng)
    cloud, chains = _even(optima[0].z[None], grades[None]), None
    if isinstance(method, Laplace):
        cloud = (
            _weighed(likelihood, optima, grades, method.draws or members_for(runs), rng) or cloud
        )
    elif isinstance(method, MCMC) and len(z):
        chains, graded = run_chains(likelihood, optima, grades, method, rng)
        kept_z, kept_grades = np.concatenate(chains), np.concatenate(graded)
        chosen = rng.permutation(len(kept_z))[: method.members or members_for(runs)]
        cloud = _even(kept_z[chosen], kept_grades[chosen])
    members = likelihood.posterior(cloud.z, cloud.grades)
    if not np.isnan(cloud.log_evidence):
        share = log_share_of_grades(likelihood, optima[0].z, grades)
        cloud = replace(cloud, log_evidence=cloud.log_evidence + share)
    return Belief(likelihood, cloud, members, chains, optima)


def _even(z: np.ndarray, grades: np.ndarray) -> Cloud:
    return Cloud(z, grades, np.full(len(z), -np.log(len(z))), np.nan, grades.shape[1])


def _beginning(
    earlier: Belief | None, likelihood: Likelihood, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Where the earlier belief left off, with new readings doubted only if they are absurd."""
    z, grades = first_start(likelihood, rng), likelihood.first_grades
    if earlier:
        factor = earlier.likelihood.scaling.spread / likelihood.scaling.spread
        moved = earlier.leader[0] + likelihood.hyperparameters.shift_for(factor)
        z = moved if likelihood.constraints.allow(moved[None])[0] else z
        grades = np.append(earlier.leader[1], grades[len(earlier.members.x) :])
    return z, likelihood.allowed(grades[None])[0]


def _weighed(
    likelihood: Likelihood,
    optima: list[Optimum],
    grades: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> Cloud | None:
    """Laplace's draws with their importance weights, unless a few of them carry all the weight."""
    z, log_ratio = laplace_draws(optima, count, rng)
    if not (allowed := likelihood.constraints.allow(z)).any():
        return None
    cloud = _even(z[allowed], np.tile(grades, (allowed.sum(), 1)))
    density = likelihood.log_density(likelihood.conditioning(len(grades)), cloud.z, cloud.grades)
    cloud = reweight(
        replace(cloud, log_evidence=np.log(allowed.mean())), density + log_ratio[allowed]
    )
    return cloud if effective_share(cloud.log_weights) * allowed.mean() >= SUPPORTED else None


def _extended(earlier: Belief, likelihood: Likelihood) -> Belief | None:
    """The earlier members with a row for each new reading, or None if it is time to train again."""
    cloud, members = earlier.cloud, earlier.members
    if (
        len(likelihood.y) > RETRAIN_AFTER * cloud.moved_at
        or likelihood.method != earlier.likelihood.method
        or not likelihood.continues(earlier.likelihood, cloud.grades)
    ):
        return None
    for reading in likelihood.y[len(members.x) :]:
        at, variances, joint = likelihood.next_reading(members)
        grade = joint.argmax(axis=1)
        cloud = replace(
            reweight(cloud, log_sum(joint)), grades=np.column_stack([cloud.grades, grade])
        )
        members = members.extended(at, reading, variances[range(len(grade)), grade])
    if effective_share(cloud.log_weights) < SUPPORTED:
        return None
    return Belief(likelihood, cloud, members, earlier.chains)
