"""Subset simulation (Au and Beck, 2001) draws evenly from a region, however small a share it is.

A population in the unit cube is confined to ever smaller violations, and is spread out again after
each cut by a random walk that keeps the uniform distribution.
"""

from collections.abc import Callable

import numpy as np

POPULATION = 2048
KEPT_SHARE = 0.3  # of the population, at each cut
MAX_CUTS = 200
PROGRESS = 0.999  # of the last limit: less progress is the approach to a violation with no cure
BLIND_ONE_IN = 5  # of the proposals
FEW_MOVED = 2  # variables, on average, in a sparse step
BLIND_ROUNDS = 24  # a yes-or-no rule shows no way in, so only more draws can find one


def feasible_draws(
    violations: Callable[[np.ndarray], np.ndarray], size: int, rng: np.random.Generator
) -> np.ndarray:
    """Rows of the unit cube where all `violations` (rows, rules) are 0; no rows on failure."""
    draws = rng.random((POPULATION, size))
    first = violations(draws)
    feasible = ~first.any(axis=1)
    if feasible.mean() >= KEPT_SHARE:
        return draws[feasible]
    broken = [amounts[(amounts > 0) & (amounts < np.inf)] for amounts in first.T]
    typical = [np.median(amounts) if len(amounts) else 1 for amounts in broken]

    def violation(rows: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return (violations(rows) / typical).sum(axis=1)

    amounts = violation(draws)
    limit, blind = np.inf, 0
    for _ in range(MAX_CUTS):
        better = amounts[amounts < PROGRESS * limit]
        if len(better):
            limit = min(np.quantile(amounts, KEPT_SHARE, method="lower"), better.max())
            kept = rng.choice(np.flatnonzero(amounts <= limit), POPULATION)
            draws, amounts = draws[kept], amounts[kept]
            steps = 8 + size if limit else 16 + 6 * size  # the last walk gives the draws
        elif blind < BLIND_ROUNDS:
            blind += 1
            steps = 1
        else:
            break
        for _ in range(steps):
            proposals = _proposals(draws, rng)
            inside = np.flatnonzero(((proposals >= 0) & (proposals < 1)).all(axis=1))
            proposed = violation(proposals[inside])
            moved = inside[proposed <= limit]
            draws[moved], amounts[moved] = proposals[moved], proposed[proposed <= limit]
        if limit == 0:
            return draws
    return draws[:0]


def _proposals(draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Symmetric steps: along the gap between two other members, or blindly at any scale."""
    count, size = draws.shape
    steps = (rng.permutation(draws) - rng.permutation(draws)) * rng.random((count, 1))
    blind = rng.choice(count, count // BLIND_ONE_IN, replace=False)
    steps[blind] = rng.normal(size=(len(blind), size)) * 10 ** rng.uniform(-3, 0, (len(blind), 1))
    # Half of the steps change few variables, which is what succeeds near many bounds at once.
    share = np.where(rng.random((count, 1)) < 0.5, 1, FEW_MOVED / size)
    return draws + steps * (rng.random(draws.shape) < share)
