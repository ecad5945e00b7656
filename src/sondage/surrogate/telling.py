"""Readings tell more than their numbers: which are only bounds, if they are counts, and when."""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from sondage.gp.frame import Frame
from sondage.gp.links import Logarithm

FLAG_FROM = 3  # readings of each of its two values
NOTHING, TINY = 0.01, 1e-300  # of the largest reading: the most that 0 stands for in a logarithm
SHOWN_OVER = 3.0  # the ratio of readings, over which a constant variance would not pass for that
ONE_WAY, BY_CHANCE = 0.8, 0.003  # a sorted sheet's share of steps one way; how rare that must be


class Told(NamedTuple):
    """One result's usable readings, in the user's units."""

    runs: np.ndarray
    codes: np.ndarray
    values: np.ndarray
    variances: np.ndarray  # as they were stated, or NaN
    sides: np.ndarray  # of censored readings
    asked: np.ndarray  # was each run the campaign's own suggestion?


def bounded(told: Told, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """The values and their sides, with those that an end of the scale has cut off as censored."""
    values, sides = told.values, told.sides.copy()
    for side, end in zip((-1, 1), frame.possible, strict=True):
        # Counts have their own law at 0, and a reading past the end shows that nothing cuts them.
        if end != frame.link.least and not (side * (values - end) > 0).any():
            sides[values == end] = side
    if isinstance(frame.link, Logarithm) and (is_nothing := values <= 0).any():
        least = min(values[~is_nothing].min(initial=np.inf), NOTHING * values.max())
        values = np.where(is_nothing, max(least, TINY), values)
        sides[is_nothing] = -1
    return values, sides


def is_flag(told: Told) -> bool:
    """Whether the readings say yes or no, as 1 or 0."""
    values, counts = np.unique(told.values, return_counts=True)
    is_plain = not told.sides.any() and not (told.variances > 0).any()
    return is_plain and values.tolist() == [0, 1] and bool(counts.min() >= FLAG_FROM)


def quantum(values: np.ndarray, variances: np.ndarray) -> float:
    """What one count is worth, if the stated variances are in proportion to the readings; or 0.

    Such error bars give low readings too much weight, and 0 ± 0 would pass for exact.
    """
    counted = values > 0
    if not counted.any() or (values < 0).any() or not (variances[counted] > 0).all():
        return 0.0
    ratios = variances[counted] / values[counted]
    has_exact_zero = (variances[~counted] == 0).any()
    is_shown = has_exact_zero or values.max() > SHOWN_OVER * values[counted].min()
    # A constant or a relative error would make the ratio vary as much as the readings do.
    is_proportional = np.ptp(np.log(ratios)) <= np.ptp(np.log(values[counted])) / 2
    return float(f"{ratios.min():.3g}") if is_shown and is_proportional else 0.0


def times(told: Told) -> np.ndarray:
    """Run numbers, from 0. Outside rows that are sorted by their result all count as their last."""
    order = np.argsort(told.runs)
    found = told.runs[order] - told.runs.min(initial=1.0 * told.runs.max(initial=0))
    edges = np.flatnonzero(np.diff(~told.asked[order], prepend=False, append=False))
    for start, end in edges.reshape(-1, 2):
        if _are_sorted(told.values[order[start:end]]):
            found[start:] -= np.minimum(found[start:] - found[start], found[end - 1] - found[start])
    return found[np.argsort(order)].astype(float)


def _are_sorted(values: np.ndarray) -> bool:
    """Also within groups, such as each solvent's rows."""
    steps = np.diff(values)
    one_way, moves = max((steps > 0).sum(), (steps < 0).sum()), np.count_nonzero(steps)
    return bool(one_way >= ONE_WAY * moves and bdtrc(one_way - 1, moves, 0.5) < BY_CHANCE)
