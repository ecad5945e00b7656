"""Readings are the data as inference takes them. They know their scale and their repeats."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import scipy

from sondage.gp.bends import Span
from sondage.lazy import cached_property

SAME_SETTING = 0.01  # of each range: what was achieved on a repeat is never quite the same
AGREEMENT = 0.25  # of a reading's distance from the median
MODESTY = 0.4  # spreads: untried settings are expected to do this much worse than those sought out
FAR = 6.0  # a gap of this many times the span of the readings inside it sets a reading apart
TOO_FEW = 4  # distinct values: among no more than these, none is set apart
SHOULDER = 0.1  # of a far reading's height: if the nearest run has more, the two are a peak
ABSURD = 1e6  # times the gap that sets a reading apart: beyond it, none is a peak
FLANK = 2.1 * SAME_SETTING  # a neighbour this close can bear a run out
ALIKE = 0.6  # of the sum of two such runs' heights: the most by which they may differ
NOISES_IN_SPREAD = 10  # stated standard deviations, where the readings are all the same
MANY = 3000  # readings of a map, beyond which its posterior is approximate
SAME_AMONG_MANY = 0.3  # of the spacing that so many runs would have on a grid
TWINS, SCATTER_FROM = 4, 64  # the repeats of a run that are compared with it, if there are many
MARKS, FEWEST_MARKS = 32, 4  # distinct values that stand for all; the fewest that can show a bend
ROOM = 0.05  # of the gap to the next value: the least from an end to a pole
RESOLUTION = 1e-12  # of the range: a pole any nearer would be lost in rounding
ROOM_IN_NOISE = 3.0  # stated standard deviations, within which a bend must be nearly straight
BEYOND = 1.0  # times the readings' range: how far past them a bend goes on curving
BY_RUN = ("x", "y", "variance", "times", "sides")


class Scaling(NamedTuple):
    centre: float
    spread: float
    span: Span | None = None  # if the scale may bend

    def suits(self, wanted: "Scaling", factor: float) -> bool:
        shift = abs(wanted.centre - self.centre) / self.spread
        return 1 / factor < wanted.spread / self.spread < factor and shift < factor


@dataclass(frozen=True)
class Readings:
    x: np.ndarray  # (runs, variables): 0 to 1, or the index of a choice
    y: np.ndarray
    variance: np.ndarray  # as stated, or NaN
    sought: bool = False  # were the runs chosen in the hope of high readings?
    mapped: bool = False  # or to cover the space, with a second look at any surprise?
    times: np.ndarray = field(default_factory=lambda: np.empty(0))  # in runs; none if unknown
    sides: np.ndarray = field(default_factory=lambda: np.empty(0))  # +1 if y is only a lower bound
    quantum: float = 0.0  # what one count is worth, if the stated noise shows them to be counts
    is_flag: bool = False  # is it 0 or 1 by nature?

    def __post_init__(self) -> None:
        for name in ("times", "sides"):
            if not len(getattr(self, name)):
                object.__setattr__(self, name, np.zeros(len(self.y)))

    def __len__(self) -> int:
        return len(self.y)

    def continues(self, earlier: "Readings") -> bool:
        if (self.quantum, self.is_flag) != (earlier.quantum, earlier.is_flag):
            return False
        pairs = ((getattr(self, name), getattr(earlier, name)) for name in BY_RUN)
        return all(np.array_equal(new[: len(earlier)], old, equal_nan=True) for new, old in pairs)

    def on(self, runs: np.ndarray) -> "Readings":
        return replace(self, **{name: getattr(self, name)[runs] for name in BY_RUN})

    @property
    def has_signal(self) -> bool:
        return len(self) > 1 and bool(np.ptp(self.y) > 0 or np.ptp(self.sides) > 0)

    @property
    def are_many(self) -> bool:
        return self.mapped and len(self) > MANY

    @property
    def tolerance(self) -> float:
        """Runs this close are at the same setting. Among many, mere neighbours are closer still."""
        spacing = len(self) ** (-1 / self.x.shape[1])
        return min(SAME_SETTING, SAME_AMONG_MANY * spacing) if self.are_many else SAME_SETTING

    def _pairs_within(self, gap: float) -> np.ndarray:
        return scipy.spatial.KDTree(self.x).query_pairs(gap, np.inf, output_type="ndarray").T

    @cached_property
    def _heights(self) -> np.ndarray:
        return self.y - np.median(self.y)

    @cached_property
    def _twins(self) -> tuple[np.ndarray, np.ndarray]:
        """Each run and each run at the same setting, itself included."""
        if self.are_many:
            # Cells of a fixed size, and only a few from each, so the pairs stay in proportion.
            cells = np.rint(self.x * 2 ** np.ceil(-np.log2(self.tolerance)))
            keys = cells @ np.random.default_rng(0).random(cells.shape[1])
            order = np.argsort(keys, kind="stable")
            pairs = np.hstack([[order[:-k], order[k:]] for k in range(1, TWINS + 1)])
            first, second = pairs[:, keys[pairs[0]] == keys[pairs[1]]]
        else:
            first, second = self._pairs_within(SAME_SETTING)
        runs = np.arange(len(self))
        return np.hstack([runs, first, second]), np.hstack([runs, second, first])

    @cached_property
    def repeats(self) -> tuple[np.ndarray, np.ndarray]:
        """For each run, itself included: the runs at its setting, and how many agree with it."""
        run, other = self._twins
        agree = np.abs(self.y[run] - self.y[other]) <= AGREEMENT * np.abs(self._heights[run])
        return np.bincount(run), np.bincount(run, agree)

    def at_setting(self, counted: np.ndarray) -> np.ndarray:
        """For each run: how many of these are at its setting."""
        run, other = self._twins
        return np.bincount(run, counted[other])

    @cached_property
    def confirmed(self) -> np.ndarray:
        """Runs that their repeats bear out. These are real, however little the model likes them."""
        made, agreeing = self.repeats
        return (agreeing >= 2) & (3 * agreeing > 2 * made)

    def same_setting(self, runs: Sequence[int]) -> np.ndarray:
        """Which runs repeat any of these."""
        gaps = np.abs(self.x[list(runs), None] - self.x).max(axis=2)
        return (gaps <= SAME_SETTING).any(axis=0)

    def trusted(self, locally: bool) -> np.ndarray:
        """Runs that cannot be outliers: exact ones if not absurd, and any that others bear out.

        Only a model that judges `locally` needs the latter. Any other can have a peak there.
        """
        exact = (self.variance == 0) & self.believable
        return exact | self._flanked | (locally and self.confirmed)

    @cached_property
    def _flanked(self) -> np.ndarray:
        """On a map, runs with no repeat, but a close neighbour that stands out as much."""
        if not self.mapped or self.are_many:
            return np.zeros(len(self), bool)
        run, other = self._pairs_within(FLANK)
        mine, theirs = self._heights[run], self._heights[other]
        alike = np.abs(mine - theirs) < ALIKE * np.abs(mine + theirs)
        flanked = np.isin(np.arange(len(self)), [run[alike], other[alike]])
        flanked[np.concatenate([run[:0], *self.replicates])] = False
        return flanked & self.believable

    @cached_property
    def replicates(self) -> list[np.ndarray]:
        """The runs at each setting that has several, with no tolerance."""
        order = np.lexsort(self.x.T)
        same = np.pad((self.x[order[1:]] == self.x[order[:-1]]).all(axis=1), 1)
        return [order[a : b + 1] for a, b in np.flatnonzero(np.diff(same)).reshape(-1, 2)]

    @cached_property
    def credible_variance(self) -> np.ndarray:
        """As stated, except that repeats which claim to be exact and differ get their scatter."""
        variance = self.variance.copy()
        if not (variance == 0).any():
            return variance
        for runs in self.replicates:
            exact = runs[self.variance[runs] == 0]
            if len(exact) > 1:
                gaps = np.abs(self.y[exact, None] - self.y[exact[:SCATTER_FROM]])
                variance[exact] = np.median(gaps, axis=1) ** 2
        return variance

    def scaling(self, robust: bool, bends: bool = False) -> Scaling:
        y = np.unique(self.y[self.believable] if robust else self.y)
        # Identical readings hold no hint of a scale but their stated noise, or their own size.
        noise = NOISES_IN_SPREAD * float(np.sqrt(np.nan_to_num(self.variance).max()))
        spread = float(np.std(y - y[0])) or noise or abs(float(y[0])) or 1.0
        lean = MODESTY * spread if self.sought and self.has_signal else 0.0
        return Scaling(float(np.mean(y)) - lean, spread, self._span(y) if bends else None)

    def _span(self, values: np.ndarray) -> Span | None:
        """Of the distinct believable values."""
        if len(values) < FEWEST_MARKS:
            return None
        low, high = float(values[0]), float(values[-1])
        near = self.y[np.abs(self._heights) < ABSURD * (high - low)]
        reach = BEYOND * float(np.ptp(near))
        rooms = self._room(low, values[1]), self._room(high, values[-2])
        marks = values[np.linspace(0, len(values) - 1, min(MARKS, len(values))).round().astype(int)]
        return Span(low, high, *rooms, low - reach, high + reach, tuple(marks.tolist()))

    def _room(self, end: float, next_value: float) -> float:
        noise = np.sqrt(np.nan_to_num(self.variance[self.y == end]).max())
        digits = RESOLUTION * np.ptp(self.y[self.believable])
        return float(max(ROOM * abs(end - next_value), ROOM_IN_NOISE * noise, digits))

    def _middle_half(self) -> tuple[np.ndarray, int, int]:
        """The distinct values, and the ends of their middle half. Each setting weighs the same."""
        values, places = np.unique(self.y, return_inverse=True)
        if len(values) <= TOO_FEW:
            return values, 0, len(values) - 1
        weights = np.zeros(len(values))
        np.maximum.at(weights, places, 1 / self.repeats[0])
        trim = min((weights.sum() + 1) / 4, weights.sum() / 3)
        below, above = (int((np.cumsum(weights[::way]) <= trim).sum()) for way in (1, -1))
        return values, below, len(values) - 1 - above

    @cached_property
    def believable(self) -> np.ndarray:
        """Grows outward from the middle half of the distinct values, and halts at a far gap.

        A quantile or a MAD would shrink to the noise once a search crowds its optimum, or to 0 when
        many readings tie.
        """
        values, low, high = self._middle_half()
        while True:
            reach = FAR * (values[high] - values[low])
            wider = (
                int(np.searchsorted(values, values[low] - reach)),
                int(np.searchsorted(values, values[high] + reach, side="right")) - 1,
            )
            if wider == (low, high):
                break
            low, high = wider
        inside = (self.y >= values[low]) & (self.y <= values[high])
        # On a map, a far reading is a peak if the run nearest to it stands out too.
        far = np.flatnonzero(~inside & (np.abs(self._heights) < ABSURD * reach))
        if self.mapped and len(far):
            _, nearest = scipy.spatial.KDTree(self.x, balanced_tree=False).query(
                self.x[far], 2, p=np.inf
            )
            other = np.where(nearest[:, 0] == far, nearest[:, 1], nearest[:, 0])
            inside[far] = self._heights[other] / self._heights[far] > SHOULDER
        return inside
