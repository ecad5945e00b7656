"""Carry a belief forward as readings arrive: reweight, and now and then resample and move."""

from dataclasses import replace
from functools import partial

import numpy as np

from sondage.errors import SondageError
from sondage.gp.priors import shift_for
from sondage.gp.process import Posterior
from sondage.inference.belief import Belief
from sondage.inference.likelihood import Likelihood, log_sum
from sondage.inference.model import Model
from sondage.inference.outliers import redraw_grades
from sondage.inference.particles import Cloud, effective_share, resample_and_move, reweight, temper
from sondage.inference.readings import Readings, Scaling

MAX_READINGS = 3000  # memory grows with the square, and time with the cube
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
    if len(readings) > MAX_READINGS:
        raise SondageError(f"At most {MAX_READINGS} readings can be modelled, not {len(readings)}.")
    wanted = readings.scaling(robust=len(model.outliers.log_prior) > 1)
    earlier = earlier if earlier and _still_serves(earlier.likelihood, readings, wanted) else None
    scaling, peaks = (
        (earlier.likelihood.scaling, earlier.likelihood.peaks) if earlier else (wanted, ())
    )
    scaling = scaling if scaling.suits(wanted, RESCALE_AT) else wanted
    while True:
        likelihood = Likelihood(model, choices, readings, scaling, peaks)
        cloud, members = _carried(earlier, likelihood, rng) if earlier else _fresh(likelihood, rng)
        while len(members.x) < len(readings):
            cloud, members = _absorb(cloud, members, likelihood, rng)
        earlier = Belief(likelihood, cloud, members)
        # A reading that the model rejects and its repeats bear out is a narrow peak.
        unexplained = earlier.suspicious & readings.confirmed & ~readings.same_setting(peaks)
        if not unexplained.any():
            return earlier
        peaks = (*peaks, int(unexplained.argmax()))


def _still_serves(old: Likelihood, readings: Readings, wanted: Scaling) -> bool:
    """False where no short bridge would do: the past has changed, or was badly misread."""
    return (
        readings.continues(old.readings)
        and old.scaling.suits(wanted, RESTART_AT)
        and bool(readings.confirmed[list(old.peaks)].all())
    )


def _fresh(likelihood: Likelihood, rng: np.random.Generator) -> tuple[Cloud, Posterior]:
    cloud = Cloud.from_prior(likelihood.model.inference.count(0), likelihood.size, rng)
    return cloud, likelihood.posterior(cloud.z, cloud.grades)


def _carried(earlier: Belief, new: Likelihood, rng: np.random.Generator) -> tuple[Cloud, Posterior]:
    """The earlier particles under the new scaling, peaks and priors."""
    old, cloud, runs = earlier.likelihood, earlier.cloud, len(earlier.members.x)

    def allowed(grades: np.ndarray) -> np.ndarray:
        """A repeat can confirm an earlier run, and so bar the grades that doubted it."""
        barred = np.isinf(new.grade_prior[range(runs), grades])
        return np.where(barred, new.grade_prior[:runs].argmax(axis=1), grades)

    alike = (new.scaling, new.peaks) == (old.scaling, old.peaks)
    alike &= np.array_equal(new.stated[:runs], old.stated, equal_nan=True)
    if alike and np.array_equal(allowed(cloud.grades), cloud.grades):
        return cloud, earlier.members
    # With amplitudes kept as they were in the user's units, the two targets are already close.
    shift = shift_for(new.priors, old.scaling.spread / new.scaling.spread)
    old_covariance, new_covariance = old.covariance(runs), new.covariance(runs)

    def bridge(z: np.ndarray, grades: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        before = old.log_density(old_covariance, z, grades)
        after = new.log_density(new_covariance, z + shift, allowed(grades))
        return before, after - before - (z + shift / 2) @ shift

    cloud = temper(cloud, bridge, rng)
    cloud = replace(cloud, z=cloud.z + shift, grades=allowed(cloud.grades))
    return cloud, new.posterior(cloud.z, cloud.grades)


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
    members = members.extended(at, likelihood.y[run], variances[range(len(grade)), grade])
    if effective_share(cloud.log_weights) < MOVE_BELOW or run > MOVE_AFTER * cloud.moved_at + 2:
        return _refreshed(cloud, members, likelihood, rng)
    return cloud, members


def _refreshed(
    cloud: Cloud, members: Posterior, likelihood: Likelihood, rng: np.random.Generator
) -> tuple[Cloud, Posterior]:
    """Redraw the grades, resample, and move the hyperparameters."""
    runs = len(members.x)
    if likelihood.grade_prior.shape[1] > 1:
        cloud = replace(cloud, grades=redraw_grades(likelihood, members, cloud.grades, rng))
    density = partial(likelihood.log_density, likelihood.covariance(runs))
    cloud = resample_and_move(cloud, density, likelihood.model.inference.count(runs), rng)
    return replace(cloud, moved_at=runs), likelihood.posterior(cloud.z, cloud.grades)
