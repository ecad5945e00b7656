"""One step leads from the last belief to the next, whatever the method."""

from dataclasses import replace

import numpy as np

from sondage.gp.frame import Frame
from sondage.inference import censoring, incidents
from sondage.inference.belief import Belief
from sondage.inference.likelihood import Likelihood
from sondage.inference.methods import SMC
from sondage.inference.model import Model
from sondage.inference.readings import Readings, Scaling
from sondage.inference.smc import filtered, refreshed
from sondage.inference.training import extended, grown, kept, trained

RESCALE_AT, RESTART_AT = 1.6, 6.0  # the factors by which the readings' spread may drift
ESTABLISHED = 0.9  # the chance from which an incident is carried on, and not weighed afresh
MOST_AT_ONCE = 8  # incidents that one step can establish
FRESH_ROUNDS = 3  # of inference and expectation propagation in turn, where there was no belief


def advance(
    earlier: Belief | None, model: Model, frame: Frame, readings: Readings, rng: np.random.Generator
) -> Belief:
    """The belief given all the readings, carried on from an earlier one if that still holds."""
    wanted = readings.scaling(robust=len(model.outliers.log_prior) > 1, bends=frame.may_bend)
    earlier = earlier and earlier.carried
    if earlier and not _still_serves(earlier.likelihood, readings, wanted):
        earlier = None
    seen = len(earlier.likelihood.y) if earlier else 0
    belief = _inferred(earlier, _bound(earlier, model, frame, readings, wanted), wanted, rng)
    if model.local_outliers or belief.likelihood.is_large:
        return belief.locally_scaled()
    return _explained(belief, seen, rng).locally_scaled()


def extend(earlier: Belief, readings: Readings) -> Belief:
    """With the new readings and no training, however much that is due."""
    old = earlier.likelihood
    return extended(earlier, _bound(earlier, old.model, old.process.frame, readings, old.scaling))


def _still_serves(old: Likelihood, readings: Readings, wanted: Scaling) -> bool:
    """False where no short bridge would do: the past has changed, or was badly misread."""
    return readings.continues(old.readings) and old.scaling.suits(wanted, RESTART_AT)


def _bound(
    earlier: Belief | None, model: Model, frame: Frame, readings: Readings, wanted: Scaling
) -> Likelihood:
    """As like the earlier one as will do."""
    if earlier is None:
        return Likelihood(model, frame, readings, wanted, (), censoring.first_guess(readings, None))
    old = earlier.likelihood
    scaling = old.scaling if old.scaling.suits(wanted, RESCALE_AT) else wanted
    hidden = censoring.first_guess(readings, old.hidden)
    return Likelihood(model, frame, readings, scaling, old.incidents, hidden)


def _inferred(
    earlier: Belief | None, likelihood: Likelihood, wanted: Scaling, rng: np.random.Generator
) -> Belief:
    if earlier and earlier.cloud.z.shape[1] != likelihood.unknowns.size:
        earlier, likelihood = None, likelihood.but(incidents=())
    if earlier and (unchanged := kept(earlier, likelihood)):
        return unchanged
    span = likelihood.scaling.span
    if wanted.span and not (span and span.suits(wanted.span)):
        likelihood = likelihood.but(scaling=likelihood.scaling._replace(span=wanted.span))
    belief = _by_its_method(earlier, likelihood, rng)
    if likelihood.readings.sides.any():
        for _ in range(1 if earlier else FRESH_ROUNDS):
            likelihood = likelihood.but(hidden=censoring.propagated(belief))
            belief = _by_its_method(belief, likelihood, rng)
    return belief


def _by_its_method(
    earlier: Belief | None, likelihood: Likelihood, rng: np.random.Generator
) -> Belief:
    if likelihood.is_large:
        return grown(earlier, likelihood, rng)
    likelihood.require_exact()
    infer = filtered if isinstance(likelihood.method, SMC) else trained
    return infer(earlier, likelihood, rng)


def _explained(belief: Belief, seen: int, rng: np.random.Generator) -> Belief:
    """With the incidents that the readings establish, and a share for any that they leave open."""
    by_particles = isinstance(belief.likelihood.method, SMC)
    for _ in range(MOST_AT_ONCE):
        if not (proposed := incidents.proposed(belief, seen)):
            break
        wider = incidents.weighed(belief if by_particles else belief.alone, proposed, rng)
        chances = [wider.chance_of(each.name) for each in proposed]
        steps = sum(c for c, each in zip(chances, proposed, strict=True) if each.kind == "step")
        if max(steps, *chances) < ESTABLISHED:
            return replace(wider, base=belief) if by_particles and any(chances) else belief
        wider = incidents.pruned(wider)
        if by_particles:
            likelihood = wider.likelihood
            belief = Belief(likelihood, *refreshed(wider.cloud, wider.exact, likelihood, rng))
        else:
            belief = trained(wider, wider.likelihood, rng)
    return incidents.pruned(belief) if by_particles else belief
