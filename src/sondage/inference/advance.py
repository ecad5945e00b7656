"""One step leads from the last belief to the next, whatever the method."""

import numpy as np

from sondage.gp.frame import Frame
from sondage.inference.belief import Belief
from sondage.inference.likelihood import Likelihood
from sondage.inference.methods import SMC
from sondage.inference.model import Model
from sondage.inference.readings import Readings, Scaling
from sondage.inference.smc import filtered
from sondage.inference.training import extended, grown, trained

RESCALE_AT, RESTART_AT = 1.6, 6.0  # the factors by which the readings' spread may drift


def advance(
    earlier: Belief | None, model: Model, frame: Frame, readings: Readings, rng: np.random.Generator
) -> Belief:
    """The belief given all the readings, carried on from an earlier one if that still holds."""
    wanted = readings.scaling(robust=len(model.outliers.log_prior) > 1)
    if earlier and not _still_serves(earlier.likelihood, readings, wanted):
        earlier = None
    peaks = earlier.likelihood.peaks if earlier else ()
    scaling = earlier.likelihood.scaling if earlier else wanted
    if not scaling.suits(wanted, RESCALE_AT):
        scaling = wanted
    while True:
        likelihood = Likelihood(model, frame, readings, scaling, peaks)
        if earlier and earlier.cloud.z.shape[1] != likelihood.hyperparameters.size:
            earlier = None
        if likelihood.is_large:
            return grown(earlier, likelihood, rng).locally_scaled()
        likelihood.require_exact()
        infer = filtered if isinstance(likelihood.method, SMC) else trained
        earlier = infer(earlier, likelihood, rng).locally_scaled()
        if model.local_outliers:
            return earlier
        # A reading that the model rejects and its repeats bear out is a narrow peak.
        unexplained = readings.confirmed & ~readings.same_setting(peaks)
        if unexplained.any():  # only then is it worth finding the outliers
            unexplained &= earlier.suspicious
        if not unexplained.any():
            return earlier
        peaks = (*peaks, int(unexplained.argmax()))


def extend(earlier: Belief, readings: Readings) -> Belief:
    """With the new readings and no training, however much that is due."""
    old = earlier.likelihood
    likelihood = Likelihood(old.model, old.process.frame, readings, old.scaling, old.peaks)
    return extended(earlier, likelihood)


def _still_serves(old: Likelihood, readings: Readings, wanted: Scaling) -> bool:
    """False where no short bridge would do: the past has changed, or was badly misread."""
    return (
        readings.continues(old.readings)
        and old.scaling.suits(wanted, RESTART_AT)
        and all(readings.confirmed[peak] for peak in old.peaks)
    )
