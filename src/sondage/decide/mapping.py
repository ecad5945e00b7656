"""What a survey says: where to measure next, the map's error, and a region's area."""

from collections.abc import Callable

import numpy as np

from sondage.decide.acquisitions import Integrated, Score
from sondage.decide.goals import Region
from sondage.decide.limits import Limits
from sondage.decide.search import Filter, distinct, top
from sondage.space.domains import Domain, Listed
from sondage.surrogate.mixture import Mixture
from sondage.surrogate.survey import Sites

CURIOSITY = 0.15  # of the mean scale: where nothing has been found, something may still lie hidden
SHORTLIST = 24
DRAWS = 400


def best_site(
    survey: Sites,
    mixture: Mixture,
    acquisition: Integrated,
    offered: Listed | None,
    usable: Filter,
    per_cost: Callable[[Score], Score],
    limits: Limits,
) -> tuple[np.ndarray, float] | None:
    """The usable point that gains most for its cost. `mixture` has the survey's one member."""
    floor = CURIOSITY * survey.areas @ survey.scale if mixture.local_scale else 0
    # A gap much wider than a raster's could hide a whole feature, whatever the model says.
    dimensions = int(np.count_nonzero(np.ptp(survey.codes, axis=0))) or 1
    spacing = np.sqrt(dimensions / 2) * len(survey.runs) ** (-1 / dimensions)
    scale = survey.scale + floor * (1 + np.minimum(survey.gaps / spacing, 3) ** 4)
    worth = (
        survey.areas
        * scale
        * acquisition.worth(mixture.frame, survey.mean, scale * survey.variance)
    )
    chance = limits.chance(survey.points)
    worth *= chance
    gains = chance * survey.explained(worth) / (survey.variance + survey.noise / scale)
    points, scores = survey.points, per_cost(lambda _: gains)(survey.points)
    if offered is None:
        for count in (len(points),) if limits else (SHORTLIST, len(points)):
            if len(leaders := usable(top(points, scores, count))):
                return leaders[0], float(gains[(points == leaders[0]).all(axis=1)][0])
        return None

    def gain(candidates: np.ndarray) -> np.ndarray:
        x = offered.space.encode(candidates)
        explained, variance = survey.explained_by(mixture.members, x, worth)
        noise = mixture.noise(x)[0] / (mixture.scale(x) + floor)
        return explained / (variance + mixture.members.jitter(x)[0] + noise)

    few = len(offered.points) <= 4 * SHORTLIST
    near = offered.points if few else distinct(offered.nearest(top(points, scores, SHORTLIST)))
    if not len(near := usable(near)):
        return None
    gains = gain(near)
    best = per_cost(lambda _: gains)(near).argmax()
    return near[best], float(gains[best])


def map_error(survey: Sites, mixture: Mixture) -> float:
    """The root mean square error that the belief expects of its own mean."""
    variance = survey.scale * survey.variance * mixture.frame.slope(survey.mean) ** 2
    return float(np.sqrt(survey.areas @ variance))


def misplaced(survey: Sites, mixture: Mixture, band: Region) -> float:
    """The share of the space that the belief expects to lie on the wrong side of the edge."""
    sd = np.sqrt(survey.scale * survey.variance)
    inside = mixture.frame.chance_between(survey.mean, sd, band.above, band.below)
    return float(survey.areas @ np.minimum(inside, 1 - inside))


def area(
    survey: Sites,
    mixture: Mixture,
    band: Region,
    domain: Domain,
    rng: np.random.Generator,
) -> np.ndarray:
    """The share of the space that is likelier in than out, its sd, and its 95 % interval.

    The scatter comes from joint draws at the sites. The interval also reaches to the expected
    share, which counts in the slight chances of islands in every gap.
    """
    sizes, directions = np.linalg.eigh(survey.joint())
    white = rng.normal(size=(DRAWS, len(sizes))) * np.sqrt(np.maximum(sizes, 0))
    low, high = mixture.frame.band(band.above, band.below)
    drawn = survey.mean + np.sqrt(survey.scale) * (white @ directions.T)
    shares = ((low < drawn) & (drawn < high)) @ survey.areas
    everywhere = domain.space.encode(domain.even(2**14, rng))
    # A chance costs far more than a mean, so with many runs only some points correct the count.
    means = mixture.mean(everywhere)
    inside, some = (low < means) & (means < high), max(2**23 // mixture.members.width, 2**11)
    chances = mixture.chance_between(everywhere[:some], band.above, band.below)
    shift = inside.mean() - inside[:some].mean()
    mean, expected = np.clip(shift + np.array([np.mean(chances > 0.5), chances.mean()]), 0, 1)
    # Where the edge is known better than the points are spaced, their own error is what is left.
    least = 0.0 if len(everywhere) < 2**12 else 2 * (mean * (1 - mean) / len(everywhere)) ** 0.5 / 3
    reach = np.hypot(np.quantile(shares, [0.025, 0.975]) - shares.mean(), least)
    ends = np.clip(np.sort([mean, expected]) + [-1, 1] * reach, 0, 1)
    return np.array([mean, np.hypot(shares.std(), mean - expected), *ends])
