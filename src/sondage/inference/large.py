"""A belief for many runs, in time and memory that grow in proportion to them.

The hyperparameters are learnt from a sample of the runs. The posterior then takes in all of them,
through nearest neighbours or through anchors, whichever is closer to the exact one.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from sondage import evenly
from sondage.gp.approximate import Approximate
from sondage.gp.inducing import Anchors, Inducing
from sondage.gp.nearby import Nearby
from sondage.gp.noise import SUSPICIOUS
from sondage.inference.likelihood import Likelihood, log_normal
from sondage.inference.local import NEIGHBOURS, Judged, LocalScale, Stretches, apart
from sondage.inference.mode import ROUNDS, SUSPICION, TOLERANCE, quick_groups, scanned
from sondage.inference.objective import Objective
from sondage.inference.outliers import COMPANY, allowance, log_chances, medians, neighbours
from sondage.inference.particles import Cloud
from sondage.inference.spreading import spread

SAMPLE, CLUSTER, SHARPEST = (6000, 20_000), 16, 4  # runs
CANDIDATES, PROBES = 2000, 256
ANCHORS = 300  # at most, for each variable: more would be slower than neighbours, and no better
CLOSE, BETTER = 0.01, 0.7  # the anchors' remainder, over the variance that neighbours leave
SWEEPS, QUIETER = 5, 4
BLOCK = 4096


def sample_of(likelihood: Likelihood, runs: int) -> np.ndarray:
    """Of the first `runs`: scattered ones for the long lengths, and clusters for the short."""
    # A record that stands twice is no evidence that there is no noise.
    runs_and_readings = np.column_stack([likelihood.x[:runs], likelihood.y[:runs]])
    distinct = evenly.distinct_rows(runs_and_readings)[0]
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


def objective_on(likelihood: Likelihood, grades: np.ndarray) -> Objective:
    sample = likelihood.on(runs := sample_of(likelihood, len(grades)))
    return Objective(sample, grades[runs], quick_groups(sample))


def find_mode(
    likelihood: Likelihood, z: np.ndarray, grades: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Approximate]:
    """As `mode.find_mode`. The grades of all the runs follow once z is known."""
    objective = objective_on(likelihood, grades)
    sample, starts = objective.likelihood, [z, *scanned(objective.likelihood, z, objective.grades)]
    z = max((objective.climb(start, TOLERANCE) for start in starts), key=lambda end: end[1])[0]
    for suspicion in [SUSPICION] + [0.0] * (ROUNDS - 1):
        before = objective.grades
        objective.grades = _regraded(sample, _nearby(sample, z, before), before, suspicion)[0]
        if np.mean(objective.grades != before) < 1e-3 * (suspicion == 0):
            break
        z = objective.climb(z, TOLERANCE)[0]
    z = _quietened(sample, z, objective.grades)
    grades, member = _regraded(likelihood, _nearby(likelihood, z, grades), grades)
    if anchors := _anchors(member):
        other_grades, other = _regraded(likelihood, Inducing.like(member, anchors), grades)
        # Anchors would smooth away a narrow peak, of which the kernel may know little.
        sound = likelihood.model.outliers.inflation[grades] < SUSPICIOUS
        if np.linalg.norm(other.left_out[0, sound]) <= np.linalg.norm(member.left_out[0, sound]):
            grades, member = other_grades, other
    return z, grades, member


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
        error = np.abs(_nearby(likelihood, trial, grades).predicted_by_others(runs)[0]).mean()
        if error > 0.985 * best[1] or not likelihood.constraints.allow(trial[None])[0]:
            break
        best = trial, error
    return best[0]


def saved(member: Approximate) -> dict[str, np.ndarray]:
    anchors = {"anchors": member.anchors.x} if isinstance(member, Inducing) else {}
    return {"left_out": member.left_out} | anchors


def restored(likelihood: Likelihood, cloud: Cloud, arrays: Mapping[str, np.ndarray]) -> Approximate:
    member = replace(_nearby(likelihood, cloud.z[0], cloud.grades[0]), left_out=arrays["left_out"])
    if "anchors" not in arrays:
        return member
    return Inducing.like(member, Anchors.at(member.process, member.theta, arrays["anchors"]))


def extended(
    likelihood: Likelihood, member: Approximate, grades: np.ndarray, scale: np.ndarray
) -> tuple[np.ndarray, Approximate]:
    """With the new runs, each graded by how the old ones foretell it, given the local `scale`."""
    new = slice(len(grades), None)
    at, y = member.at(likelihood.x[new]), likelihood.y[new]
    variances = likelihood.model.outliers.variances(likelihood.ordinary_noise(member.theta, new)[0])
    variances += (scale * (at.variance + member.jitter(at.x))).T
    logs = log_normal((y - at.mean).T, variances) + likelihood.grade_prior[new]
    grades = likelihood.allowed(np.append(grades, logs.argmax(axis=1))[None])[0]
    noise = likelihood.noise(member.theta, grades[None])[0]
    return grades, member.extended(at, y, noise[new]).with_noise(noise)


def by_stretches(likelihood: Likelihood, member: Nearby, runs: int) -> Stretches:
    """Some of the first `runs` as they are foretold with a tenth left out, in stretches as read."""
    left = np.arange(runs) // max(int(np.sqrt(runs)) // 3, 1) % 10 == 4
    kept, held = np.flatnonzero(~left), np.flatnonzero(left)[:: 1 + runs // 10 // CANDIDATES]
    others = replace(
        member,
        **{name: getattr(member, name)[kept] for name in ("x", "residual", "noise")},
        left_out=member.left_out[:, kept],
    )
    # Where lines cross, the neighbours' own errors would give away what was left out.
    at = others.at(member.x[held])
    around = KDTree(others.x, balanced_tree=False).query(at.x, min(NEIGHBOURS, len(kept)))[1]
    errors, response = _assessed(others, np.unique(around)).left_out
    alone = Judged(
        np.arange(len(kept)), errors, response + member.jitter(others.x)[0], others.noise
    )
    errors = member.residual[held] + member.prior_mean(at.x) - at.mean
    judged = Judged(held, errors[0], (at.variance + member.jitter(at.x))[0], member.noise[held])
    return Stretches(judged, LocalScale(likelihood.on(kept), alone)(at.x))


def _nearby(likelihood: Likelihood, z: np.ndarray, grades: np.ndarray) -> Nearby:
    process, theta, x = likelihood.process, likelihood.theta(z[None]), likelihood.x[: len(grades)]
    residual = likelihood.y[: len(x)] - process.centre(x)(theta).values[0]
    noise = likelihood.noise(theta, grades[None])[0]
    return Nearby(process, theta, x, residual, noise, np.zeros((2, len(x))))


def _anchors(member: Approximate) -> Anchors | None:
    """Those that stand for the runs, unless they would leave more unknown than neighbours do."""
    runs = len(member.x)
    drawn = np.random.default_rng(0).choice(runs, min(PROBES + CANDIDATES, runs), replace=False)
    probes, candidates = np.split(drawn, [min(PROBES, runs // 2)])
    left = member.left_out[1].mean()
    x, most = member.x[candidates], ANCHORS * member.x.shape[1]
    anchors = Anchors.among(member.process, member.theta, x, CLOSE * left, most)
    return anchors if anchors.split(member.x[probes])[1].mean() < BETTER * left else None


def _assessed(member: Approximate, runs: np.ndarray | None = None) -> Approximate:
    """With `left_out` up to date at these runs, or at all."""
    runs = np.arange(len(member.x)) if runs is None else runs
    blocks, left_out = np.split(runs, range(BLOCK, len(runs), BLOCK)), member.left_out.copy()
    left_out[:, runs] = np.hstack(spread(member.predicted_by_others, blocks))
    return replace(member, left_out=left_out)


def _regraded(
    likelihood: Likelihood, member: Approximate, grades: np.ndarray, suspicion: float = 0.0
) -> tuple[np.ndarray, Approximate]:
    """Each run's median grade. An outlier makes its neighbours look wrong, so worst first."""
    doubting, member = likelihood.model.outliers.inflation >= SUSPICIOUS, _assessed(member)
    if len(doubting) == 1:
        return grades, member
    runs, nearest = np.arange(len(grades)), neighbours(member)

    def change(wanted: np.ndarray) -> tuple[np.ndarray, Approximate]:
        after = member.with_noise(likelihood.noise(member.theta, wanted[None])[0])
        moved = np.abs(np.log((after.noise + 1e-12) / (member.noise + 1e-12))) > 1
        stale = np.flatnonzero(moved[nearest].any(axis=1) | doubting[wanted] | waiting)
        return wanted, _assessed(after, stale)

    for _ in range(SWEEPS):
        state = likelihood, member, grades[None], member.leave_one_out()
        logs = log_chances(*state)[0] + suspicion * doubting
        gains = logs[runs, wanted := medians(logs)] - logs[runs, grades]
        accused = doubting[wanted] & ~doubting[grades]
        waiting = accused & (gains < (gains * accused)[nearest].max(axis=1))
        if (wanted == grades).all():
            break
        grades, member = change(np.where(waiting, grades, wanted))
    if likelihood.model.local_scale:
        # Only with the outliers set aside does it show which of them have company.
        state = likelihood, member, grades[None], member.leave_one_out()
        grades, member = change(medians(log_chances(*state, allowance(*state, nearest))[0]))
    return grades, member
