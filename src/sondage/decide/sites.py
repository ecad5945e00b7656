"""The next run of a map or a region: the site of a survey where a reading would explain most."""

import numpy as np

from sondage.decide.acquisitions import Integrated
from sondage.decide.search import Found, distinct, top
from sondage.decide.state import State
from sondage.surrogate.mixture import Mixture
from sondage.surrogate.survey import Sites

CURIOSITY = 0.15  # of the mean scale: where nothing has been found, something may still lie hidden
# A gap much wider than a raster's could hide a whole feature, whatever the model says.
WIDEST_GAP, GAP_POWER = 3, 4  # in a raster's spacings; how steeply curiosity grows up to there
SHORTLIST = 24  # sites, which are checked or looked near
FEW_OFFERED = 4 * SHORTLIST  # so many points on offer are all scored


def best_site(state: State, acquisition: Integrated) -> Found | None:
    """The usable point that gains most for its cost."""
    assert state.survey
    model = state.model.leading.fantasise(state.encode(state.history.pending))
    survey = state.survey.given(model.members)
    floor = CURIOSITY * survey.areas @ survey.scale if model.local_scale else 0
    scale = survey.scale + floor * (1 + np.minimum(_gaps(survey), WIDEST_GAP) ** GAP_POWER)
    chance = state.quick_limits.chance(survey.points)
    worth = (
        survey.areas * scale * acquisition.worth(model.frame, survey.mean, scale * survey.variance)
    )
    worth *= chance
    gains = chance * survey.explained(worth) / (survey.variance + survey.noise / scale)
    points, scores = survey.points, state.per_cost(lambda _: gains)(survey.points)
    if state.problem.offered:
        return _best_offered(state, survey, model, top(points, scores, SHORTLIST), worth, floor)
    for count in (len(points),) if state.limits else (SHORTLIST, len(points)):
        if len(leaders := state.usable(top(points, scores, count))):
            return Found(leaders[0], float(gains[(points == leaders[0]).all(axis=1)][0]))
    return None


def _gaps(survey: Sites) -> np.ndarray:
    """From each site to its nearest run, in the spacings of a raster of as many runs."""
    dimensions = int(np.count_nonzero(np.ptp(survey.codes, axis=0))) or 1
    return survey.gaps / (np.sqrt(dimensions / 2) * len(survey.runs) ** (-1 / dimensions))


def _best_offered(
    state: State,
    survey: Sites,
    model: Mixture,
    sites: np.ndarray,
    worth: np.ndarray,
    floor: float,
) -> Found | None:
    offered = state.problem.offered
    assert offered
    are_few = len(offered.points) <= FEW_OFFERED
    near = state.usable(offered.points if are_few else distinct(offered.nearest(sites)))
    if not len(near):
        return None
    x = offered.space.encode(near)
    explained, variance = survey.explained_by(model.members, x, worth)
    noise = model.noise(x)[0] / (model.scale(x) + floor)
    gains = explained / (variance + model.jitter(x)[0] + noise)
    best = state.per_cost(lambda _: gains)(near).argmax()
    return Found(near[best], float(gains[best]))
