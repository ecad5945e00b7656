"""Even draws from a feasible region that may be a tiny share of the unit cube.

This is subset simulation: a population is confined to ever smaller violations, and is spread out
again after each cut by a random walk that keeps the uniform distribution.
"""

from collections.abc import Callable

import numpy as np

POPULATION = 2048
KEPT_SHARE = 0.3
MAX_CUTS = 200
BLIND_ROUNDS = 24  # a yes-or-no rule shows no way in, so only more draws can find one


def feasible_draws(
    violations: Callable[[np.ndarray], np.ndarray], size: int, rng: np.random.Generator
) -> np.ndarray:
    """Rows of the unit cube where all `violations` (rows, rules) are 0; no rows on failure."""
    draws = rng.random((POPULATION, size))
    first = violations(draws)
    if (feasible := ~first.any(axis=1)).mean() >= KEPT_SHARE:
        return draws[feasible]
    typical = [np.median(v[seen]) if (seen := (v > 0) & (v < np.inf)).any() else 1 for v in first.T]

    def violation(rows: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return (violations(rows) / typical).sum(axis=1)

    amounts, limit, blind = violation(draws), np.inf, 0
    for _ in range(MAX_CUTS):
        # Less than a thousandth of progress is the approach to a violation that cannot be cured.
        better = amounts[amounts < 0.999 * limit]
        if len(better):
            limit = min(np.quantile(amounts, KEPT_SHARE, method="lower"), better.max())
            kept = rng.choice(np.flatnonzero(amounts <= limit), POPULATION)
            draws, amounts = draws[kept], amounts[kept]
        elif (blind := blind + 1) > BLIND_ROUNDS:
            break
        steps = 1 if not len(better) else 8 + size if limit else 16 + 6 * size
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
    blind = rng.choice(count, count // 5, replace=False)
    steps[blind] = rng.normal(size=(len(blind), size)) * 10 ** rng.uniform(-3, 0, (len(blind), 1))
    # Half of the steps change few variables, which is what succeeds near many bounds at once.
    share = np.where(rng.random((count, 1)) < 0.5, 1, 2 / size)
    return draws + steps * (rng.random(draws.shape) < share)
