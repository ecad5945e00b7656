"""How much may still be had anywhere, from joint draws of the response (Wilson, 2024)."""

from collections.abc import Callable

import numpy as np

from sondage.decide.limits import Limits
from sondage.decide.search import Search, distinct, top
from sondage.surrogate.mixture import Mixture

CONFIDENCE = 0.9
DRAWS, MEMBERS, SCREENING_MEMBERS = 480, 48, 6
POOL, FROM_AFAR = 768, 96  # points from all over, and the most promising of them that are kept
NEARBY, RADII = 14, (0.015, 0.05, 0.12, 0.3)  # around the decision, at each radius

Hope = Callable[[Mixture, np.ndarray], np.ndarray]  # how good some codes might prove, at best


def remaining(
    search: Search, decision: np.ndarray, merit: Callable[[np.ndarray], np.ndarray], hope: Hope
) -> float:
    """The decision's distance from the optimum, as it is not exceeded with that confidence."""
    points = _rivals(search, decision, hope)
    model, codes = search.mixture.thinned(MEMBERS), search.domain.space.encode(points)
    merits = merit(model.sample(codes, DRAWS, search.rng))
    leads = (merits - merits[:, :1]) * _kept(search.limits, points, search.rng)
    return float(np.quantile(leads.max(axis=1), CONFIDENCE))


def _rivals(search: Search, decision: np.ndarray, hope: Hope) -> np.ndarray:
    """The decision, and then the points that are likeliest to beat it."""
    domain, few = search.domain, search.mixture.thinned(SCREENING_MEMBERS)

    def promise(points: np.ndarray) -> np.ndarray:
        is_possible = search.limits.chance(points) > (1 - CONFIDENCE) / 2
        return np.where(is_possible, hope(few, domain.space.encode(points)), -np.inf)

    pool = np.vstack([domain.sample(POOL, search.rng), search.tried])
    afar = top(pool, promise(pool), FROM_AFAR)
    radii = np.repeat(RADII, NEARBY)[:, None]
    nearby = domain.around(np.tile(decision, (len(radii), 1)), radii, search.rng)
    return np.vstack([decision, distinct(np.vstack([search.climbed(promise, afar), nearby]))])


def _kept(limits: Limits, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Whether each point keeps to the limits in each draw. Neighbours do so together."""
    return rng.random((DRAWS, 1)) < limits.chance(points)
