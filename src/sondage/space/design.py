"""A maximum-projection design (Joseph, Gul and Ba, 2015) is chosen from among feasible points."""

import numpy as np

from sondage.space.space import Space

SWEEPS = 3  # of exchanges
PLANNED_AT_ONCE = 24  # runs
LEAST_GAP = 1e-4  # of a range: what stands for 1 / levels where the levels are many
TYPICAL_GAP = 0.3  # of a range: gaps are divided by it, to keep their product near 1
LARGEST_EXPONENT = 690  # a million such terms still fit in a float


def max_projection(space: Space, pool: np.ndarray, fixed: np.ndarray, count: int) -> np.ndarray:
    """Indices of up to `count` pool points that best complete the design begun by `fixed`.

    Minimises Σ over pairs of 1 / Π over variables of (gap + 1 / levels)², by exchange, among the
    designs that use each choice's levels most evenly.
    """
    shares = space.shares(pool)
    floor = np.maximum(1 / space.counts, LEAST_GAP)
    # With many variables, two points that nearly coincide would overflow the square.
    power = min(2, LARGEST_EXPONENT / np.log((TYPICAL_GAP + floor) / floor).sum())

    def costs(point: np.ndarray) -> np.ndarray:
        """What the point adds to each pool point: choices in common, and the criterion."""
        gaps = np.abs(shares - point)
        shared = (gaps[:, space.is_choice] == 0).sum(axis=1)
        gaps[:, space.is_choice] = gaps[:, space.is_choice] > 0
        log_distance = np.log((gaps + floor) / (TYPICAL_GAP + floor)).sum(axis=1)
        return np.array([shared, np.exp(-power * log_distance)])

    base = sum((costs(point) for point in space.shares(fixed)), np.zeros((2, len(pool))))
    count = min(count, len(pool), PLANNED_AT_ONCE)
    chosen, added = np.full(count, -1), np.zeros((count, 2, len(pool)))
    for _ in range(SWEEPS):
        for slot in range(count):
            chosen[slot], added[slot] = -1, 0
            shared, criterion = base + added.sum(axis=0)
            shared[chosen[chosen >= 0]] = np.inf
            balanced = np.flatnonzero(shared == shared.min())
            chosen[slot] = balanced[criterion[balanced].argmin()]
            added[slot] = costs(shares[chosen[slot]])
    return chosen
