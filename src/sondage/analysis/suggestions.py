"""From a strategy's proposals to the events that record them."""

from dataclasses import asdict
from typing import Any

import numpy as np

from sondage.analysis.snapshot import Snapshot
from sondage.decide.planner import batch
from sondage.decide.state import Proposal
from sondage.errors import Exhausted
from sondage.space.domains import Listed, obeys
from sondage.store.events import Asked


def asked_events(now: Snapshot, count: int, among: Any) -> list[Asked]:
    """Up to `count` suggestions, each chosen with the earlier ones open."""
    spec, state = now.spec, now.state
    proposals = batch(state if among is None else state.among(_offered(now, among)), count)
    runs = [record.run for record in now.done + now.waiting]
    points = np.vstack([state.history.tried, state.history.pending])
    error, events = spec.strategy.error(state), []
    for run, proposal in enumerate(proposals, now.run_table.next_run):
        repeated = [runs[i] for i in np.flatnonzero((points == proposal.point).all(axis=1))]
        expected = state.estimate(spec.goal.result, proposal.point) if state.is_informed else None
        events.append(
            Asked(
                run=run,
                settings=spec.space.settings(proposal.point),
                why=_why(proposal, now, repeated),
                expected=asdict(expected) if expected else None,
                motive=proposal.motive,
                gain=proposal.gain,
                error=error,
                readings=len(now.done),
            )
        )
        runs.append(run)
        points = np.vstack([points, proposal.point])
    return events


def _offered(now: Snapshot, among: Any) -> Listed:
    spec, space = now.spec, now.domain.space
    columns = spec.columns(among)
    points = spec.candidate_points(columns) if any(columns.values()) else now.tried[:0]
    points = space.pin(spec.space.tidied(points))
    allowed = space.holds(points) & obeys(spec.parsed_rules, points)
    if spec.is_listed:
        allowed &= now.domain.allows(points)
    if not allowed.any():
        raise Exhausted(
            "Nothing is left to try: no setting on offer is within the ranges and rules."
        )
    return Listed(space, [], points[allowed])


def _why(proposal: Proposal, now: Snapshot, repeated: list[int]) -> str:
    sentences = [proposal.why]
    if not now.state.is_informed:
        is_late = now.models.has_signal
        sentences.append(
            "The model is still being fitted." if is_late else "There is no signal yet."
        )
    if repeated and proposal.checks is None:
        sentences.append(f"It is a deliberate repeat of run {repeated[-1]}.")
    return " ".join(sentences)
