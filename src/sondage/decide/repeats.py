"""Readings that deserve another run before they are believed or set aside."""

import numpy as np

from sondage.decide.state import Proposal, State
from sondage.space.domains import clearance, distances, settable

MAX_REPEATS = 4  # of a reading that looks too good
LOOKS = 3  # on a map: the readings at one place
RECENT = 200  # of many runs, those that may get another look
BACKLOG, TURN = 8, 4  # with more doubted runs than this, only one run in so many looks again
NEARBY = 0.1  # of a range: a look from further away says nothing of a sharp feature


def too_good(state: State) -> Proposal | None:
    """A suspicious reading that would be the best if true: it may be a narrow peak."""
    readings = state.model.possible_peaks(MAX_REPEATS)
    return _repeat(state, readings, "looks too good to be true", "a narrow peak")


def lone_breach(state: State) -> Proposal | None:
    """A run that would be the best, but for a broken limit that the model cannot account for."""
    if not (doubted := state.limits.breached(only_open=True)):
        return None
    fitted = state.model.fitted
    would_lead = fitted > fitted[state.eligible].max(initial=-np.inf)
    readings = np.flatnonzero(would_lead & np.isin(state.model.runs, doubted)).tolist()
    return _repeat(state, readings, "broke a limit that it was not expected to", "a real edge")


def _repeat(state: State, readings: list[int], doubt: str, if_true: str) -> Proposal | None:
    """Of the first that can be run again."""
    model, space = state.model, state.where.space
    tried = space.pin(state.history.tried)  # a run is repeated in the present context
    for i in readings:
        point = settable(state.where, tried[[i]])
        if np.isnan(point).any() or not clearance(space, point, _barred(state))[0]:
            continue
        gaps = distances(space, point, tried)[0]
        if gaps[i] <= model.same_setting and _is_unsettled(state, i, gaps):
            run = model.runs[i]
            why = f"A repeat of run {run}, which {doubt}: it is either {if_true} or a bad reading."
            return Proposal(point[0], "check", why, checks=run, doubt=doubt)
    return None


def _is_unsettled(state: State, reading: int, gaps: np.ndarray) -> bool:
    """A repeat in another context is no twin of the reading, but it is all that can be had."""
    tried, model = state.history.tried, state.model
    repeats = np.flatnonzero(gaps <= model.same_setting)
    last_gap = distances(state.where.space, tried[[reading]], tried[repeats[-1:]])[0, 0]
    return len(repeats) < MAX_REPEATS and last_gap <= model.same_setting


def unexplained(state: State) -> Proposal | None:
    """On a map, any doubted reading may be a sharp feature. The nearest point to it will tell."""
    model, tried, space = state.model, state.history.tried, state.where.space
    doubted, barred = model.possible_features(RECENT), _barred(state)
    # A model that doubts a whole edge must not spend every run on it.
    if len(doubted) > BACKLOG and (len(tried) + len(barred)) % TURN:
        return None
    for i in doubted:
        here = tried[[i]]
        looked = clearance(space, here, np.vstack([tried[i + 1 :], barred]))[0]
        if looked <= model.same_setting:
            continue
        made = (distances(space, here, tried) <= model.same_setting).sum()
        if made >= LOOKS or np.isnan(point := settable(state.where, here)).any():
            continue
        if distances(space, here, point)[0, 0] < min(0.99 * looked, NEARBY):
            run = model.runs[i]
            why = f"A second look at run {run}: it is either a sharp feature or a bad reading."
            return Proposal(point[0], "check", why, checks=run)
    return None


def _barred(state: State) -> np.ndarray:
    return np.vstack([state.history.pending, state.history.failures.informative])
