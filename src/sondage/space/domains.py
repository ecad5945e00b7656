"""A domain is where suggestions may lie: a list of points, or a region within ranges and rules."""

from collections.abc import Sequence

import numpy as np
import scipy

from sondage import evenly
from sondage.errors import SondageError
from sondage.lazy import cached_property
from sondage.space.equations import Equations
from sondage.space.rules import Rule
from sondage.space.sampling import feasible_draws
from sondage.space.space import Space

ENUMERATE_UP_TO = 4096  # settings
SHUFFLE_UP_TO = 1024  # points: a list this short is not put in an even order
DENSE_UP_TO = 2**20  # pairs: beyond them the nearest point is found by a tree
BISECTIONS = 6  # towards a rule's edge
SPARSE = 8  # if no more than one even point in so many is feasible, the pool is added
FEW_MOVED, REDRAWN = 1.5, 0.7  # variables, on average: those that a sparse step moves, or redraws
COARSE = 10  # levels


def obeys(rules: Sequence[Rule], points: np.ndarray) -> np.ndarray:
    allowed = np.ones(len(points), dtype=bool)
    for rule in rules:
        allowed &= rule.violation(points) == 0
    return allowed


def _unsatisfiable(rules: Sequence[Rule], alone: Sequence[Rule], what: str) -> SondageError:
    """Blames the rules that fail by themselves, or else all of them together."""
    texts = " and ".join(f'"{rule.text}"' for rule in alone or rules)
    together = "" if alone else " together"
    return SondageError(f"No {what} satisfies {texts}{together}. Check the rules and the ranges.")


def distances(space: Space, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The largest gap in any variable, as a share of its range; another choice counts 1 or more."""
    return scipy.spatial.distance.cdist(space.shares(a), space.shares(b), "chebyshev")


def clearance(space: Space, points: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """The distance from each point to the nearest of those taken."""
    if len(points) * len(taken) <= DENSE_UP_TO:
        return distances(space, points, taken).min(axis=1, initial=np.inf)
    tree = scipy.spatial.KDTree(space.shares(taken), balanced_tree=False)
    gaps, _ = tree.query(space.shares(points), p=np.inf)
    return gaps


class Listed:
    """This domain is a finite list of points."""

    def __init__(self, space: Space, rules: Sequence[Rule], points: np.ndarray) -> None:
        self.space = space
        inside = points[space.holds(points)]
        if not len(inside):
            raise SondageError("No candidate lies within the variables' ranges.")
        allowed = inside[obeys(rules, inside)]
        if not len(allowed):
            alone = [rule for rule in rules if not obeys([rule], inside).any()]
            raise _unsatisfiable(rules, alone, "available setting")
        self._known = dict.fromkeys(_keys(allowed))
        self.points = np.frombuffer(b"".join(self._known)).reshape(-1, len(space))

    def allows(self, points: np.ndarray) -> np.ndarray:
        return np.array([key in self._known for key in _keys(points)], dtype=bool)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """At least `count` points: a short list is cheap enough to be given whole."""
        if len(self.points) <= max(count, ENUMERATE_UP_TO):
            return self.points
        return rng.choice(self.points, max(count, ENUMERATE_UP_TO), replace=False)

    def even(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Up to `count` points, of which any first few stand for all."""
        if len(self.points) <= SHUFFLE_UP_TO:
            return rng.permutation(self.points)
        drawn = rng.choice(self.points, min(count, len(self.points)), replace=False)
        shares = self.space.shares(drawn)
        # Those nearest to an even sequence come first, as a random few would clump.
        places = shares.min(axis=0) + np.ptp(shares, axis=0) * _even(
            len(self.space), len(drawn), rng
        )
        gaps, nearest = scipy.spatial.KDTree(shares).query(places, eps=0.5)
        order = np.append(nearest[gaps <= 3 * np.quantile(gaps, 0.25)], np.arange(len(drawn)))
        _, first = np.unique(order, return_index=True)
        return drawn[order[np.sort(first)]]

    def around(
        self, centres: np.ndarray, radii: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """A point near each centre."""
        return self.nearest(_nudged(self.space, centres, radii, rng))

    def nearest(self, points: np.ndarray) -> np.ndarray:
        _, nearest = self._tree.query(self.space.shares(points))
        return self.points[nearest]

    @cached_property
    def _tree(self) -> "scipy.spatial.KDTree":
        return scipy.spatial.KDTree(
            self.space.shares(self.points), balanced_tree=False, compact_nodes=False
        )

    def middle(self) -> np.ndarray:
        return _nearest_to_mean(self.space, self.points)


class Region:
    """A region is all that the ranges and rules allow. It is sampled, and never enumerated."""

    def __init__(self, space: Space, rules: Sequence[Rule]) -> None:
        self.space, self.rules = space, rules
        self.equations = Equations(space, rules)

    def allows(self, points: np.ndarray) -> np.ndarray:
        allowed = self.space.holds(points) & obeys(self.rules, points)
        stepped = np.isfinite(self.space.counts)
        if stepped.any():
            rounded = self.space.at(self.space.shares(points))
            allowed &= (rounded == points)[:, stepped].all(axis=1)
        return allowed

    def _place(self, uniform: np.ndarray) -> np.ndarray:
        return self.equations.solve(self.space.spread(uniform))

    def _at(self, shares: np.ndarray) -> np.ndarray:
        return self.equations.solve(self.space.at(shares))

    @cached_property
    def pool(self) -> np.ndarray:
        """Feasible points, evenly spread; none if none was found."""

        def violations(uniform: np.ndarray) -> np.ndarray:
            points = self._place(uniform)
            return np.array([rule.violation(points) for rule in self.rules]).T

        return self._place(feasible_draws(violations, len(self.space), np.random.default_rng(0)))

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        points = self._place(rng.random((count, len(self.space))))
        if not self.rules:
            return points
        fresh = points[obeys(self.rules, points)]
        return np.vstack([fresh, rng.permutation(self.pool)[: count - len(fresh)]])

    def even(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Up to `count` points, of which any first few stand for all."""
        points = self._place(_even(len(self.space), count, rng))
        points = points[obeys(self.rules, points)]
        if SPARSE * len(points) > count:
            return points
        return np.vstack([points, rng.permutation(self.pool)])

    def around(
        self, centres: np.ndarray, radii: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """A point near each centre. One that breaks a rule is drawn back to the rule's edge."""
        points = self.equations.solve(_nudged(self.space, centres, radii, rng))
        broken = ~obeys(self.rules, points)
        if broken.any():
            points[broken] = self._edge(centres[broken], points[broken])
        return points[obeys(self.rules, points)]

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """The points as they could be set. They may still break a rule."""
        return self._at(self.space.shares(points))

    def _edge(self, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
        near, far = self.space.shares(inside), self.space.shares(outside)
        inside = self._at(near)
        for _ in range(BISECTIONS):
            halfway = np.where(self.space.is_choice, near, (near + far) / 2)
            points = self._at(halfway)
            good = obeys(self.rules, points)
            near[good], inside[good] = halfway[good], points[good]
            far[~good] = halfway[~good]
        return inside

    def middle(self) -> np.ndarray:
        """The middle of the ranges or, where a rule forbids that, of the feasible points."""
        centre = self._at(np.where([self.space.is_choice], 0, 0.5))
        if not self.allows(centre)[0]:
            mean = np.where([self.space.is_choice], 0, self.space.shares(self.pool).mean(axis=0))
            centre = self._at(mean)
        return centre[0] if self.allows(centre)[0] else _nearest_to_mean(self.space, self.pool)


Domain = Listed | Region


def settable(where: Domain, points: np.ndarray) -> np.ndarray:
    """Each point if it is allowed, else its nearest allowed neighbour; NaN if it has none."""
    points = points.copy()
    stray = ~where.allows(points)
    if stray.any():
        nearest = where.nearest(points[stray])
        points[stray] = np.where(where.allows(nearest)[:, None], nearest, np.nan)
    return points


def domain(space: Space, rules: Sequence[Rule], candidates: np.ndarray | None) -> Domain:
    if candidates is not None:
        return Listed(space, rules, space.pin(candidates))
    if space.size <= ENUMERATE_UP_TO:
        return Listed(space, rules, space.all_points())
    region = Region(space, rules)
    if rules and not len(region.pool):
        alone = [rule for rule in rules if not len(Region(space, [rule]).pool)]
        raise _unsatisfiable(rules, alone, "setting that could be found")
    return region


def _even(dimensions: int, count: int, rng: np.random.Generator) -> np.ndarray:
    return (evenly.sequence(dimensions, count) + rng.random(dimensions)) % 1


def _keys(points: np.ndarray) -> list[bytes]:
    rows = np.ascontiguousarray(points + 0.0)  # adding 0 turns −0 into 0
    return list(rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel().tolist())


def _nudged(
    space: Space, centres: np.ndarray, radii: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Normal steps in the shares. Those seldom move a coarse variable, so it is also redrawn."""
    # Half of the steps move only a variable or two: among many, that is what finds a way up.
    share = np.where(rng.random((len(centres), 1)) < 0.5, 1, FEW_MOVED / len(space))
    moved = rng.random(centres.shape) < share
    radii = radii * np.sqrt(len(space) / np.maximum(moved.sum(axis=1, keepdims=True), 1))
    steps = radii * rng.normal(size=centres.shape) * (moved & ~space.is_choice)
    points = space.at(space.shares(centres) + steps)
    coarse = space.is_choice | (space.counts <= COARSE)
    if coarse.any():
        redrawn = coarse & (rng.random(centres.shape) < REDRAWN / len(space))
        points = np.where(redrawn, space.spread(rng.random(centres.shape)), points)
    return points


def _nearest_to_mean(space: Space, points: np.ndarray) -> np.ndarray:
    shares = space.shares(points)[:, ~space.is_choice]
    return points[np.argmin(((shares - shares.mean(axis=0)) ** 2).sum(axis=1))]
