"""Surprising readings may be bad ones, a narrow peak or a step in time. The evidence decides.

Particles cannot stumble on an incident, since it pays only together with new grades for the
readings that it explains. So the likely ones are proposed, and weighed with the grades summed out.
"""

from dataclasses import replace
from itertools import compress

import numpy as np

from sondage.inference.belief import Belief
from sondage.inference.explanations import INCIDENTS, Incident
from sondage.inference.likelihood import Likelihood, log_sum
from sondage.inference.outliers import log_share_of_grades, redraw_grades
from sondage.inference.particles import reweight
from sondage.inference.readings import SAME_SETTING
from sondage.inference.rivals import log_bayes_factor

PEAK_WIDTH, DIP_WIDTH = 0.07, 0.02  # of each range, at most
FOOT = 0.05  # spreads: the most that a peak may add at a sound reading
IN_A_ROW = 5  # runs: surprises that are this close in time may have one cause
MOST_OF_A_KIND = 3  # proposed at once
WORTH_WEIGHING = 0.1  # the odds for a step, as a change of level alone gives them


def proposed(belief: Belief, seen: int) -> list[Incident]:
    """What might explain the surprises, where the first `seen` readings were weighed before."""
    found = [_peak(belief, reading) for reading in _peaks(belief)[:MOST_OF_A_KIND]]
    if belief.likelihood.process.ageing:
        found += [Incident("step", reading) for reading in _steps(belief, seen)]
    return [
        each for each in found if each.name not in belief.likelihood.unknowns.explanations.names
    ]


def _peak(belief: Belief, reading: int) -> Incident:
    """As wide as the sound readings around it leave room for."""
    likelihood = belief.likelihood
    residual = belief.residuals[reading] + likelihood.cut_off[reading]
    height = max(abs(residual), 1.0)
    gaps = np.linalg.norm(likelihood.x - likelihood.x[reading], axis=1)
    room = gaps[~belief.suspicious & (gaps > SAME_SETTING)].min(initial=np.inf)
    # A dip is given little room, or its neighbourhood would look worth exploring.
    widest = DIP_WIDTH if likelihood.readings.sought and residual < 0 else PEAK_WIDTH
    width = min(widest, room / np.sqrt(2 * np.log(height / FOOT)))
    return Incident("peak", reading, float(height), float(width))


def _peaks(belief: Belief) -> list[int]:
    """The first of each group of doubted readings that lie close and on one side; latest first."""
    doubted = np.flatnonzero(belief.suspicious)
    if len(doubted) < 2:
        return []
    x, sides = belief.likelihood.x[doubted], np.sign(belief.residuals[doubted])
    are_close = np.abs(x[:, None] - x).max(axis=2) <= PEAK_WIDTH
    is_followed_by = np.triu(are_close & (sides[:, None] == sides), 1)
    return doubted[is_followed_by.any(axis=1) & ~is_followed_by.any(axis=0)][::-1].tolist()


def _steps(belief: Belief, seen: int) -> list[int]:
    """Doubted readings that others soon follow, or that none has followed yet."""
    times = belief.likelihood.readings.times
    doubted = np.flatnonzero(belief.suspicious & (times > times.min()))
    doubted = doubted[np.argsort(times[doubted], kind="stable")]
    is_followed = np.diff(times[doubted], append=np.inf) <= IN_A_ROW
    is_recent = times[doubted] >= times[:seen].max(initial=0) - IN_A_ROW
    # One process cannot hold a doubt, and a lone surprise is likelier to be a bad reading.
    is_latest = (times[doubted] == times.max()) & (len(belief.weights) > 1)
    found = doubted[is_followed & is_recent | is_latest][:MOST_OF_A_KIND].tolist()
    if belief.trained_on == len(times):  # with many runs, the scan costs as much as a step
        found += _change_of_level(belief)
    return list(dict.fromkeys(found))


def _change_of_level(belief: Belief) -> list[int]:
    """The likeliest starts of a shift that is too small for any one reading to be a surprise."""
    members, times, prior = belief.exact, belief.likelihood.readings.times, INCIDENTS["step"]
    latest_first = np.argsort(-times, kind="stable")
    shifts = np.cumsum(members.whitener[:, :, latest_first], axis=2)  # whitened
    odds = prior.chance * belief.weights @ np.exp(log_bayes_factor(members.whitened, shifts))
    starts = np.flatnonzero(np.diff(times[latest_first]) < 0)
    likeliest = starts[np.argsort(-odds[starts])[:MOST_OF_A_KIND]]
    return latest_first[likeliest[odds[likeliest] > WORTH_WEIGHING]].tolist()


def weighed(belief: Belief, incidents: list[Incident], rng: np.random.Generator) -> Belief:
    """The belief in which each particle has one of the incidents, or none, as its odds have it."""
    likelihood, cloud = belief.likelihood, belief.cloud
    wider = likelihood.but(incidents=(*likelihood.incidents, *incidents))
    count, known = len(cloud.z), wider.unknowns.explanations
    shares = rng.random(count) if count > 1 else np.full(1, 0.5)
    options = []
    for chosen in (None, *incidents):
        added = [known.z_at(each.name, shares, each == chosen) for each in incidents]
        z = np.column_stack([cloud.z, *added])
        # A peak lifts the limit on absurd readings, but the weights so far are from below it.
        under = (wider, z) if chosen else (likelihood, cloud.z)
        grades, evidence = _regraded(*under, cloud.grades, rng)
        chance = INCIDENTS[chosen.kind].chance if chosen else 1.0
        options.append((z, grades, evidence + np.log(chance)))
    z, grades, logs = (np.array(each) for each in zip(*options, strict=True))
    taken = (logs + rng.gumbel(size=logs.shape) * (count > 1)).argmax(axis=0), np.arange(count)
    cloud = reweight(replace(cloud, z=z[taken], grades=grades[taken]), log_sum(logs.T) - logs[0])
    return Belief(wider, cloud, wider.posterior(cloud.z, cloud.grades))


def _regraded(
    likelihood: Likelihood, z: np.ndarray, grades: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Grades that suit z, and log p(readings | z) by Chib's identity."""
    grades = redraw_grades(likelihood, likelihood.posterior(z, grades), grades, rng)
    members = likelihood.posterior(z, grades)
    return grades, members.log_likelihood() + log_share_of_grades(likelihood, members, grades)


def pruned(belief: Belief) -> Belief:
    """Without the incidents that no particle has."""
    likelihood = belief.likelihood
    is_held = [belief.have(each.name).any() for each in likelihood.incidents]
    if all(is_held):
        return belief
    narrower = likelihood.but(incidents=tuple(compress(likelihood.incidents, is_held)))
    others = np.ones(likelihood.unknowns.size - len(is_held), bool)
    z = belief.cloud.z[:, np.append(others, is_held)]
    members = replace(belief.members, process=narrower.process, theta=narrower.theta(z))
    return Belief(narrower, replace(belief.cloud, z=z), members, local_scale=belief.local_scale)
