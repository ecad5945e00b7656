"""What a run costs, given where the last one was, and short paths through several."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from sondage import checks
from sondage.errors import SondageError
from sondage.parts import Own, named
from sondage.space.space import Space

Price = Callable[[np.ndarray, np.ndarray], np.ndarray]  # rows of starts and of ends -> their costs

FEWEST_TIMED = 8  # moves to fit to; until then every run costs the same
USUAL_MISFIT = 0.2  # in log time: the Cauchy loss discounts a misfit beyond it
LOG_SHARE = -1.0  # of a typical run's time: the first guess for the run itself and for each axis
SHRINKAGE = 0.01  # towards that guess, which settles the times that the moves leave open
ROUNDING = 1e-9  # of a step's cost: a smaller saving is none, so that reversals come to an end


def _moves(space: Space, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """In each variable's own unit. To change a choice is to move by 1."""
    gaps = np.abs(end - start)
    return np.where(space.is_choice, gaps > 0, gaps)


def _timed(moves: np.ndarray, per_run: float, paces: np.ndarray, together: bool) -> np.ndarray:
    times = moves * paces
    return per_run + (times.max(axis=-1) if together else times.sum(axis=-1))


@named("cost", "travel")
@dataclass(frozen=True)
class Travel:
    """`per_run` plus the time to move there, at a `speed` for each variable that takes any.

    Axes move `together`, so the slowest decides, or else one after another.
    """

    speed: Mapping[str, float]
    per_run: float = 1.0
    together: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.speed, Mapping) or not isinstance(self.together, bool):
            raise SondageError(
                'Travel must be like sd.Travel(speed={"x": 5, "y": 5}, per_run=1.0).'
            )
        for name, speed in self.speed.items():
            checks.positive(speed, f"The speed of {name}")
        checks.positive(self.per_run, "per_run")

    def price(self, space: Space) -> Price:
        for name in self.speed:
            checks.among(name, space.variables, "The speed's variable")
        paces = np.array([1 / self.speed.get(name, np.inf) for name in space.variables])
        return lambda start, end: _timed(
            _moves(space, start, end), self.per_run, paces, self.together
        )


@named("cost", "learn")
@dataclass(frozen=True)
class Learnt:
    """A `Travel` that is fitted to the times between runs."""

    def fitted(
        self, space: Space, start: np.ndarray, end: np.ndarray, seconds: np.ndarray
    ) -> Travel:
        """In logs and with a robust loss, so that a night's pause counts for little."""
        if len(seconds) < FEWEST_TIMED:
            return Travel({})
        from scipy.optimize import least_squares

        moves, typical = _moves(space, start, end), float(np.median(seconds))
        usual = np.maximum(moves.mean(axis=0), 1e-300)

        def misfit(logs: np.ndarray, together: bool) -> np.ndarray:
            times = _timed(moves / usual, np.exp(logs[0]), np.exp(logs[1:]), together)
            return np.append(np.log(times * typical / seconds), SHRINKAGE * (logs - LOG_SHARE))

        first = np.full(len(space) + 1, LOG_SHARE)
        fits = {
            together: least_squares(
                misfit, first, loss="cauchy", f_scale=USUAL_MISFIT, args=(together,)
            )
            for together in (True, False)
        }
        together = min(fits, key=lambda way: fits[way].cost)
        per_run, *times = typical * np.exp(fits[together].x)
        speeds = zip(space.variables, usual / times, moves.max(axis=0), strict=True)
        return Travel(
            {name: float(speed) for name, speed, moved in speeds if moved}, float(per_run), together
        )


class OwnCost(Own, role="cost"):
    """`function(start, end)` of two mappings of settings. It must be above 0, also for no move."""

    def price(self, space: Space) -> Price:
        def one(start: np.ndarray, end: np.ndarray) -> float:
            with checks.blaming(f"The cost {self.label}"):
                found = self(space.settings(start), space.settings(end), **self.options)
            return checks.positive(found, f"The cost {self.label}")

        return lambda start, end: np.array(list(map(one, *np.broadcast_arrays(start, end))))


def short_path(start: np.ndarray, points: np.ndarray, price: Price) -> np.ndarray:
    """An order for the points: the nearest each time, then stretches reversed while that helps."""
    places = np.vstack([start, points])
    costs = np.array([price(place[None], places) for place in places])
    path, left = [0], list(range(1, len(places)))
    while left:
        path.append(left.pop(int(costs[path[-1], left].argmin())))
    # A last place that is free to reach leaves the end of the path open.
    order, costs = np.append(path, len(places)), np.pad(costs, (0, 1))
    improved = True
    while improved:
        improved = False
        for i in range(1, len(points)):
            before, first, lasts, afters = order[i - 1], order[i], order[i + 1 : -1], order[i + 2 :]
            inner = order[i:-2]
            saved = (
                costs[before, first]
                + costs[lasts, afters]
                - costs[before, lasts]
                - costs[first, afters]
            )
            # The stretch is now walked backwards, which may be dearer.
            saved += np.cumsum(costs[inner, lasts] - costs[lasts, inner])
            if saved.max() > ROUNDING * costs[before, first]:
                end = i + 2 + int(saved.argmax())
                order[i:end] = order[i:end][::-1]
                improved = True
    return order[1:-1] - 1
