"""A search for one optimum cannot find an explanation that is off, where all is flat.

So each that the readings hint at gets a search of its own, and must win by a margin.
"""

import numpy as np

from sondage.gp.process import Posterior
from sondage.inference.explanations import DRIFT
from sondage.inference.likelihood import Likelihood
from sondage.inference.mode import Found, find_mode
from sondage.inference.outliers import log_share_of_grades

SKEWED = 0.4  # of the readings' quantiles: from 0 if they are symmetric, to 1
# The log Bayes factor for a line in time, with all else as it is. It is high because later runs
# crowd the rough places, and so a drift can stand in for a kernel that suits those badly.
HINT = 6.0
OCCAM = 3.0  # in the log posterior: what the width of a new hyperparameter's optimum costs


def log_bayes_factor(whitened: np.ndarray, features: np.ndarray) -> np.ndarray:
    """For adding each whitened feature, with a standard normal weight: (members, features)."""
    fit = (whitened[:, None] @ features)[:, 0]
    precision = 1 + np.einsum("pnf,pnf->pf", features, features)
    return np.minimum(0.5 * (fit**2 / precision - np.log(precision)), 100)


def bent_starts(likelihood: Likelihood, z: np.ndarray) -> list[np.ndarray]:
    """With a bend at the end where the readings crowd, if there is one and it has none yet."""
    if not likelihood.scaling.span:
        return []
    low, middle, high = np.quantile(likelihood.y, [0.02, 0.5, 0.98])
    lean = (high - middle) - (middle - low)
    name = "bend_below" if lean > 0 else "bend_above"
    return _with(likelihood, z, name) if abs(lean) > SKEWED * (high - low) else []


def _drifting_starts(likelihood: Likelihood, z: np.ndarray, member: Posterior) -> list[np.ndarray]:
    if (ageing := likelihood.process.ageing) is None:
        return []
    line = member.whitener @ (DRIFT.median * member.times / ageing.horizon)[:, None]
    return _with(likelihood, z, "drift") if log_bayes_factor(member.whitened, line) > HINT else []


def _with(likelihood: Likelihood, z: np.ndarray, name: str) -> list[np.ndarray]:
    is_on = likelihood.theta(z[None])[name].any()
    return [] if is_on else [likelihood.unknowns.with_explanation(z, name)]


def best_rival(likelihood: Likelihood, found: Found, bends: bool) -> Found:
    """Bends are hinted at by too many readings to be tried at every training."""
    for start in bent_starts(likelihood, found.z) if bends else ():
        found = _better(likelihood, found, start, likelihood.allowed(likelihood.first_grades))
    for start in _drifting_starts(likelihood, found.z, found.member):
        found = _better(likelihood, found, start, found.grades)
    return found


def _better(likelihood: Likelihood, found: Found, start: np.ndarray, grades: np.ndarray) -> Found:
    rival = find_mode(likelihood, [start], grades, wary=False)
    return rival if _height(likelihood, rival) > _height(likelihood, found) + OCCAM else found


def _height(likelihood: Likelihood, found: Found) -> float:
    """The log posterior, with the grades summed out."""
    share = log_share_of_grades(likelihood, found.member, found.grades[None])
    return float((likelihood.log_density_of(found.member) + share)[0] - found.z @ found.z / 2)
