"""The search of a domain for the best decision, and for the most useful next run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sondage.decide.acquisitions import Acquisition, ExpectedImprovement, Score, Situation
from sondage.decide.limits import Limits
from sondage.lazy import cached_property
from sondage.space.domains import Domain, Listed
from sondage.surrogate.mixture import Mixture

Filter = Callable[[np.ndarray], np.ndarray]  # points -> those of them that may be used

# How many points are scored. The gain in utility is dear, so a cheap score screens for it.
POOL = 1024  # from all over, for a score that needs no screening
SCREENED = 256  # from all over, to screen or to start a climb from
SCREENED_NEARBY, CENTRES = 96, 4  # from around so many of the best decisions
REDRAWN = 2  # variables of the leader, in half of those from all over
SHORTLIST = 10  # the best of those screened, which are looked at closely
NEAR_LEADER = 16  # around the best decision, which join the shortlist unscreened
TRIED_DECISIONS, NEARBY_DECISIONS = 8, 16  # the best tried points, and those around the leader
REFERENCE = 512  # that stand for the whole domain

# Every member adds to the time, so the mixture is thinned: to at most so many, and one in so many.
MEMBERS, THINNING = 14, 2
SCREENING_MEMBERS, SCREENING_THINNING = 8, 6

NEARBY_RADIUS, DECISION_RADIUS = 0.2, 0.045  # of the runs, and the decisions, around a good point
LOG_RADIUS_FACTORS = (-1.1, 0.7)  # a step is from a third of its radius to twice it

# A climb has one round of steps for each radius.
BREADTH = 16  # steps in a round; cheaper scores take a multiple
PARENT_RANKS = np.array([0, 0, 1, 2])  # steps start from the best three, half of them from the best
FINE_RADII = (0.2, 0.1, 0.05, 0.03, 0.02, 0.01, 0.01, 0.005, 0.002, 0.001)
SUMMIT_RADII = FINE_RADII[:-2] + FINE_RADII[1:]  # two climbs, since one stops short on a ridge
SCORE_RADII = FINE_RADII[1::2]  # up a score that needs no screening
LEADER_RADII = (0.1, 0.04, 0.015)  # up the mean, to the decision that a gain is measured from
RUN_RADII = (0.2, 0.1, 0.05)  # up the gain in utility

# Among a few steps that are all unlikely, the likeliest would pass for usable.
LEAST_CHANCE = 0.8  # of the least likely start's chance of keeping to the limits

# A point is largely unknown if its posterior standard deviation is over both of these.
UNKNOWN = 0.4  # spreads of the readings
UNKNOWN_RATIO = 1.5  # times the best tried point's

# Near a limit a tried point is safer, so another must lead it by both of these.
CLEAR_LEAD_SDS = 0.5  # of the tried point's standard deviation
CLEAR_LEAD = 0.01  # spreads of the readings


class Found(NamedTuple):
    point: np.ndarray
    score: float


class Climb(NamedTuple):
    points: np.ndarray
    scores: np.ndarray

    @property
    def best(self) -> Found:
        return Found(self.points[self.scores.argmax()], float(self.scores.max()))


def top(points: np.ndarray, scores: np.ndarray, count: int) -> np.ndarray:
    return points[np.argsort(-scores, kind="stable")[:count]]


def distinct(points: np.ndarray) -> np.ndarray:
    return points[list({point.tobytes(): i for i, point in enumerate(points)}.values())]


@dataclass
class Search:
    """Points are scored exactly as they would be set: on their steps, and within the rules."""

    domain: Domain
    acquisition: Acquisition
    mixture: Mixture
    tried: np.ndarray  # the tried points that could be recommended
    rng: np.random.Generator
    per_cost: Callable[[Score], Score]
    limits: Limits

    def _on_points(self, score: Score) -> Score:
        return lambda points: score(self.domain.space.encode(points))

    def _near(self, centres: np.ndarray, count: int, radius: float, where: Domain) -> np.ndarray:
        """About `count` points around the centres, at roughly `radius` from them."""
        radii = radius * np.exp(self.rng.uniform(*LOG_RADIUS_FACTORS, (count, 1)))
        return where.around(centres[np.arange(count) % len(centres)], radii, self.rng)

    def _climb(
        self,
        score: Score,
        points: np.ndarray,
        radii: tuple[float, ...],
        breadth: int,
        where: Domain,
        usable: Filter = lambda points: points,
    ) -> Climb:
        """The points, and rounds of ever smaller steps from the best few."""
        scores = score(points)
        for radius in radii:
            parents = top(points, scores, len(PARENT_RANKS))[PARENT_RANKS % len(points)]
            steps = usable(distinct(self._near(parents, breadth, radius, where)))
            if len(steps):
                points, scores = np.vstack([points, steps]), np.append(scores, score(steps))
        return Climb(points, scores)

    def climbed(self, score: Score, points: np.ndarray) -> np.ndarray:
        """The points, and those that a short climb from them passes."""
        return self._climb(score, points, LEADER_RADII, BREADTH, self.domain).points

    def _cheapest(
        self,
        score: Score,
        points: np.ndarray,
        radii: tuple[float, ...],
        breadth: int,
        where: Domain,
        usable: Filter,
    ) -> Found:
        """The point that scores most for its cost and chances, and its score before the cost."""
        score = self._if_within_limits(score)
        if self.limits:
            least, given = LEAST_CHANCE * self.limits.chance(points).min(), usable

            def usable(steps: np.ndarray) -> np.ndarray:
                return given(steps[self.limits.chance(steps) >= least])

        point, rate = self._climb(self.per_cost(score), points, radii, breadth, where, usable).best
        per_unit = self.per_cost(lambda _: np.ones(1))(point[None])[0]
        return Found(point, rate / float(per_unit))

    def _if_within_limits(self, score: Score) -> Score:
        if not self.limits or not self.acquisition.is_gain:
            return score
        return lambda points: score(points) * self.limits.chance(points)

    def _if_sure(self, score: Score) -> Score:
        """−inf at the points that could not be recommended."""
        if not self.limits:
            return score
        tried = {point.tobytes() for point in self.tried}

        def masked(points: np.ndarray) -> np.ndarray:
            allowed = self.limits.sure(points) | [point.tobytes() in tried for point in points]
            return np.where(allowed, score(points), -np.inf)

        return masked

    def maximum(self, utility: Score) -> np.ndarray:
        """The point with the highest expected utility. A target's counts uncertainty against it."""
        return self._summit(utility, self.tried).point

    def _summit(self, utility: Score, starts: np.ndarray) -> Found:
        """The highest point that could be recommended."""
        score = self._if_sure(self._on_points(utility))
        points = np.vstack([starts, self.domain.sample(SCREENED, self.rng)])
        return self._climb(score, points, SUMMIT_RADII, 4 * BREADTH, self.domain).best

    def best(
        self, score: Score, centres: np.ndarray, where: Domain, usable: Filter, climbs: bool = True
    ) -> Found | None:
        """The usable point of `where` that scores most, sought all over and near the centres."""
        nearby = self._near(centres, SCREENED_NEARBY, NEARBY_RADIUS, where)
        pool = usable(distinct(np.vstack([where.sample(POOL, self.rng), nearby])))
        if not len(pool):
            return None
        radii = SCORE_RADII if climbs else ()
        return self._cheapest(score, pool, radii, 2 * BREADTH, where, usable)

    @cached_property
    def _many(self) -> Mixture:
        return self.mixture.thinned(min(MEMBERS, len(self.mixture.weights) // THINNING))

    @cached_property
    def _best_tried(self) -> np.ndarray:
        if not len(self.tried):
            return self.domain.sample(SCREENED, self.rng)[:TRIED_DECISIONS]
        return top(self.tried, self._on_points(self._many.mean)(self.tried), TRIED_DECISIONS)

    def _score(
        self, acquisition: Acquisition, mixture: Mixture, decisions: np.ndarray, ahead: float = 0.0
    ) -> Score:
        encode = self.domain.space.encode

        def reference() -> np.ndarray:
            return encode(self.rng.permutation(self.domain.sample(REFERENCE, self.rng))[:REFERENCE])

        now = Situation(mixture, encode(decisions), reference, self.rng, ahead)
        return self._on_points(acquisition.score(now))

    def decision(self) -> np.ndarray:
        """The Bayes decision: the point of the decision set with the highest posterior mean.

        The set leaves out points that are still largely unknown. A high mean there is the model's
        guess, and a reason to measure rather than to settle.
        """
        summary = self.mixture.mean_and_sd
        points = self.tried if len(self.tried) else self.domain.sample(SCREENED, self.rng)
        means, sds = summary(self.domain.space.encode(points))
        leader = means.argmax()
        if self.acquisition.decisions == "tried":
            return points[leader]
        limit = max(UNKNOWN, UNKNOWN_RATIO * sds[leader])

        def mean_if_known(x: np.ndarray) -> np.ndarray:
            mean, sd = summary(x)
            return np.where(sd <= limit, mean, -np.inf)

        found, height = self._summit(mean_if_known, top(points, means, SHORTLIST))
        clear_lead = max(CLEAR_LEAD_SDS * sds[leader], CLEAR_LEAD)
        if self.limits and height < means[leader] + clear_lead:
            return points[leader]
        return found

    def highest(self, pending: np.ndarray, where: Domain, usable: Filter) -> Found | None:
        """The usable point of `where` that the acquisition scores highest, and its score."""
        mixture = self._many.fantasise(self.domain.space.encode(pending))
        score = self._score(self.acquisition, mixture, self._best_tried)
        centres = self._best_tried[:CENTRES]
        return self.best(score, centres, where, usable, self.acquisition.is_repeatable)

    def most_gainful(
        self, gain: Acquisition, ahead: float, pending: np.ndarray, where: Domain, usable: Filter
    ) -> Found | None:
        """The same for a gain in the best result, whose decision set is searched for as well.

        The point is chosen for the share of the campaign that lies `ahead`. The score is what a
        single run could gain, there or elsewhere.
        """
        many = self._many.fantasise(self.domain.space.encode(pending))
        few = many.thinned(min(SCREENING_MEMBERS, len(self.mixture.weights) // SCREENING_THINNING))
        mean = self._if_sure(self._on_points(many.mean))

        def ranked(points: np.ndarray) -> np.ndarray:
            means = mean(points)
            return top(points, means, max(int(np.isfinite(means).sum()), 1))

        decisions = ranked(np.vstack([self._best_tried, pending[self.domain.allows(pending)]]))

        # Expected improvement under a few members is cheap, and tells where to look closely.
        nearby = self._near(decisions[:CENTRES], SCREENED_NEARBY, NEARBY_RADIUS, where)
        pool = usable(np.vstack([self._far_from(decisions[0], where), nearby]))
        if not len(pool):
            return None
        improvement = self._if_within_limits(self._score(ExpectedImprovement(), few, decisions))
        promise = self.per_cost(improvement)(pool)
        shortlist = distinct(top(pool, promise, SHORTLIST))
        if gain.decisions == "space":
            starts = np.vstack([decisions, shortlist])
            climb = self._climb(mean, starts, LEADER_RADII, 2 * BREADTH, self.domain)
            leader = climb.best.point[None]
            close = self._near(leader, NEARBY_DECISIONS, DECISION_RADIUS, self.domain)
            decisions = np.vstack([leader, decisions, shortlist, close])
            decisions = distinct(ranked(decisions))
        close = self._near(decisions[:1], NEAR_LEADER, NEARBY_RADIUS, where)
        worth = self._score(gain, many, decisions, ahead)
        finalists = usable(np.vstack([shortlist, close]))
        found = self._cheapest(worth, finalists, RUN_RADII, BREADTH, where, usable)
        if not ahead:
            return found
        at_once = self._if_within_limits(self._score(gain, many, decisions))
        return Found(found.point, float(at_once(np.vstack([found.point, finalists])).max()))

    def _far_from(self, leader: np.ndarray, where: Domain) -> np.ndarray:
        """Among many variables, a point that is new in all of them is seldom any good."""
        points = where.sample(SCREENED, self.rng)
        if isinstance(where, Listed):
            return points
        whole, part = np.array_split(points, 2)
        is_redrawn = self.rng.random(part.shape) < min(REDRAWN / len(leader), 0.5)
        crossed = where.nearest(np.where(is_redrawn, part, leader))
        return np.vstack([whole, np.where(where.allows(crossed)[:, None], crossed, part)])
