"""The runs that need no model: the initial design and the largest gap. And whole batches."""

from contextlib import suppress

import numpy as np

from sondage.decide.costs import short_path
from sondage.decide.state import DESIGNING, FAILURE_RADIUS, Proposal, State
from sondage.errors import Exhausted
from sondage.space import design
from sondage.space.domains import clearance, distances

DESIGN_POOL = 1024  # points, among which a design's are chosen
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


def initial(state: State, replicates: int) -> Proposal | None:
    """The design ends with so many `replicates` of its centre."""
    history = state.history
    left = state.problem.initial_runs - len(history.tried) - len(history.pending)
    if left <= 0:
        return None
    centres = _centres(state, min(replicates - history.centres_asked, left))
    if len(centres) == left:
        why = "Initial design: a centre point, replicated to measure the noise."
        return Proposal(centres[0], "centre", why)
    point = _space_filling(state, left - len(centres), centres)
    return (
        None if point is None else Proposal(point, "design", "Initial design: it fills the space.")
    )


def gap(state: State) -> Proposal | None:
    point = _space_filling(state, 1, state.history.tried[:0])
    if point is None and (point := _least_repeated(state)) is None:
        return None
    if not state.is_informed:
        return Proposal(point, "no signal", "It fills the largest gap.")
    why = "No run is expected to gain anything, so this one fills the largest gap."
    return Proposal(point, "gap", why, gain=0.0)


def _centres(state: State, count: int) -> np.ndarray:
    none = state.history.tried[:0]
    # Exact readings need no replicates, and a row on offer may not be there a second time.
    if count <= 0 or state.problem.offered or state.is_exact.any():
        return none
    centres = np.tile(state.domain.middle(), (count, 1))
    room = clearance(state.domain.space, centres, state.history.failures.informative)
    return centres if (room > FAILURE_RADIUS).any() else none


def _space_filling(state: State, count: int, planned: np.ndarray) -> np.ndarray | None:
    """The first of `count` new points that best fill the gaps between all the runs."""
    space, history = state.domain.space, state.history
    taken = np.vstack([history.tried, history.pending, history.failures.all, planned])
    pool = state.where.sample(DESIGN_POOL, state.rng(DESIGNING))
    if len(taken):
        pool = state.quick_limits.likely(pool[clearance(space, pool, taken) > 0])
    if not len(pool):
        return None
    if len(taken) > PROJECTED and count == 1:
        return pool[clearance(space, pool, taken).argmax()]
    chosen = pool[design.max_projection(space, pool, taken, count)]
    cheapness = state.per_cost(lambda points: np.ones(len(points)))
    return chosen[cheapness(chosen).argmax()]


def _least_repeated(state: State) -> np.ndarray | None:
    """Once all has been tried: the noisy setting that has had the fewest runs."""
    pool = state.usable(state.where.sample(DESIGN_POOL, state.rng(DESIGNING)))
    if not len(pool):
        return None
    runs = np.vstack([state.history.tried, state.history.failures.all])
    return pool[(distances(state.domain.space, pool, runs) == 0).sum(axis=1).argmin()]
