"""Which run comes next, and why: the initial design, a repeat, the acquisition, or a gap."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sondage.decide.acquisitions import EGU, Acquisition, ExpectedImprovement, Integrated
from sondage.decide.costs import Price
from sondage.decide.mapping import best_site
from sondage.decide.search import Search, Worth
from sondage.decide.survey import Survey
from sondage.errors import Exhausted, SondageError
from sondage.inference.belief import Belief
from sondage.inference.readings import SAME_SETTING
from sondage.lazy import cached_property
from sondage.space import design
from sondage.space.domains import Domain, Listed, distances, settable

APART = 0.03  # of a range: open runs are kept this far apart while there is room
FAILING = 0.1  # of a range: the reach of a repeated failure
NEGLIGIBLE = 1e-6  # of the readings' spread
DESIGN_POOL = 1024
MAX_REPEATS = 4


@dataclass(frozen=True)
class Proposal:
    point: np.ndarray
    motive: str  # "design", "centre", "no signal", "check", "gain", "score" or "gap"
    gain: float | None = None  # in the user's units
    checks: int | None = None  # the index of the reading that a "check" repeats
    score: float | None = None  # of an acquisition that is not itself the gain


@dataclass(frozen=True)
class Planner:
    """All that a decision rests on. Its answers depend on nothing else, nor on their order."""

    domain: Domain
    acquisition: Acquisition
    initial_runs: int
    seed: tuple[int, ...]
    belief: Belief | None  # None until two readings differ
    survey: Survey | None
    maps: bool  # is the goal the whole space, and not an optimum?
    tried: np.ndarray  # the points of the readings, in their order
    exact: np.ndarray  # for each reading: is its stated noise 0?
    pending: np.ndarray
    failed: np.ndarray
    centres_asked: int
    price: Price | None
    last: np.ndarray  # where the instrument was last: one row, or none
    offered: Listed | None = None  # narrows the next run, but not the final decision

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([*self.seed, purpose, len(self.pending)])

    def _search(self, belief: Belief, purpose: int) -> Search:
        # A setting with nothing but suspicious readings has not been tried in earnest.
        points = self._settable[~belief.suspicious]
        tried = points[~np.isnan(points[:, 0])]
        return Search(
            self.domain, self.acquisition, belief.mixture, tried, self._rng(purpose), self._per_cost
        )

    @property
    def position(self) -> np.ndarray:
        """Where the instrument will be once the open runs are done: one row, or none."""
        return np.vstack([self.last, self.pending])[-1:]

    def _per_cost(self, worth: Worth) -> Worth:
        if (price := self.price) is None or not len(self.position):
            return worth

        def rate(points: np.ndarray) -> np.ndarray:
            if (scores := worth(points)).min() < 0:
                raise SondageError("A cost can only divide an acquisition that is never negative.")
            return scores / price(self.position, points)

        return rate

    @cached_property
    def _settable(self) -> np.ndarray:
        return settable(self.domain, self.tried)

    def decision(self, belief: Belief) -> np.ndarray:
        return self._search(belief, purpose=1).decision()

    def after(self, proposal: Proposal) -> "Planner":
        """With the proposal open."""
        centres = self.centres_asked + (proposal.motive == "centre")
        pending = np.vstack([self.pending, proposal.point])
        return replace(self, pending=pending, centres_asked=centres)

    @property
    def _where(self) -> Domain:
        return self.offered or self.domain

    @cached_property
    def _failing(self) -> np.ndarray:
        """Failed runs with another failure nearby. A lone one is put down to the instrument."""
        nearby = distances(self.domain.space, self.failed, self.failed) <= FAILING
        return self.failed[nearby.sum(axis=1) > 1]

    def _usable(self, points: np.ndarray, apart: float = 0.0) -> np.ndarray:
        """The points that are not open already, nor known exactly, nor known to fail."""
        known = self.tried[self.exact]
        for taken, gap in ((self.pending, apart), (known, 0.0), (self._failing, FAILING)):
            if len(taken):
                points = points[distances(self.domain.space, points, taken).min(axis=1) > gap]
        return points

    @cached_property
    def proposal(self) -> Proposal:
        """The one exit: whatever proposed the point, bounds, steps and rules are checked here."""
        steps = (
            (self._second_look, self._most_telling)
            if self.maps
            else (self._check, self._most_useful)
        )
        for propose in (self._initial, *steps, self._gap):
            if (found := propose()) and self._where.allows(found.point[None])[0]:
                return found
        raise Exhausted(
            "Nothing is left to try: each allowed setting is open, known exactly, or failing."
        )

    def _initial(self) -> Proposal | None:
        left = self.initial_runs - len(self.tried) - len(self.pending)
        if left <= 0:
            return None
        replicates = design.centre_replicates(self.initial_runs) - self.centres_asked
        # Exact readings need no replicates, and a row on offer may not be there a second time.
        replicates = (
            0 if self.maps or self.offered or self.exact.any() else min(max(replicates, 0), left)
        )
        if replicates == left:
            return Proposal(self.domain.middle(), "centre")
        centres = np.tile(self.domain.middle(), (replicates, 1)) if replicates else self.tried[:0]
        point = self._spread_out(left - replicates, centres)
        return None if point is None else Proposal(point, "design")

    def _spread_out(self, count: int, planned: np.ndarray) -> np.ndarray | None:
        """The first of `count` new points that best fill the gaps between all the runs."""
        space, taken = (
            self.domain.space,
            np.vstack([self.tried, self.pending, self.failed, planned]),
        )
        pool = self._where.sample(DESIGN_POOL, self._rng(purpose=2))
        if len(taken):
            pool = pool[distances(space, pool, taken).min(axis=1) > 0]
        if not len(pool):
            return None
        chosen = pool[design.max_projection(space, pool, taken, count)]
        return chosen[self._per_cost(lambda points: np.ones(len(points)))(chosen).argmax()]

    def _check(self) -> Proposal | None:
        """Repeat a suspicious reading that would be the best if true: it may be a narrow peak."""
        if self.belief is None:
            return None
        readings, suspicious = self.belief.likelihood.readings, self.belief.suspicious.copy()
        made, agreeing = readings.repeats
        # Two gross errors agree by chance too often for a peak to rest on two readings alone.
        suspicious |= readings.same_setting(self.belief.likelihood.peaks) & (made < 3)
        to_beat = readings.y[~suspicious].max(initial=-np.inf)
        unsettled = (2 * agreeing > made) & (made < MAX_REPEATS)
        for run in np.flatnonzero(suspicious & (readings.y > to_beat) & unsettled).tolist():
            point = settable(self._where, self.tried[[run]])[0]
            if np.isnan(point[0]):
                continue
            gaps = distances(
                self.domain.space, point[None], np.vstack([self.tried[run], self.pending])
            )
            if gaps[0, 0] <= SAME_SETTING and (gaps[0, 1:] > 0).all():
                return Proposal(point, "check", checks=run)
        return None

    def _most_useful(self) -> Proposal | None:
        if self.belief is None:
            return None
        search = self._search(self.belief, purpose=3)
        within = self.pending, self._where, partial(self._usable, apart=APART)
        steers = isinstance(self.acquisition, EGU | ExpectedImprovement)
        # Whatever steers, it is the gain in the best result that says when to stop.
        gain = self.acquisition if steers else EGU(self.acquisition.decisions)
        if (found := search.most_gainful(gain, *within)) is None:
            return None
        if not steers:
            chosen = search.highest(*within)
            return chosen and Proposal(chosen[0], "score", found[1], score=chosen[1])
        negligible = found[1] < NEGLIGIBLE * self.belief.likelihood.scaling.spread
        return None if negligible else Proposal(found[0], "gain", found[1])

    def _second_look(self) -> Proposal | None:
        """Measure again as near as can be to a doubted reading: it may be a sharp feature."""
        space = self.domain.space
        for run in np.flatnonzero(self.belief.doubted).tolist() if self.belief else ():
            here, since = (
                self.tried[[run]],
                np.vstack([self.tried[run + 1 :], self.pending, self.failed]),
            )
            looked = distances(space, here, since).min(initial=np.inf)
            if looked > SAME_SETTING:
                point = settable(self._where, here)
                if distances(space, here, point)[0, 0] < min(0.99 * looked, FAILING):
                    return Proposal(point[0], "check", checks=run)
        return None

    def _most_telling(self) -> Proposal | None:
        if self.belief is None or self.survey is None:
            return None
        if isinstance(self.acquisition, Integrated):
            mixture = self.belief.leading.awaiting(self.domain.space.encode(self.pending))
            survey = self.survey.given(mixture.members)
            found = best_site(
                survey, mixture, self.acquisition, self.offered, self._usable, self._per_cost
            )
        else:
            search = self._search(self.belief, purpose=3)
            found = search.highest(self.pending, self._where, self._usable)
        return found and Proposal(found[0], "score", score=found[1])

    def _gap(self) -> Proposal | None:
        point = self._spread_out(1, self.tried[:0])
        if point is None:
            # All has been tried, so repeat the noisy setting that has had the fewest runs.
            pool = self._usable(self._where.sample(DESIGN_POOL, self._rng(purpose=2)))
            if not len(pool):
                return None
            runs = np.vstack([self.tried, self.failed])
            point = pool[(distances(self.domain.space, pool, runs) == 0).sum(axis=1).argmin()]
        return Proposal(point, "gap", 0.0) if self.belief else Proposal(point, "no signal")
