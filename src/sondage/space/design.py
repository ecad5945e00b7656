"""Maximum-projection designs (Joseph, Gul and Ba, 2015), chosen from a pool of feasible points."""

import numpy as np

from sondage.space.space import Space

SWEEPS = 3
PLANNED_AT_ONCE = 24
LARGEST_EXPONENT = 690  # a million such terms still fit in a float


def default_size(space: Space) -> int:
    """From 8 runs, to 12 from four variables on, and enough for each choice to be tried once."""
    free = int((space.counts > 1).sum())
    return max(min(2 * free + 4, 12), 8, int(space.counts[space.is_choice].max(initial=0)) + 2)


def centre_replicates(size: int) -> int:
    return 3 if size >= 8 else size // 4


def max_projection(space: Space, pool: np.ndarray, fixed: np.ndarray, count: int) -> np.ndarray:
    """Indices of up to `count` pool points that best complete the design begun by `fixed`.

    Minimises Σ over pairs of 1 / Π over variables of (gap + 1 / levels)², by exchange, among the
    designs that use each choice's levels most evenly.
    """
    codes = space.encode(pool)
    floor = np.maximum(1 / space.counts, 1e-4)
    # With many variables, two points that nearly coincide would overflow the square.
    power = min(2, LARGEST_EXPONENT / np.log((0.3 + floor) / floor).sum())

    def costs(point: np.ndarray) -> np.ndarray:
        """What the point adds to each pool point: choices in common, and the criterion."""
        gaps = np.abs(codes - point)
        shared = (gaps[:, space.is_choice] == 0).sum(axis=1)
        gaps[:, space.is_choice] = gaps[:, space.is_choice] > 0
        log_distance = np.log((gaps + floor) / (0.3 + floor)).sum(axis=1)
        return np.array([shared, np.exp(-power * log_distance)])

    base = sum((costs(point) for point in space.encode(fixed)), np.zeros((2, len(pool))))
    count = min(count, len(pool), PLANNED_AT_ONCE)
    chosen, added = np.full(count, -1), np.zeros((count, 2, len(pool)))
    for _ in range(SWEEPS):
        for slot in range(count):
            chosen[slot], added[slot] = -1, 0
            shared, criterion = base + added.sum(axis=0)
            shared[chosen[chosen >= 0]] = np.inf
            balanced = np.flatnonzero(shared == shared.min())
            chosen[slot] = balanced[criterion[balanced].argmin()]
            added[slot] = costs(codes[chosen[slot]])
    return chosen
