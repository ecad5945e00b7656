"""The search of a domain for the best decision, and for the most useful next run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sondage.decide.acquisitions import Acquisition, ExpectedImprovement, Score, Situation
from sondage.decide.limits import Limits
from sondage.lazy import cached_property
from sondage.space.domains import Domain
from sondage.surrogate.mixture import Mixture

Filter = Callable[[np.ndarray], np.ndarray]  # points -> those of them that may be used

SCREENED, SCREENED_NEARBY = 256, 96
SCREENING_MEMBERS, MEMBERS = 4, 20
SHORTLIST, NEAR_LEADER = 10, 16
TRIED_DECISIONS, NEARBY_DECISIONS = 8, 24
LEADER_RADII = (0.1, 0.04, 0.015)
RUN_RADII = (0.07,)
NEARBY_RADIUS, DECISION_RADIUS = 0.15, 0.05
FINE_RADII = (0.2, 0.1, 0.05, 0.03, 0.02, 0.01, 0.01, 0.005, 0.002, 0.001)
BREADTH = 16
POOL, REFERENCE = 1024, 512
UNKNOWN = 0.3  # a posterior standard deviation, in spreads of the readings


class Found(NamedTuple):
    point: np.ndarray
    score: float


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
        """About `count` points around the centres, from a third of `radius` to twice it."""
        radii = radius * np.exp(self.rng.uniform(-1.1, 0.7, (count, 1)))
        return where.around(centres[np.arange(count) % len(centres)], radii, self.rng)

    def _climb(
        self,
        score: Score,
        points: np.ndarray,
        radii: tuple[float, ...],
        breadth: int,
        where: Domain,
        usable: Filter = lambda points: points,
    ) -> Found:
        """The best of the points, and of rounds of ever smaller steps from the best few."""
        scores = score(points)
        for radius in radii:
            parents = top(points, scores, 3)[[0, 0, 1 % len(points), 2 % len(points)]]
            steps = usable(distinct(self._near(parents, breadth, radius, where)))
            if len(steps):
                points, scores = np.vstack([points, steps]), np.append(scores, score(steps))
        return Found(points[scores.argmax()], float(scores.max()))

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
            # Among a few steps that are all unlikely, the likeliest would pass for usable.
            least, given = 0.8 * self.limits.chance(points).min(), usable

            def usable(steps: np.ndarray) -> np.ndarray:
                return given(steps[self.limits.chance(steps) >= least])

        point, rate = self._climb(self.per_cost(score), points, radii, breadth, where, usable)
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
        """The highest point that could be recommended. One climb stops short on a ridge."""
        score = self._if_sure(self._on_points(utility))
        points = np.vstack([starts, self.domain.sample(SCREENED, self.rng)])
        return self._climb(
            score, points, FINE_RADII[:-2] + FINE_RADII[1:], 4 * BREADTH, self.domain
        )

    def best(
        self, score: Score, centres: np.ndarray, where: Domain, usable: Filter, climbs: bool = True
    ) -> Found | None:
        """The usable point of `where` that scores most, sought all over and near the centres."""
        nearby = self._near(centres, SCREENED_NEARBY, NEARBY_RADIUS, where)
        if not len(pool := usable(distinct(np.vstack([where.sample(POOL, self.rng), nearby])))):
            return None
        return self._cheapest(score, pool, FINE_RADII[1::2] * climbs, 2 * BREADTH, where, usable)

    @cached_property
    def _many(self) -> Mixture:
        return self.mixture.thinned(min(MEMBERS, len(self.mixture.weights) // 2))

    @cached_property
    def _best_tried(self) -> np.ndarray:
        if not len(self.tried):
            return self.domain.sample(SCREENED, self.rng)[:TRIED_DECISIONS]
        return top(self.tried, self._on_points(self._many.mean)(self.tried), TRIED_DECISIONS)

    def _score(self, acquisition: Acquisition, mixture: Mixture, decisions: np.ndarray) -> Score:
        encode = self.domain.space.encode

        def reference() -> np.ndarray:
            return encode(self.rng.permutation(self.domain.sample(REFERENCE, self.rng))[:REFERENCE])

        now = Situation(mixture, encode(decisions), reference, self.rng)
        return self._on_points(acquisition.score(now))

    def decision(self) -> np.ndarray:
        """The Bayes decision: the point of the decision set with the highest posterior mean.

        The set leaves out points that are still largely unknown. A high mean there is the model's
        guess, and a reason to measure rather than to settle.
        """
        summary = self.mixture.mean_and_sd
        points = self.tried if len(self.tried) else self.domain.sample(SCREENED, self.rng)
        means, sds = summary(self.domain.space.encode(points))
        if self.acquisition.decisions == "tried":
            return points[means.argmax()]
        limit = max(UNKNOWN, 1.5 * sds[means.argmax()])

        def mean_if_known(x: np.ndarray) -> np.ndarray:
            mean, sd = summary(x)
            return np.where(sd <= limit, mean, -np.inf)

        found, height = self._summit(mean_if_known, top(points, means, SHORTLIST))
        # Near a limit a tried point is safer, so another must be clearly better.
        is_slight = self.limits and height < means.max() + max(0.5 * sds[means.argmax()], 0.01)
        return points[means.argmax()] if is_slight else found

    def highest(self, pending: np.ndarray, where: Domain, usable: Filter) -> Found | None:
        """The usable point of `where` that the acquisition scores highest, and its score."""
        mixture = self._many.fantasise(self.domain.space.encode(pending))
        score = self._score(self.acquisition, mixture, self._best_tried)
        return self.best(score, self._best_tried[:4], where, usable, self.acquisition.is_repeatable)

    def most_gainful(
        self, gain: Acquisition, pending: np.ndarray, where: Domain, usable: Filter
    ) -> Found | None:
        """The same for a gain in the best result, whose decision set is searched for as well."""
        encode, anywhere = self.domain.space.encode, gain.decisions == "space"
        many = self._many.fantasise(encode(pending))
        few = many.thinned(min(SCREENING_MEMBERS, len(self.mixture.weights) // 6))
        mean = self._if_sure(self._on_points(many.mean))

        def ranked(points: np.ndarray) -> np.ndarray:
            means = mean(points)
            return top(points, means, max(int(np.isfinite(means).sum()), 1))

        decisions = ranked(np.vstack([self._best_tried, pending[self.domain.allows(pending)]]))

        # Expected improvement under a few members is cheap, and tells where to look closely.
        nearby = self._near(decisions[:4], SCREENED_NEARBY, NEARBY_RADIUS, where)
        pool = usable(np.vstack([where.sample(SCREENED, self.rng), nearby]))
        if not len(pool):
            return None
        promise = self.per_cost(
            self._if_within_limits(self._score(ExpectedImprovement(), few, decisions))
        )(pool)
        shortlist = distinct(top(pool, promise, SHORTLIST))
        if anywhere:
            starts = np.vstack([decisions, shortlist])
            leader = self._climb(mean, starts, LEADER_RADII, 2 * BREADTH, self.domain).point[None]
            close = self._near(leader, NEARBY_DECISIONS, DECISION_RADIUS, self.domain)
            decisions = np.vstack([leader, decisions, shortlist, close])
            decisions = distinct(ranked(decisions))
        close = self._near(decisions[:1], NEAR_LEADER, NEARBY_RADIUS, where)
        worth = self._score(gain, many, decisions)
        return self._cheapest(
            worth, usable(np.vstack([shortlist, close])), RUN_RADII, BREADTH, where, usable
        )
