"""Searches from many starts find the distinct optima, and Hessians say what kind each is."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.special import softmax

from sondage.inference.executors import spread
from sondage.inference.likelihood import Likelihood, log_sum
from sondage.inference.mode import TOLERANCE, quick_groups, scanned, search_groups
from sondage.inference.objective import Objective
from sondage.lazy import cached_property

MOST_STARTS, BUDGET = 8, 1e8  # by default; the budget is of starts × hyperparameters × runs²
FINE = 1e-4  # the tolerance of a last climb, in log posterior
HOPELESS = 100.0  # log posterior below the best: not worth a Hessian
FLAT = 2.0  # curvature: the prior gives 1, so below this the data say less than the prior
LEAST_CURVATURE = 0.25  # so that no spread is over twice the prior's
LOOSE = 0.05  # of a prior's variance: with more along flat directions, a value is not pinned down
ESCAPES = 5  # from saddles, in one search
ESCAPE_STEPS = np.outer([1, -1], 0.3 ** np.arange(5))  # in z, either way from a saddle
FINGERPRINT_RUNS, SAME = 48, 0.02  # optima are one if their fingerprints differ by less


@dataclass(frozen=True)
class Optimum:
    """An optimum is where a search ended, with the eigenvalues of the log posterior's Hessian.

    With each prior's sd as the unit, they are −1 along a direction of which the data say nothing.
    `unpinned` names the hyperparameters that move along such flat directions.
    """

    values: dict[str, float]
    log_posterior: float
    kind: str  # "maximum", "flat ridge" or "saddle"
    unpinned: tuple[str, ...]
    starts: int  # how many of the searches ended here
    saddles_escaped: int
    eigenvalues: np.ndarray = field(repr=False)
    directions: np.ndarray = field(repr=False)
    z: np.ndarray = field(repr=False)

    @cached_property
    def spreads(self) -> np.ndarray:
        """The normal approximation's sd along each direction: at most twice the prior's."""
        return np.maximum(-self.eigenvalues, LEAST_CURVATURE) ** -0.5

    @property
    def log_mass(self) -> float:
        """Laplace's estimate of the evidence that lies around it."""
        return self.log_posterior + float(np.log(self.spreads).sum())


def examined(objective: Objective, z: np.ndarray) -> Optimum:
    known = objective.likelihood.hyperparameters
    curvatures, directions = np.linalg.eigh(objective.curvature(z))
    flat = curvatures < FLAT
    wandering = known.coupled(directions.T).T[:, flat] ** 2 @ (1 / np.maximum(curvatures[flat], 1))
    values = known.in_units(z[None])[0, known.free].tolist()
    return Optimum(
        values=dict(zip(known.free_names, values, strict=True)),
        log_posterior=float(objective(z)[0]),
        kind="saddle" if (curvatures < 0).any() else "flat ridge" if flat.any() else "maximum",
        unpinned=tuple(np.array(known.free_names)[wandering > LOOSE].tolist()),
        starts=1,
        saddles_escaped=0,
        eigenvalues=-curvatures,
        directions=directions,
        z=z,
    )


def summit(objective: Objective, z: np.ndarray, curvature: np.ndarray | None = None) -> Optimum:
    """Climb, and from a saddle go on along the direction in which it curves upward."""
    for escaped in range(ESCAPES + 1):
        found = examined(objective, objective.climb(z, FINE, curvature).z)
        found = replace(found, saddles_escaped=escaped)
        if found.kind != "saddle":
            break
        ways = found.z + np.outer(ESCAPE_STEPS, found.directions[:, 0])
        heights = [objective.tried(way)[0] for way in ways]
        if max(heights) <= found.log_posterior:
            is_rounding = found.eigenvalues[0] < 1 + 1e-6 * abs(found.eigenvalues[-1])
            return replace(found, kind="flat ridge") if is_rounding else found
        z = ways[np.argmax(heights)]
        curvature = (found.directions * found.eigenvalues) @ found.directions.T
    return found


def find_optima(
    likelihood: Likelihood,
    z: np.ndarray,
    grades: np.ndarray,
    count: int | None,
    rng: np.random.Generator,
) -> list[Optimum]:
    """Best first. The `count` starts are `z`, a scan about it, and draws from the prior."""
    count = count or _affordable(len(grades), len(z))
    exact = Objective(likelihood, grades)
    groups = quick_groups(likelihood)
    quick = Objective(likelihood, grades, groups) if groups else exact
    rough = quick if search_groups(likelihood) else exact
    starts = [z, *scanned(likelihood, z, grades), *likelihood.constraints.draws(count, rng)][:count]
    ends = spread(partial(rough.climb, tolerance=TOLERANCE), starts)
    ends.sort(key=lambda end: -end.height)
    fingerprints: list[np.ndarray] = []
    optima: list[Optimum] = []

    def counted(z: np.ndarray) -> bool:
        """Whether z is a known optimum, which is then credited with one more start."""
        mine = _fingerprint(likelihood, z)
        for i, other in enumerate(fingerprints):
            if np.abs(mine - other).max() < SAME:
                optima[i] = replace(optima[i], starts=optima[i].starts + 1)
                return True
        return False

    for end, height in ends:
        if height < ends[0].height - HOPELESS or counted(end):
            continue
        guess = quick.curvature(end) if groups else None
        found = summit(exact, end, guess)
        if not counted(found.z):
            optima.append(found)
            fingerprints.append(_fingerprint(likelihood, found.z))
    true = [found for found in optima if found.kind != "saddle"]
    return sorted(true or optima, key=lambda found: -found.log_posterior)


def _affordable(runs: int, size: int) -> int:
    """Each distinct optimum costs a Hessian, which is a gradient or two for each hyperparameter."""
    return int(np.clip(BUDGET // (max(size, 1) * runs**2), 1, MOST_STARTS))


def _fingerprint(likelihood: Likelihood, z: np.ndarray) -> np.ndarray:
    """What z implies at some runs. Mirror images, such as heights of the other sign, share it."""
    x = likelihood.x[:: 1 + len(likelihood.x) // FINGERPRINT_RUNS]
    theta = likelihood.theta(z[None])
    covariance = likelihood.process.matrix(theta, x, x)[0]
    variance = covariance.diagonal()
    differences = np.maximum(np.add.outer(variance, variance) - 2 * covariance, 0)
    noise = likelihood.unstated_noise(x)(theta).values[0]
    mean = likelihood.process.centre(x)(theta).values[0]
    return np.hstack([np.log(np.hstack([differences.ravel(), variance, noise]) + 1e-6) / 2, mean])


def laplace_draws(
    optima: list[Optimum], count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draws of z in mirrored pairs, and the log of the prior's density over theirs."""
    size = len(optima[0].z)
    shares = softmax([found.log_mass for found in optima])
    widening = 1 + 1 / (size + 1)  # a posterior's tails are heavier than its curvature says
    pairs = (count + 1) // 2
    homes = rng.choice(len(optima), pairs, p=shares).repeat(2)[:count]
    white = (rng.normal(size=(pairs, 1, size)) * [[1], [-1]]).reshape(-1, size)[:count]
    z = np.empty((count, size))
    for home, found in enumerate(optima):
        steps = white[homes == home] * found.spreads * widening
        z[homes == home] = found.z + steps @ found.directions.T
    densities = [
        -0.5 * (((z - found.z) @ found.directions / (found.spreads * widening)) ** 2).sum(axis=1)
        - np.log(found.spreads * widening).sum()
        for found in optima
    ]
    mixed = log_sum(np.transpose(densities) + np.log(shares + 1e-300))
    return z, -0.5 * (z**2).sum(axis=1) - mixed
