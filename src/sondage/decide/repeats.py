"""Readings that deserve another run before they are believed or set aside."""

import numpy as np

from sondage.inference.belief import Belief
from sondage.inference.readings import SAME_SETTING
from sondage.space.domains import Domain, clearance, distances, settable

MAX_REPEATS = 4
LOOKS, RECENT = 3, 200  # on a map: the readings at one place, and the runs that may get another
BACKLOG, TURN = 8, 4  # with more doubted runs than this, only one run in so many looks again
NEARBY = 0.1  # of a range

Repeat = tuple[np.ndarray, int]  # a point, and the index of the reading


def too_good(
    belief: Belief, tried: np.ndarray, pending: np.ndarray, where: Domain
) -> Repeat | None:
    """A suspicious reading that would be the best if true: it may be a narrow peak."""
    readings, suspicious = belief.likelihood.readings, belief.suspicious.copy()
    made, agreeing = readings.repeats
    # Two gross errors agree by chance too often for a peak to rest on two readings alone.
    suspicious |= readings.same_setting(belief.likelihood.peaks) & (made < 3)
    to_beat = readings.y[~suspicious].max(initial=-np.inf)
    unsettled = (2 * agreeing > made) & (made < MAX_REPEATS)
    for run in np.flatnonzero(suspicious & (readings.y > to_beat) & unsettled).tolist():
        point = settable(where, tried[[run]])
        gaps = distances(where.space, point, np.vstack([tried[run], pending]))[0]
        if not np.isnan(point).any() and gaps[0] <= SAME_SETTING and (gaps[1:] > 0).all():
            return point[0], run
    return None


def unexplained(
    belief: Belief, tried: np.ndarray, pending: np.ndarray, where: Domain
) -> Repeat | None:
    """On a map, any doubted reading may be a sharp feature. The nearest point to it will tell."""
    readings, doubted = belief.likelihood.readings, np.flatnonzero(belief.doubted)
    # Among many runs, most of the old ones have neighbours enough to judge them by.
    doubted = doubted[doubted >= (len(readings) - RECENT) * readings.are_many]
    # A model that doubts a whole edge must not spend every run on it.
    if len(doubted) > BACKLOG and (len(tried) + len(pending)) % TURN:
        return None
    for run in doubted.tolist():
        here, since = tried[[run]], np.vstack([tried[run + 1 :], pending])
        looked = clearance(where.space, here, since)[0]
        if looked <= readings.tolerance:
            continue
        made = (distances(where.space, here, tried) <= readings.tolerance).sum()
        if made >= LOOKS or np.isnan(point := settable(where, here)).any():
            continue
        if distances(where.space, here, point)[0, 0] < min(0.99 * looked, NEARBY):
            return point[0], run
    return None
