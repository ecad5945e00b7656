"""Beliefs that rest on optima are trained now and then, and only extended in between."""

from dataclasses import replace

import numpy as np

from sondage.gp.approximate import Approximate
from sondage.inference.belief import Belief
from sondage.inference.large import grading, learning
from sondage.inference.likelihood import Likelihood
from sondage.inference.mcmc import run_chains
from sondage.inference.methods import MCMC, SMC, Laplace, Mode, members_for
from sondage.inference.mode import Found, find_mode, first_start, scanned
from sondage.inference.optima import Optimum, find_optima, laplace_draws
from sondage.inference.outliers import log_share_of_grades
from sondage.inference.particles import Cloud, effective_share, reweight
from sondage.inference.rivals import best_rival

RETRAIN_AFTER = 1.15  # growth of the data
SURPRISE, SURPRISED_AFTER = 6.0, 1.02  # standard deviations, and the growth that it still needs
UNSETTLED = 100  # runs: up to here the last optimum may be a poor place to start from
SUPPORTED = 0.2  # the effective share of Laplace's draws


def kept(earlier: Belief, likelihood: Likelihood) -> Belief | None:
    """The earlier belief with the new readings, unless a training is due."""
    is_alike = earlier.likelihood.is_large == likelihood.is_large
    if isinstance(likelihood.method, SMC) or not (is_alike and _is_current(earlier, likelihood)):
        return None
    longer = extended(earlier, likelihood)
    if likelihood.is_large:
        return longer
    is_supported = effective_share(longer.cloud.log_weights) >= SUPPORTED
    return longer if is_supported and not _is_surprised(longer) else None


def trained(earlier: Belief | None, likelihood: Likelihood, rng: np.random.Generator) -> Belief:
    runs, before = len(likelihood.y), earlier.cloud.moved_at if earlier else 0
    z, grades = _beginning(earlier, likelihood, rng)
    starts = [z, *scanned(likelihood, z, grades)]
    if earlier and runs <= UNSETTLED:
        starts.append(first_start(likelihood, rng))
    found = find_mode(likelihood, starts, grades, wary=earlier is None)
    has_doubled = int(runs).bit_length() > int(before).bit_length()
    is_rescaled = earlier is None or earlier.likelihood.scaling.spread != likelihood.scaling.spread
    found = best_rival(likelihood, found, bends=has_doubled or is_rescaled)
    if isinstance(likelihood.method, Mode):
        return Belief(likelihood, _even(found.z[None], found.grades[None]), found.member)
    return _about_optima(likelihood, found, rng)


def _about_optima(likelihood: Likelihood, found: Found, rng: np.random.Generator) -> Belief:
    """They are those of the ordinary hyperparameters, given the explanations that won."""
    method, runs = likelihood.method, len(likelihood.y)
    held, grades = likelihood.holding(found.z), found.grades
    z = found.z[: held.unknowns.size]
    optima = find_optima(held, z, grades, getattr(method, "starts", None), rng)
    cloud = _even(optima[0].z[None], grades[None])
    chains = None
    if isinstance(method, Laplace) and len(z):
        count = method.draws or members_for(runs)
        cloud = _weighed(held, optima, grades, count, rng) or cloud
    elif isinstance(method, MCMC) and len(z):
        chains, graded = run_chains(held, optima, grades, method, rng)
        kept_z, kept_grades = np.concatenate(chains), np.concatenate(graded)
        chosen = rng.permutation(len(kept_z))[: method.members or members_for(runs)]
        cloud = _even(kept_z[chosen], kept_grades[chosen])
    if not np.isnan(cloud.log_evidence):
        best = held.posterior(optima[0].z[None], grades[None])
        share = log_share_of_grades(held, best, grades[None])[0]
        cloud = replace(cloud, log_evidence=cloud.log_evidence + share)
    cloud = replace(cloud, z=held.unknowns.whole(cloud.z))
    return Belief(likelihood, cloud, likelihood.posterior(cloud.z, cloud.grades), chains, optima)


def grown(earlier: Belief | None, likelihood: Likelihood, rng: np.random.Generator) -> Belief:
    """As `trained`, for many runs."""
    start, _ = _beginning(earlier, likelihood, rng)
    grades = likelihood.allowed(likelihood.first_grades)
    z, grades, member = learning.find_mode(likelihood, start, grades)
    return Belief(likelihood, _even(z[None], grades[None]), member)


def _even(z: np.ndarray, grades: np.ndarray) -> Cloud:
    log_weights = np.full(len(z), -np.log(len(z)))
    return Cloud(z, grades, log_weights, log_evidence=np.nan, moved_at=grades.shape[1])


def _beginning(
    earlier: Belief | None, likelihood: Likelihood, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Where the earlier belief left off, with new readings doubted only if they are absurd."""
    z = first_start(likelihood, rng)
    grades = likelihood.first_grades
    if earlier:
        last_z, last_grades = earlier.leader
        moved = last_z + likelihood.shift_from(earlier.likelihood)
        z = moved if likelihood.constraints.hold_at(moved) else z
        # On a map all start afresh, since neighbours may by now share what looked wrong.
        if not likelihood.model.local_outliers:
            grades[: len(earlier.members.x)] = last_grades
    return z, likelihood.allowed(grades)


def _weighed(
    likelihood: Likelihood,
    optima: list[Optimum],
    grades: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> Cloud | None:
    """Laplace's draws with their importance weights, unless a few of them carry all the weight."""
    z, log_ratio = laplace_draws(optima, count, rng)
    allowed = likelihood.constraints.allow(z)
    if not allowed.any():
        return None
    cloud = _even(z[allowed], np.tile(grades, (allowed.sum(), 1)))
    density = likelihood.log_density(likelihood.conditioning(len(grades)), cloud.z, cloud.grades)
    cloud = replace(cloud, log_evidence=np.log(allowed.mean()))
    cloud = reweight(cloud, density + log_ratio[allowed])
    return cloud if effective_share(cloud.log_weights) * allowed.mean() >= SUPPORTED else None


def _is_current(earlier: Belief, likelihood: Likelihood) -> bool:
    return (
        len(likelihood.y) <= RETRAIN_AFTER * earlier.cloud.moved_at
        and likelihood.method == earlier.likelihood.method
        and likelihood.continues(earlier.likelihood)
    )


def _is_surprised(belief: Belief) -> bool:
    """Whether a doubted reading has been borne out, or a new one shows its scale to be far out."""
    trained, members, likelihood = belief.cloud.moved_at, belief.exact, belief.likelihood
    borne_out = not np.array_equal(likelihood.allowed(belief.cloud.grades), belief.cloud.grades)
    if belief.local_scale is None:
        return borne_out
    if len(members.x) < SURPRISED_AFTER * trained:
        return False
    borne_out |= bool((belief.doubted & likelihood.readings.believable)[trained:].any())
    allowance = np.maximum(belief.local_scale(members.x[trained:]), 1)
    return borne_out or bool((members.whitened[0, trained:] ** 2 > SURPRISE**2 * allowance).any())


def extended(earlier: Belief, likelihood: Likelihood) -> Belief:
    """The earlier members with a row for each new reading, and weighed by them."""
    cloud, members = earlier.cloud, earlier.members
    known = len(members.x)
    if known == len(likelihood.y):
        return earlier
    if isinstance(members, Approximate):
        scale = np.maximum(earlier.scale(likelihood.x[known:]), 1)
        grades, members = grading.extended(likelihood, members, cloud.grades[0], scale)
        same = np.array_equal(grades[: cloud.moved_at], cloud.grades[0, : cloud.moved_at])
        scaled = earlier.local_scale if same else None
        cloud = replace(cloud, grades=grades[None])
        return Belief(likelihood, cloud, members, local_scale=scaled).locally_scaled()
    members = earlier.exact
    new = likelihood.next_readings(members, len(likelihood.y) - known)
    grades = new.log_joint.argmax(axis=2)
    if likelihood.model.local_outliers:
        grades[:] = likelihood.first_grades[known:]  # a surprise is likelier to be a feature
    longer = members.extended(new.at, new.y, new.noise_at(grades))
    chance = likelihood.grade_prior[range(known, len(longer.x)), grades].sum(axis=1)
    gained = likelihood.log_density_of(longer) - likelihood.log_density_of(members)
    cloud = reweight(cloud, gained + chance)
    cloud = replace(cloud, grades=np.hstack([cloud.grades, grades]), log_evidence=np.nan)
    return Belief(likelihood, cloud, longer, earlier.chains, None, earlier.local_scale)
