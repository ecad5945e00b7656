"""How well whole stretches of runs are foretold, which tells of errors that a scan line shares."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from sondage.gp.vecchia import Vecchia
from sondage.inference.large.members import assessed
from sondage.inference.likelihood import Likelihood
from sondage.inference.local import NEIGHBOURS, Judged, LocalScale, Stretches

PROBES = 2000


def by_stretches(likelihood: Likelihood, member: Vecchia, runs: int) -> Stretches:
    """Some of the first `runs` as they are foretold with a tenth left out, in stretches as read."""
    left = np.arange(runs) // max(int(np.sqrt(runs)) // 3, 1) % 10 == 4
    kept, held = np.flatnonzero(~left), np.flatnonzero(left)[:: 1 + runs // 10 // PROBES]
    others = replace(
        member,
        **{name: getattr(member, name)[kept] for name in ("x", "residual", "noise")},
        left_out=member.left_out[:, kept],
    )
    # Where lines cross, the neighbours' own errors would give away what was left out.
    at = others.at(member.x[held])
    around = KDTree(others.x, balanced_tree=False).query(at.x, min(NEIGHBOURS, len(kept)))[1]
    errors, response = assessed(others, np.unique(around)).left_out
    alone = Judged(
        np.arange(len(kept)), errors, response + member.jitter(others.x)[0], others.noise
    )
    errors = member.residual[held] + member.prior_mean(at.x) - at.mean
    judged = Judged(held, errors[0], (at.variance + member.jitter(at.x))[0], member.noise[held])
    return Stretches(judged, LocalScale(likelihood.on(kept), alone)(at.x))
