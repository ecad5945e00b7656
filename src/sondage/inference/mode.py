"""A mode is one good optimum, found together with the runs that are outliers under it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sondage.gp.gradient import Group, neighbourhoods
from sondage.gp.hyperparameters import blocks
from sondage.gp.process import Conditioning, Posterior
from sondage.inference.likelihood import Likelihood
from sondage.inference.local import apart
from sondage.inference.objective import Objective
from sondage.inference.outliers import typical_grades

GROUP_PER_VARIABLE = 16  # runs
LEAST_GROUP, MOST_GROUP = 32, 100  # runs; a rugged likelihood gets the most
EXACT_UP_TO = 4  # groups
FIELD_EXACT_UP_TO = 1500  # runs
TOLERANCE = 0.05  # in log posterior: far less than makes a prediction differ
ROUNDS = 4  # of regrading and climbing
SUSPICION = 3.0  # log odds, added to an outlier's in a wary first round
SCAN = np.linspace(-3.3, 3.3, 600)  # z along a rugged hyperparameter
SCAN_RUNS, SCAN_PEAKS = 120, 2  # the runs that a scan rests on, and the maxima that it gives


class Found(NamedTuple):
    z: np.ndarray
    grades: np.ndarray
    member: Posterior


def quick_groups(likelihood: Likelihood) -> list[Group]:
    """Neighbourhoods, or none where the exact likelihood is as quick."""
    x, choices = likelihood.x, likelihood.process.frame.choices
    size = int(np.clip(GROUP_PER_VARIABLE * x.shape[1], LEAST_GROUP, MOST_GROUP))
    if len(likelihood.hyperparameters.rugged):
        size = MOST_GROUP
    return neighbourhoods(apart(x, choices), size) if len(x) > EXACT_UP_TO * size else []


def search_groups(likelihood: Likelihood) -> list[Group]:
    """A field is searched exactly while that is bearable: it can give each group its own level."""
    exact = likelihood.hyperparameters.has_field and len(likelihood.y) <= FIELD_EXACT_UP_TO
    return [] if exact else quick_groups(likelihood)


def first_start(likelihood: Likelihood, rng: np.random.Generator) -> np.ndarray:
    start = likelihood.unknowns.start
    constraints = likelihood.constraints
    return start if constraints.hold_at(start) else constraints.draws(1, rng)[0]


def scanned(likelihood: Likelihood, z: np.ndarray, grades: np.ndarray) -> list[np.ndarray]:
    """The best few maxima on a fine grid along each rugged hyperparameter, such as a period."""
    runs = np.random.default_rng(0).permutation(len(grades))[:SCAN_RUNS]
    prior = Conditioning(likelihood.process, likelihood.x[runs], likelihood.readings.times[runs])

    def height(line: np.ndarray) -> np.ndarray:
        theta = likelihood.theta(line)
        y, ordinary, _ = likelihood.latent(theta)
        noise = likelihood.graded(ordinary, grades)
        return prior.log_likelihood(theta, y[:, runs], noise[:, runs]) - (line**2).sum(axis=1) / 2

    found: list[np.ndarray] = []
    for entry in likelihood.hyperparameters.rugged:
        line = np.tile(z, (len(SCAN), 1))
        line[:, entry] = SCAN
        line = line[likelihood.constraints.allow(line)]
        heights = np.hstack([[], *(height(line[part]) for part in blocks(len(line), len(grades)))])
        padded = np.pad(heights, 1, constant_values=-np.inf)
        tops = np.flatnonzero((heights > padded[:-2]) & (heights >= padded[2:]))
        tops = tops[np.argsort(-heights[tops])[:SCAN_PEAKS]]
        if len(tops) > 1:
            found.extend(line[tops])
    return found


def find_mode(
    likelihood: Likelihood, starts: Sequence[np.ndarray], grades: np.ndarray, wary: bool
) -> Found:
    """Climb and regrade in turn.

    A first fit bends towards any outliers and so hides them. If `wary`, the first regrading sets
    aside even mildly odd runs, and later ones take back those that were sound.
    """
    objective = Objective(likelihood, grades, search_groups(likelihood))
    z = objective.best_climb(starts, TOLERANCE)
    members = likelihood.posterior(z[None], grades[None])
    suspicions = [SUSPICION] if wary else []
    for suspicion in suspicions + [0.0] * ROUNDS:
        regraded = typical_grades(likelihood, members, grades, suspicion)
        if np.array_equal(regraded, grades):
            break
        grades = objective.grades = regraded
        z = objective.climb(z, TOLERANCE).z
        members = likelihood.posterior(z[None], grades[None])
    return Found(z, grades, members)
