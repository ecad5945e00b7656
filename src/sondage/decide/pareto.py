"""Several goals at once, and targets: the front, and the expected gain in its hypervolume.

Each goal has a utility on its scaled problem: the response, or minus its distance from a target.
The space that the front does not dominate is cut into boxes. With independent results, the gain is
Σ over boxes Π over goals (excess over the box's lower side − excess over its upper side).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from sondage.decide.strategies.optimum import Objective
from sondage.evenly import thinned
from sondage.surrogate.mixture import Mixture

MEMBERS = 8
KNOWN = 0.01  # of the noise variance
MOST = (1, 200, 60, 30)  # points of the front that bound the boxes, by the number of goals
MARGIN = 1.0  # spreads: how far below the front's worst the volume is counted
CLEAR = 2.0  # standard deviations of a difference: any less is a tie
LOPSIDED = 6.0  # times what is lost in the tied goals, in spreads: a gain that is no trade-off


@dataclass(frozen=True)
class Aim:
    goal: Objective
    model: Mixture

    def beyond(self, pending: np.ndarray, front: np.ndarray) -> "Aim":
        """With the open runs made, and the front as if known: a repeat there widens nothing."""
        # Late in a large batch it is the open runs that decide, and fewer members will do.
        few = self.model.thinned(max(MEMBERS - len(pending) // 6, 2))
        return replace(self, model=few.fantasise(pending).fantasise(front, KNOWN))

    def utility(self, x: np.ndarray) -> np.ndarray:
        """Its expectation."""
        model = self.model
        return model.weights @ self.goal.utility(model.frame, *model.moments(x))

    def excess(self, x: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """E max(0, utility − level): (levels, points)."""
        model = self.model
        return model.weights @ self.goal.excess(
            model.frame, *model.moments(x), levels[:, None, None]
        )


def undominated(values: np.ndarray) -> np.ndarray:
    """The indices of the rows that no other is as good as in every column; of equals, the first."""
    left, kept = np.lexsort(-values.T[::-1]), []
    while len(left):
        kept.append(left[0])
        left = left[(values[left] > values[left[0]]).any(axis=1)]
    return np.array(kept, dtype=int)


def unbeaten(values: np.ndarray, sds: np.ndarray) -> np.ndarray:
    """The undominated rows, less those that only a tie keeps there. Their order is the same.

    A row is beaten by one that leads it clearly in some column, and by far more than it trails in
    the others, where the two cannot be told apart. Neighbours on a dense front trade like for like.
    """
    front, kept = undominated(values), list[int]()
    # Whatever beats a row has a larger sum. Only kept rows judge, or ties would add up in a chain.
    for row in front[np.argsort(-values[front].sum(axis=1))]:
        leads = values[kept] - values[row]
        margins = CLEAR * np.hypot(sds[kept], sds[row])
        losses = np.maximum(-leads, 0)
        is_no_worse = (losses <= margins).all(axis=1)
        needed = np.maximum(margins, LOPSIDED * losses.sum(axis=1, keepdims=True))
        is_better = (leads > needed).any(axis=1)
        if not (is_no_worse & is_better).any():
            kept.append(row)
    return front[np.isin(front, kept)]


def boxes(front: np.ndarray, reference: np.ndarray) -> list[list[tuple[float, float]]]:
    """Each box's two sides in each goal, by slicing along the last."""
    if len(reference) == 1:
        return [[(front.max(initial=reference[0]), np.inf)]]
    found, cuts = [], [reference[-1], *np.unique(front[:, -1]), np.inf]
    for low, high in pairwise(cuts):
        above = front[front[:, -1] >= high, :-1]
        found += [[*box, (low, high)] for box in boxes(above[undominated(above)], reference[:-1])]
    return found


def hypervolume_improvement(
    aims: Sequence[Aim], front: np.ndarray, reference: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    front = front[thinned(len(front), MOST[len(aims) - 1])]
    sides = np.array(boxes(front, reference)).transpose(1, 2, 0)  # (goals, 2, boxes)
    tables = [np.unique(own, return_inverse=True) for own in sides]

    def gain(x: np.ndarray) -> np.ndarray:
        volume = np.ones((sides.shape[2], len(x)))
        for aim, (levels, index) in zip(aims, tables, strict=True):
            excess = np.vstack([aim.excess(x, levels[:-1]), np.zeros(len(x))])  # the last is inf
            lower, upper = index.reshape(2, -1)
            volume *= np.maximum(excess[lower] - excess[upper], 0)
        return volume.sum(axis=0)

    return gain
