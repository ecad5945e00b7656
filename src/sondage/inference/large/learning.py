"""The hyperparameters of many runs are learnt from a sample of them."""

import numpy as np
import scipy

from sondage import evenly
from sondage.gp.approximate import Approximate
from sondage.gp.fitc import FITC
from sondage.inference.large.grading import regraded
from sondage.inference.large.members import inducing_points_for, vecchia
from sondage.inference.likelihood import Likelihood
from sondage.inference.local import apart
from sondage.inference.mode import ROUNDS, SUSPICION, TOLERANCE, quick_groups, scanned
from sondage.inference.objective import Objective
from sondage.inference.outliers import SHARED_BY
from sondage.inference.rivals import bent_starts

LEAST_SAMPLE, MOST_SAMPLE = 6000, 20_000  # runs
SAMPLE_ONE_IN = 4  # of the runs, between those limits
SCATTER_ONE_IN = 6  # of the sample; the rest are clusters about some of these
CLUSTER, SHARPEST = 16, 4  # the runs in a cluster, and the clusters put on the sharpest features
ROUGHLY = 30.0  # in log posterior: among so many runs, a bend that is right wins by far more
SETTLED = 1e-3  # regrading ends once a smaller share of the grades changes
QUIETER, QUIETER_BY = 4, 0.5  # the levels of noise that are tried, and their spacing in z
CLEARLY_BETTER = 0.985  # of the last level's mean error
JUDGE_ONE_IN = 3  # of the ordinary runs, for that error


def find_mode(
    likelihood: Likelihood, z: np.ndarray, grades: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Approximate]:
    """As `mode.find_mode`. The grades of all the runs follow once z is known."""
    objective = objective_on(likelihood, grades)
    sample = objective.likelihood
    z = objective.best_climb([z, *scanned(sample, z, objective.grades)], TOLERANCE)
    for start in bent_starts(likelihood, z):
        rival, (height, _) = objective.climb(start, ROUGHLY), objective(z)
        z = objective.climb(rival.z, TOLERANCE).z if rival.height > height else z
    for suspicion in [SUSPICION] + [0.0] * (ROUNDS - 1):
        before = objective.grades
        objective.grades, _ = regraded(sample, vecchia(sample, z, before), before, suspicion)
        if not suspicion and np.mean(objective.grades != before) < SETTLED:
            break
        z = objective.climb(z, TOLERANCE).z
    z = _quietened(sample, z, objective.grades)
    grades, member = regraded(likelihood, vecchia(likelihood, z, grades), grades)
    if inducing := inducing_points_for(member):
        other_grades, other = regraded(likelihood, FITC.like(member, inducing), grades)
        # FITC would smooth away a narrow peak, of which the kernel may know little.
        sound = ~likelihood.model.outliers.is_outlier[grades]
        if np.linalg.norm(other.left_out[0, sound]) <= np.linalg.norm(member.left_out[0, sound]):
            grades, member = other_grades, other
    return z, grades, member


def objective_on(likelihood: Likelihood, grades: np.ndarray) -> Objective:
    runs = sample_of(likelihood, len(grades))
    sample = likelihood.on(runs)
    return Objective(sample, grades[runs], quick_groups(sample))


def sample_of(likelihood: Likelihood, runs: int) -> np.ndarray:
    """Of the first `runs`: scattered ones for the long lengths, and clusters for the short."""
    # A record that merely stands twice is no evidence that there is no noise.
    _, setting = evenly.distinct_rows(likelihood.x[:runs])
    first, _ = evenly.distinct_rows(np.column_stack([setting, likelihood.y[:runs]]))
    readings_differ = np.bincount(setting[first])[setting] > 1
    distinct = np.union1d(first, np.flatnonzero(readings_differ))
    if len(distinct) <= LEAST_SAMPLE:
        return distinct
    x = apart(likelihood.x[distinct], likelihood.process.frame.choices)
    size = int(np.clip(len(x) // SAMPLE_ONE_IN, LEAST_SAMPLE, MOST_SAMPLE))
    scattered = np.random.default_rng(0).choice(len(x), size // SCATTER_ONE_IN, replace=False)
    tree = scipy.spatial.KDTree(x, balanced_tree=False)
    centres = np.append(scattered[: size // CLUSTER], _sharpest(tree, likelihood.y[distinct]))
    _, clusters = tree.query(x[centres], CLUSTER)
    return distinct[np.union1d(scattered, clusters)]


def _sharpest(tree: "scipy.spatial.KDTree", y: np.ndarray) -> np.ndarray:
    """Runs that stand out along with a few neighbours: a narrow peak must not be missed."""
    _, near = tree.query(tree.data, CLUSTER)
    contrast = np.abs(y - np.median(y[near], axis=1))
    shared = np.sort(contrast[near[:, : CLUSTER // 2]], axis=1)[:, -SHARED_BY]
    return np.argsort(-shared)[:SHARPEST]


def _quietened(likelihood: Likelihood, z: np.ndarray, grades: np.ndarray) -> np.ndarray:
    """With less noise, while the runs then foretell each other clearly better.

    A few scan lines that clash raise the likeliest noise, and would blur the map everywhere.
    """
    names = likelihood.hyperparameters.free_names
    if "noise" not in names or not likelihood.model.local_scale:
        return z
    runs = np.flatnonzero(grades == np.median(grades))[::JUDGE_ONE_IN]
    best, least_error = z, np.inf
    for step in range(QUIETER):
        trial = z - step * QUIETER_BY * (np.arange(len(z)) == names.index("noise"))
        errors, _ = vecchia(likelihood, trial, grades).predicted_by_others(runs)
        error = np.abs(errors).mean()
        if error > CLEARLY_BETTER * least_error or not likelihood.constraints.hold_at(trial):
            break
        best, least_error = trial, error
    return best
