"""The hyperparameters, from a sample of the runs."""

import numpy as np
from scipy.spatial import KDTree

from sondage import evenly
from sondage.gp.approximate import Approximate
from sondage.gp.fitc import FITC
from sondage.gp.noise import SUSPICIOUS
from sondage.inference.large.grading import regraded
from sondage.inference.large.members import inducing_points_for, vecchia
from sondage.inference.likelihood import Likelihood
from sondage.inference.local import apart
from sondage.inference.mode import ROUNDS, SUSPICION, TOLERANCE, quick_groups, scanned
from sondage.inference.objective import Objective
from sondage.inference.outliers import COMPANY

SAMPLE, CLUSTER, SHARPEST = (6000, 20_000), 16, 4  # runs
QUIETER = 4  # steps


def find_mode(
    likelihood: Likelihood, z: np.ndarray, grades: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Approximate]:
    """As `mode.find_mode`. The grades of all the runs follow once z is known."""
    objective = objective_on(likelihood, grades)
    sample, starts = objective.likelihood, [z, *scanned(objective.likelihood, z, objective.grades)]
    z = max((objective.climb(start, TOLERANCE) for start in starts), key=lambda end: end[1])[0]
    for suspicion in [SUSPICION] + [0.0] * (ROUNDS - 1):
        before = objective.grades
        objective.grades = regraded(sample, vecchia(sample, z, before), before, suspicion)[0]
        if np.mean(objective.grades != before) < 1e-3 * (suspicion == 0):
            break
        z = objective.climb(z, TOLERANCE)[0]
    z = _quietened(sample, z, objective.grades)
    grades, member = regraded(likelihood, vecchia(likelihood, z, grades), grades)
    if anchors := inducing_points_for(member):
        other_grades, other = regraded(likelihood, FITC.like(member, anchors), grades)
        # Anchors would smooth away a narrow peak, of which the kernel may know little.
        sound = likelihood.model.outliers.inflation[grades] < SUSPICIOUS
        if np.linalg.norm(other.left_out[0, sound]) <= np.linalg.norm(member.left_out[0, sound]):
            grades, member = other_grades, other
    return z, grades, member


def objective_on(likelihood: Likelihood, grades: np.ndarray) -> Objective:
    sample = likelihood.on(runs := sample_of(likelihood, len(grades)))
    return Objective(sample, grades[runs], quick_groups(sample))


def sample_of(likelihood: Likelihood, runs: int) -> np.ndarray:
    """Of the first `runs`: scattered ones for the long lengths, and clusters for the short."""
    # A record that merely stands twice is no evidence that there is no noise.
    setting = evenly.distinct_rows(likelihood.x[:runs])[1]
    first = evenly.distinct_rows(np.column_stack([setting, likelihood.y[:runs]]))[0]
    distinct = np.union1d(first, np.flatnonzero(np.bincount(setting[first])[setting] > 1))
    if len(distinct) <= SAMPLE[0]:
        return distinct
    x = apart(likelihood.x[distinct], likelihood.process.frame.choices)
    size = int(np.clip(len(x) // 4, *SAMPLE))
    scattered = np.random.default_rng(0).choice(len(x), size // 6, replace=False)
    tree = KDTree(x, balanced_tree=False)
    centres = np.append(scattered[: size // CLUSTER], _sharpest(tree, likelihood.y[distinct]))
    clusters = tree.query(x[centres], CLUSTER)[1]
    return distinct[np.union1d(scattered, clusters)]


def _sharpest(tree: KDTree, y: np.ndarray) -> np.ndarray:
    """Runs that stand out from their neighbours, with company: a narrow peak must not be missed."""
    near = tree.query(tree.data, CLUSTER)[1]
    contrast = np.abs(y - np.median(y[near], axis=1))
    shared = np.sort(contrast[near[:, : CLUSTER // 2]], axis=1)[:, -COMPANY]
    return np.argsort(-shared)[:SHARPEST]


def _quietened(likelihood: Likelihood, z: np.ndarray, grades: np.ndarray) -> np.ndarray:
    """With less noise, while the runs then foretell each other clearly better.

    A few scan lines that clash raise the likeliest noise, and would blur the map everywhere.
    """
    known, runs = likelihood.hyperparameters, np.flatnonzero(grades == np.median(grades))[::3]
    if "noise" not in known.free_names or not likelihood.model.local_scale:
        return z
    best = z, np.inf
    for step in range(QUIETER):
        trial = z - step * 0.5 * (np.array(known.free_names) == "noise")
        error = np.abs(vecchia(likelihood, trial, grades).predicted_by_others(runs)[0]).mean()
        if error > 0.985 * best[1] or not likelihood.constraints.allow(trial[None])[0]:
            break
        best = trial, error
    return best[0]
