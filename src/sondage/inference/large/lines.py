"""Leaving out whole stretches of runs shows up the errors that a scan line shares."""

from dataclasses import replace

import numpy as np
import scipy

from sondage.gp.vecchia import Vecchia
from sondage.inference.large.members import assessed
from sondage.inference.likelihood import Likelihood
from sondage.inference.local import NEIGHBOURS, Judged, LocalScale, Stretches

PROBES = 2000  # about the most runs that are foretold
PER_LINE = 3  # stretches in each line of a square raster
ONE_IN, FIRST = 10, 4  # which of the stretches are left out


def by_stretches(likelihood: Likelihood, member: Vecchia, runs: int) -> Stretches:
    """Some of the first `runs` as they are foretold with a tenth left out, in stretches as read."""
    length = max(int(np.sqrt(runs)) // PER_LINE, 1)
    left = np.arange(runs) // length % ONE_IN == FIRST
    kept = np.flatnonzero(~left)
    held = np.flatnonzero(left)[:: 1 + runs // ONE_IN // PROBES]
    x, residual, noise = member.x[kept], member.residual[kept], member.noise[kept]
    others = replace(member, x=x, residual=residual, noise=noise, left_out=member.left_out[:, kept])
    # Where lines cross, the neighbours' own errors would give away what was left out.
    at = others.at(member.x[held])
    _, around = scipy.spatial.KDTree(x, balanced_tree=False).query(at.x, min(NEIGHBOURS, len(kept)))
    errors, response = assessed(others, np.unique(around)).left_out
    alone = Judged(np.arange(len(kept)), errors, response + member.jitter(x)[0], noise)
    errors = member.residual[held] + member.prior_mean(at.x) - at.mean
    judged = Judged(held, errors[0], (at.variance + member.jitter(at.x))[0], member.noise[held])
    return Stretches(judged, LocalScale(likelihood.on(kept), alone)(at.x))
