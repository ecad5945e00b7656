"""From the planner's proposals to the events that record them, each with its reason in words."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from sondage.campaign.log import Event
from sondage.campaign.snapshot import Snapshot
from sondage.campaign.spec import Spec
from sondage.decide.planner import Planner, Proposal
from sondage.errors import Exhausted
from sondage.space.domains import Listed, distances, obeys


def asked_events(now: Snapshot, count: int, among: Any) -> list[Event]:
    """Up to `count` suggestions, each chosen with the earlier ones open."""
    spec, planner = now.spec, now.planner
    if among is not None:
        planner = replace(planner, offered=_offered(now, among))
    known, points = [r.run for r in now.done + now.by_status["open"]], now.tried
    events: list[Event] = []
    for run in range(now.ledger.next_run, now.ledger.next_run + count):
        try:
            proposal = planner.proposal
        except Exhausted:
            if events:
                break
            raise
        gaps = distances(spec.space, proposal.point[None], np.vstack([points, planner.pending]))
        twins = [proposal.checks] if proposal.checks is not None else np.flatnonzero(gaps == 0)
        expected = now.estimate(proposal.point) if planner.belief else None
        why = _why(proposal, planner, spec, [known[twin] for twin in twins])
        events.append(
            {
                "kind": "asked",
                "run": run,
                "settings": spec.space.settings(proposal.point),
                "why": why,
                "expected": expected and asdict(expected),
                "motive": proposal.motive,
                "gain": proposal.gain,
                "readings": len(now.done),
            }
        )
        known.append(run)
        planner = planner.after(proposal)
    return events


def _offered(now: Snapshot, among: Any) -> Listed:
    columns = now.spec.columns(among)
    points = now.spec.space.points(columns) if any(columns.values()) else now.tried[:0]
    points = now.spec.space.tidied(points)
    allowed = now.spec.space.holds(points) & obeys(now.spec.parsed_rules, points)
    if now.spec.candidates is not None:
        allowed &= now.spec.domain.allows(points)
    if not allowed.any():
        raise Exhausted(
            "Nothing is left to try: no setting on offer is within the ranges and rules."
        )
    return Listed(now.spec.space, [], points[allowed])


def _why(proposal: Proposal, planner: Planner, spec: Spec, repeats: list[int]) -> str:
    """`repeats` are the earlier runs at the same setting."""
    if proposal.motive == "check":
        return (
            f"A repeat of run {repeats[0]}, which looks too good to be true: "
            "it is either a narrow peak or a bad reading."
        )
    title = spec.acquisition.title
    if proposal.score is not None:
        sentences = [f"The largest {title}: {proposal.score:.4g}."]
    elif proposal.gain:
        amount = spec.result.show(proposal.gain)
        sentences = [f"The largest {title} in the best {spec.goal.result}: {amount}."]
    else:
        sentences = [
            {
                "design": "Initial design: it fills the space.",
                "centre": "Initial design: a centre point, replicated to measure the noise.",
                "gap": "No run is expected to gain anything, so this one fills the largest gap.",
                "no signal": "It fills the largest gap.",
            }[proposal.motive]
        ]
    if planner.belief is None:
        sentences.append("There is no signal yet.")
    if repeats:
        sentences.append(f"It is a deliberate repeat of run {repeats[-1]}.")
    return " ".join(sentences)
