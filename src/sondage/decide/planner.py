"""The runs that need no model: the initial design and the largest gap. And whole batches."""

from contextlib import suppress

import numpy as np

from sondage.decide.costs import short_path
from sondage.decide.search import distinct
from sondage.decide.state import DESIGNING, Proposal, State
from sondage.decide.stopping import runs_to_exclude
from sondage.errors import Exhausted
from sondage.space import design
from sondage.space.domains import Domain, clearance, distances

DESIGN_POOL = 1024  # points, among which a design's are chosen
GAPS = 6  # the largest, of which the cheapest is filled if runs have a cost
PROJECTED = 300  # runs: beyond them every projection is full, and the plain distance will do


def batch(first: State, count: int) -> list[Proposal]:
    """Up to `count`, each chosen with the earlier ones open, and in an order that is cheap."""
    proposals, state = [first.proposal], first
    with suppress(Exhausted):
        while len(proposals) < count:
            state = state.after(proposals[-1])
            proposals.append(state.proposal)
    if not first.problem.price or len(proposals) == 1:
        return proposals
    points = np.array([proposal.point for proposal in proposals])
    start = np.vstack([first.history.position, points])[0]
    return [proposals[i] for i in short_path(start, points, first.problem.price)]


def initial(state: State, margin: float) -> Proposal | None:
    """The design keeps a `margin`, as a share of each range, from the edges."""
    history = state.history
    left = state.problem.initial_runs - len(history.tried) - len(history.pending)
    if left <= 0 or (point := _space_filling(state, left, margin)) is None:
        return None
    return Proposal(point, "design", "Initial design: it fills the space.")


def seeking(state: State) -> Proposal | None:
    """A model of mere noise would chase it, so the design goes on until something stands out."""
    runs = len(state.history.tried)
    if runs >= runs_to_exclude(state.domain.space) or not state.model.is_mere_noise():
        return None
    if (point := _filling_a_gap(state, state.strategy.design_margin(runs))) is None:
        return None
    why = "The readings differ by no more than their noise, so this one fills the largest gap."
    return Proposal(point, "no signal", why)


def gap(state: State) -> Proposal | None:
    point = _filling_a_gap(state)
    if point is None and (point := _least_repeated(state)) is None:
        return None
    if not state.is_informed:
        return Proposal(point, "no signal", "It fills the largest gap.")
    why = "No run is expected to gain anything, so this one fills the largest gap."
    return Proposal(point, "gap", why, gain=0.0)


def _filling_a_gap(state: State, margin: float = 0.0) -> np.ndarray | None:
    return _space_filling(state, GAPS if state.problem.price else 1, margin)


def _space_filling(state: State, count: int, margin: float = 0.0) -> np.ndarray | None:
    """The first of `count` new points that best fill the gaps between all the runs."""
    space, history = state.domain.space, state.history
    taken = np.vstack([history.tried, history.pending, history.failures.all])
    pool = state.where.sample(DESIGN_POOL, state.rng(DESIGNING))

    def untried(points: np.ndarray) -> np.ndarray:
        if not len(taken):
            return points
        return state.quick_limits.likely(points[clearance(space, points, taken) > 0])

    inner = untried(_drawn_in(state.where, pool, margin)) if margin else pool[:0]
    pool = inner if len(inner) >= count else untried(pool)
    if not len(pool):
        return None
    if len(taken) > PROJECTED and count == 1:
        return pool[clearance(space, pool, taken).argmax()]
    chosen = pool[design.max_projection(space, pool, taken, count)]
    cheapness = state.per_cost(lambda points: np.ones(len(points)))
    return chosen[cheapness(chosen).argmax()]


def _drawn_in(where: Domain, points: np.ndarray, margin: float) -> np.ndarray:
    """Towards the middle, as far as steps and rules allow."""
    space = where.space
    shares, middle = space.shares(points), space.shares(where.middle()[None])
    shares = shares + 2 * margin * ~space.is_choice * (middle - shares)
    inner = where.nearest(space.at(shares))
    return distinct(inner[where.allows(inner)])


def _least_repeated(state: State) -> np.ndarray | None:
    """Once all has been tried: the noisy setting that has had the fewest runs."""
    pool = state.usable(state.where.sample(DESIGN_POOL, state.rng(DESIGNING)))
    if not len(pool):
        return None
    runs = np.vstack([state.history.tried, state.history.failures.all])
    return pool[(distances(state.domain.space, pool, runs) == 0).sum(axis=1).argmin()]
