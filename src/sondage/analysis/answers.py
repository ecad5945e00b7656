"""What a campaign has found: the best settings, the front, a map's error, a region."""

from dataclasses import replace
from typing import Any

import numpy as np

from sondage.analysis.snapshot import Snapshot
from sondage.decide import mapping
from sondage.decide.goals import Region, Target
from sondage.decide.pareto import Aim
from sondage.decide.planner import Planner
from sondage.errors import NoneWithinLimits, SondageError
from sondage.results import Best, Estimate, FoundRegion
from sondage.surrogate.checkup import Checks
from sondage.tables.cells import Columns

# The best point is where the model's own errors flatter most, so its interval needs this much more.
SELECTION = 1.3
GRID = 10_000


def estimate(now: Snapshot, name: str, point: np.ndarray, widening: float = 1.0) -> Estimate:
    found = now.fit(name).at_codes(now.spec.space.encode(point[None]), widening)
    return Estimate(*(float(v[0]) for v in (found.mean, found.sd, found.low, found.high)))


def _informed(now: Snapshot) -> Planner:
    """With every belief, even if no two readings differ."""
    spec, planner = now.spec, now.planner
    if planner.belief is None:
        aims = tuple(
            Aim(goal, now.belief_of(goal.result).mixture) for goal in spec.goals if spec.has_aims
        )
        planner = replace(planner, belief=now.belief, aims=aims)
    if spec.limited and not (
        len(planner.eligible) and (planner.limits.on_results or planner.met.any())
    ):
        unread = "".join(
            f" No {k} has been read." for k in spec.limited if not now.observed[k].records
        )
        raise NoneWithinLimits(f"No run keeps to the limits yet: {spec.limits_in_words}.{unread}")
    return planner


def _predicted(now: Snapshot) -> list[str]:
    """The goals' results, and the limited ones that have been read."""
    limited = (name for name in now.spec.limited if now.observed[name].records)
    return list(dict.fromkeys([*now.spec.admitted, *limited]))


def best(now: Snapshot) -> Best:
    spec, goal = now.spec, now.spec.goal
    if spec.maps:
        raise SondageError("A map or a region has no best settings. Use predict or region.")
    if len(spec.goals) > 1:
        raise SondageError("Several goals have no one best. Use front.")
    point, observed = _informed(now).decision(), now.observed[goal.result]
    merit = (
        -np.abs(observed.values - goal.value) if isinstance(goal, Target) else observed.readings.y
    )
    met = now.planner.met | ~now.planner.met.any()
    return Best(
        **vars(estimate(now, goal.result, point, SELECTION)),
        at=spec.space.settings(point),
        observed=float(observed.values[met][merit[met].argmax()]),
        others={k: estimate(now, k, point) for k in _predicted(now)[1:]},
    )


def front(now: Snapshot) -> Columns:
    if len(now.spec.goals) < 2:
        raise SondageError("A front needs several goals. For one, use best.")
    chosen = _informed(now).front()
    settings = now.spec.space.columns(now.planner.settable[chosen])
    table: Columns = {"run": [now.done[i].run for i in chosen], **settings}
    for name in _predicted(now):
        found = now.fit(name).predict(settings)
        table |= {
            name: found.mean.tolist(),
            f"{name}_low": found.low.tolist(),
            f"{name}_high": found.high.tolist(),
        }
    return table


def error(now: Snapshot) -> float | None:
    """Of a map, in the result's unit; of a region, the share of the space that is misplaced."""
    if (survey := now.known.survey) is None:
        return None
    if isinstance(goal := now.spec.goal, Region):
        return mapping.misplaced(survey, now.belief.leading, goal)
    return mapping.map_error(survey, now.belief.leading)


def region(now: Snapshot, band: Region) -> FoundRegion:
    fit, rng = now.fit(band.result), np.random.default_rng(now.spec.seed)
    if fit.is_blind:
        chance = fit.probability(
            now.spec.space.columns(now.tried[:1]), below=band.below, above=band.above
        )
        return FoundRegion(float(chance[0]), 0.5, 0.0, 1.0, _fit=fit, _band=band)
    survey = now.known.survey or now.survey()
    area = mapping.area(survey, now.belief.leading, band, now.domain, rng)
    return FoundRegion(*area.tolist(), _fit=fit, _band=band)


def predictions(now: Snapshot, settings: Any) -> Columns:
    spec, domain = now.spec, now.domain
    if settings is not None:
        points = spec.points(settings)
    else:
        points = (
            domain.space.grid(GRID)
            if spec.candidates is None
            else domain.space.pin(spec.candidates)
        )
        points = points[domain.allows(points)]
    table = spec.space.columns(points)
    for name in _predicted(now):
        found = vars((fit := now.fit(name)).predict(table))
        if isinstance(goal := spec.goal, Region) and name == goal.result:
            found["probability"] = fit.probability(table, below=goal.below, above=goal.above)
        table |= {f"{name}_{key}": values.tolist() for key, values in found.items()}
    return table


def check(now: Snapshot, name: str) -> Checks:
    return now.fit(name).check(_missing(now, name))


def _missing(now: Snapshot, name: str) -> dict[int, str]:
    """What each finished run lacks, if anything."""
    lacks = {record.run: "Failed" for record in now.by_status["failed"]}
    lacks |= {record.run: "Impossible, and left out" for record in now.by_status["impossible"]}
    records, _, stating, _ = now.observed[name]
    silent = {r.run for r, states in zip(records, stating, strict=True) if not states}
    for record in now.done:
        names = [result for result in now.spec.results if record.results.get(result) is None]
        if names := names + ["stated noise"] * (
            record.run in silent and 2 * len(silent) < len(records)
        ):
            lacks[record.run] = f"No {' and no '.join(names)}"
    return lacks
