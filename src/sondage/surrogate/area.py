"""The share of a domain in which the true response lies within a band."""

import numpy as np

from sondage.space.domains import Domain
from sondage.surrogate.mixture import Mixture
from sondage.surrogate.survey import Sites

DRAWS = 400  # joint ones, at the survey's sites
COUNTED = 2**14  # points at which the mean is taken
# A chance costs far more than a mean, so with many runs only some of them correct the count.
CHANCE_ENTRIES, FEWEST_CHANCES = 2**23, 2**11
EXHAUSTIVE_BELOW = 2**12  # points: a domain that gives fewer has been counted whole


def area(
    survey: Sites,
    model: Mixture,
    above: float,
    below: float,
    domain: Domain,
    rng: np.random.Generator,
) -> np.ndarray:
    """The share of the space that is likelier in than out, its sd, and its 95 % interval.

    The scatter comes from joint draws at the sites. The interval also reaches to the expected
    share, which counts in the slight chances of islands in every gap.
    """
    low, high = model.frame.band(above, below)
    sizes, directions = np.linalg.eigh(survey.joint())
    white = rng.normal(size=(DRAWS, len(sizes))) * np.sqrt(np.maximum(sizes, 0))
    drawn = survey.mean + np.sqrt(survey.scale) * (white @ directions.T)
    shares = ((low < drawn) & (drawn < high)) @ survey.areas

    everywhere = domain.space.encode(domain.even(COUNTED, rng))
    means = model.mean(everywhere)
    inside = (low < means) & (means < high)
    some = max(CHANCE_ENTRIES // model.members.width, FEWEST_CHANCES)
    chances = model.probability(everywhere[:some], above, below)
    shift = inside.mean() - inside[:some].mean()
    mean, expected = np.clip(shift + np.array([np.mean(chances > 0.5), chances.mean()]), 0, 1)

    # Where the edge is known better than the points are spaced, their own error is what is left.
    counting_error = 2 * (mean * (1 - mean) / len(everywhere)) ** 0.5 / 3
    least = 0.0 if len(everywhere) < EXHAUSTIVE_BELOW else counting_error
    reach = np.hypot(np.quantile(shares, [0.025, 0.975]) - shares.mean(), least)
    ends = np.clip(np.sort([mean, expected]) + [-1, 1] * reach, 0, 1)
    return np.array([mean, np.hypot(shares.std(), mean - expected), *ends])
