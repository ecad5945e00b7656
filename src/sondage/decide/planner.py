"""Which run comes next, and why: the initial design, a repeat, the acquisition, or a gap."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sondage.decide import repeats
from sondage.decide.acquisitions import EGU, Acquisition, ExpectedImprovement, Integrated, Score
from sondage.decide.costs import Price
from sondage.decide.goals import Target
from sondage.decide.limits import Limits
from sondage.decide.mapping import best_site
from sondage.decide.pareto import MARGIN, Aim, gain_in_volume, undominated
from sondage.decide.search import Search, top
from sondage.errors import Exhausted, SondageError
from sondage.inference.belief import Belief
from sondage.lazy import cached_property
from sondage.space import design
from sondage.space.domains import Domain, Listed, clearance, distances, settable
from sondage.surrogate.survey import Sites

APART = 0.03  # of a range: open runs are kept this far apart while there is room
FAILING = 0.1  # of a range: the reach of a repeated failure, until a model knows better
NEGLIGIBLE = 1e-6  # of the readings' spread
DESIGN_POOL = 1024
PROJECTED = 300  # runs: beyond them every projection is full, and the plain distance will do
CONTENDERS = 128  # the best runs, which alone are weighed as decisions


@dataclass(frozen=True)
class Proposal:
    point: np.ndarray
    motive: str  # design, centre, no signal, check, limits, gain, front, score or gap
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
    belief: Belief | None  # of the first goal; None until two readings differ
    survey: Sites | None
    maps: bool  # is the goal the whole space, and not an optimum?
    aims: tuple[Aim, ...]  # for a target or several goals; none otherwise
    limits: Limits
    tried: np.ndarray  # the points of the readings, in their order
    exact: np.ndarray  # for each reading: is its stated noise 0?
    met: np.ndarray  # for each: were its results read to be within their limits?
    pending: np.ndarray
    failed: np.ndarray  # for reasons other than the instrument
    failing: np.ndarray  # those of them that the conditions are to blame for
    centres_asked: int
    price: Price | None
    last: np.ndarray  # where the instrument was last: one row, or none
    offered: Listed | None = None  # narrows the next run, but not the final decision

    @cached_property
    def proposal(self) -> Proposal:
        """The one exit: whatever proposed the point, bounds, steps and rules are checked here."""
        steer = (
            self._most_telling if self.maps else self._widest if self.aims else self._most_useful
        )
        informed = (self._check, self._within_limits, steer) if self.belief else ()
        for found in (step() for step in (self._initial, *informed, self._gap)):
            if found and self._where.allows(found.point[None])[0]:
                return found
        raise Exhausted(
            "Nothing is left to try: each allowed setting is open, known exactly, or failing."
        )

    def after(self, proposal: Proposal) -> "Planner":
        """With the proposal open."""
        centres = self.centres_asked + (proposal.motive == "centre")
        pending = np.vstack([self.pending, proposal.point])
        return replace(self, pending=pending, centres_asked=centres)

    def decision(self) -> np.ndarray:
        """The point to recommend."""
        # Seeded by the readings alone, or on a flat optimum a mere ask would move it.
        search = self._search(np.random.default_rng([self.seed[0], 1, len(self.tried)]))
        return search.nearest_to(self.aims[0].utility) if self.aims else search.decision()

    @cached_property
    def eligible(self) -> np.ndarray:
        """The readings whose settings could be recommended."""
        assert self.belief
        # A setting with nothing but suspicious readings has not been tried in earnest.
        sound = ~self.belief.suspicious & ~np.isnan(self.settable[:, 0])
        if self.limits.on_results:
            sound[sound] = self.limits.eligible(self.settable[sound], self.met[sound])
        return np.flatnonzero(sound)

    def front(self) -> np.ndarray:
        """The eligible readings that no other is expected to beat in every goal."""
        return self.eligible[undominated(self._utilities(self.settable[self.eligible]))]

    @property
    def position(self) -> np.ndarray:
        """Where the instrument will be once the open runs are done: one row, or none."""
        return np.vstack([self.last, self.pending])[-1:]

    @property
    def _where(self) -> Domain:
        return self.offered or self.domain

    @cached_property
    def settable(self) -> np.ndarray:
        """The tried points as they could be set now; NaN where they cannot."""
        return settable(self.domain, self.tried)

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([*self.seed, purpose, len(self.pending)])

    def _search(self, rng: np.random.Generator | None = None) -> Search:
        assert self.belief
        runs = self.eligible
        if len(runs) > CONTENDERS and not self.aims and not self.domain.space.is_pinned.any():
            runs = top(runs, self.belief.fitted[runs], CONTENDERS)
        tried, rng = self.settable[runs], rng or self._rng(purpose=3)
        return Search(
            self.domain,
            self.acquisition,
            self.belief.mixture,
            tried,
            rng,
            self._per_cost,
            self.limits,
        )

    def _per_cost(self, worth: Score) -> Score:
        if (price := self.price) is None or not len(self.position):
            return worth

        def rate(points: np.ndarray) -> np.ndarray:
            if (scores := worth(points)).min() < 0:
                raise SondageError("A cost can only divide an acquisition that is never negative.")
            return scores / price(self.position, points)

        return rate

    def _usable(self, points: np.ndarray, apart: float = 0.0) -> np.ndarray:
        """The points that are not open already, nor known exactly, nor likely to fail."""
        known, reach = self.tried[self.exact], 0.0 if self.limits.working else FAILING
        for taken, gap in ((self.pending, apart), (known, 0.0), (self.failing, reach)):
            if len(taken):
                points = points[clearance(self.domain.space, points, taken) > gap]
        return self.limits.likely(points)

    def _initial(self) -> Proposal | None:
        left = self.initial_runs - len(self.tried) - len(self.pending)
        if left <= 0:
            return None
        replicates = design.centre_replicates(self.initial_runs) - self.centres_asked
        # Exact readings need no replicates, and a row on offer may not be there a second time.
        if self.maps or self.offered or self.exact.any():
            replicates = 0
        centres = self.tried[:0]
        if replicates > 0:
            centres = np.tile(self.domain.middle(), (min(replicates, left), 1))
            centres = centres if len(self._clear_of_failures(centres)) else centres[:0]
        if len(centres) == left:
            return Proposal(centres[0], "centre")
        point = self._spread_out(left - len(centres), centres)
        return None if point is None else Proposal(point, "design")

    def _clear_of_failures(self, points: np.ndarray) -> np.ndarray:
        return points[clearance(self.domain.space, points, self.failing) > FAILING]

    def _spread_out(self, count: int, planned: np.ndarray) -> np.ndarray | None:
        """The first of `count` new points that best fill the gaps between all the runs."""
        space, taken = (
            self.domain.space,
            np.vstack([self.tried, self.pending, self.failed, planned]),
        )
        pool = self._where.sample(DESIGN_POOL, self._rng(purpose=2))
        if len(taken):
            pool = self.limits.likely(pool[clearance(space, pool, taken) > 0])
        if not len(pool):
            return None
        if len(taken) > PROJECTED and count == 1:
            return pool[clearance(space, pool, taken).argmax()]
        chosen = pool[design.max_projection(space, pool, taken, count)]
        return chosen[self._per_cost(lambda points: np.ones(len(points)))(chosen).argmax()]

    def _check(self) -> Proposal | None:
        assert self.belief
        if not self.maps and self.aims and isinstance(self.aims[0].goal, Target):
            return None
        seek = repeats.unexplained if self.maps else repeats.too_good
        found = seek(self.belief, self.tried, np.vstack([self.pending, self.failing]), self._where)
        return found and Proposal(found[0], "check", checks=found[1])

    def _within_limits(self) -> Proposal | None:
        """Until a run keeps to the limits on the results, nothing else matters."""
        if self.maps or not self.limits.on_results or len(self.eligible):
            return None
        search, centres = (
            self._search(),
            top(self.tried, self.limits.chance(self.tried), 4),
        )
        # With limits far out of reach every chance rounds to 0, and a gap is as good a guess.
        found = search.best(
            lambda points: np.ones(len(points)),
            centres,
            self._where,
            partial(self._usable, apart=APART),
        )
        return Proposal(found[0], "limits", score=found[1]) if found and found[1] > 1e-12 else None

    def _most_useful(self) -> Proposal | None:
        assert self.belief
        search = self._search()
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

    def _utilities(self, points: np.ndarray) -> np.ndarray:
        return np.column_stack([aim.utility(self.domain.space.encode(points)) for aim in self.aims])

    def _widest(self) -> Proposal | None:
        encode = self.domain.space.encode
        if not len(known := np.vstack([self.settable[self.eligible], self.pending])):
            return None
        front = undominated(utilities := self._utilities(known))
        # A lone target is still worth reading again, to learn how near it is.
        settled = encode(known[front] if len(self.aims) > 1 else known[:0])
        aims = [aim.beyond(encode(self.pending), settled) for aim in self.aims]
        gain = gain_in_volume(aims, utilities[front], utilities[front].min(axis=0) - MARGIN)
        usable = partial(self._usable, apart=APART)
        found = self._search().best(
            lambda points: gain(encode(points)), known[front], self._where, usable
        )
        if found is None or found[1] < NEGLIGIBLE:
            return None
        if len(aims) > 1:
            return Proposal(found[0], "front", score=found[1])
        frame = aims[0].mixture.frame
        unit = frame.slope(aims[0].mixture.mean(encode(known[front])))[0]
        return Proposal(found[0], "gain", found[1] * float(unit))

    def _most_telling(self) -> Proposal | None:
        assert self.belief and self.survey
        if isinstance(self.acquisition, Integrated):
            mixture = self.belief.leading.fantasise(self.domain.space.encode(self.pending))
            survey = self.survey.given(mixture.members)
            found = best_site(
                survey,
                mixture,
                self.acquisition,
                self.offered,
                self._usable,
                self._per_cost,
                self.limits,
            )
        else:
            found = self._search().highest(self.pending, self._where, self._usable)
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
