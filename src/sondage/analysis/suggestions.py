"""From the planner's proposals to the events that record them, each with its reason in words."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from sondage.analysis import answers
from sondage.analysis.snapshot import Snapshot
from sondage.decide.costs import short_path
from sondage.decide.planner import Proposal
from sondage.errors import Exhausted
from sondage.space.domains import Listed, obeys
from sondage.store.log import Event


def asked_events(now: Snapshot, count: int, among: Any) -> list[Event]:
    """Up to `count` suggestions, each chosen with the earlier ones open."""
    spec, first = now.spec, now.planner
    planner = first if among is None else replace(first, offered=_offered(now, among))
    proposals: list[Proposal] = []
    while len(proposals) < count:
        try:
            proposals.append(planner.proposal)
        except Exhausted:
            if proposals:
                break
            raise
        planner = planner.after(proposals[-1])
    if first.price and len(proposals) > 1:
        points = np.array([proposal.point for proposal in proposals])
        order = short_path(np.vstack([first.position, points])[0], points, first.price)
        proposals = [proposals[i] for i in order]
    known, points = (
        [r.run for r in now.done + now.waiting],
        np.vstack([now.tried, first.pending]),
    )
    events: list[Event] = []
    error = answers.error(now)
    for run, proposal in enumerate(proposals, now.ledger.next_run):
        same = np.flatnonzero((points == proposal.point).all(axis=1))
        twins = [known[twin] for twin in (same if proposal.checks is None else [proposal.checks])]
        events.append(
            {
                "kind": "asked",
                "run": run,
                "settings": spec.space.settings(proposal.point),
                "why": _why(proposal, now, twins),
                "expected": asdict(answers.estimate(now, spec.goal.result, proposal.point))
                if first.belief
                else None,
                "motive": proposal.motive,
                "gain": proposal.gain,
                "error": error,
                "readings": len(now.done),
            }
        )
        known.append(run)
        points = np.vstack([points, proposal.point])
    return events


def _offered(now: Snapshot, among: Any) -> Listed:
    spec, space = now.spec, now.domain.space
    columns = spec.columns(among)
    points = spec.candidate_points(columns) if any(columns.values()) else now.tried[:0]
    points = space.pin(spec.space.tidied(points))
    allowed = space.holds(points) & obeys(spec.parsed_rules, points)
    if spec.candidates is not None:
        allowed &= now.domain.allows(points)
    if not allowed.any():
        raise Exhausted(
            "Nothing is left to try: no setting on offer is within the ranges and rules."
        )
    return Listed(space, [], points[allowed])


def _why(proposal: Proposal, now: Snapshot, repeats: list[int]) -> str:
    """`repeats` are the earlier runs at the same setting."""
    spec = now.spec
    if proposal.motive == "check" and spec.maps:
        return f"A second look at run {repeats[0]}: it is either a sharp feature or a bad reading."
    if proposal.motive == "check":
        return (
            f"A repeat of run {repeats[0]}, which looks too good to be true: "
            "it is either a narrow peak or a bad reading."
        )
    title = spec.acquisition.title
    for_cost = ", for its cost" * bool(spec.cost)
    if proposal.motive == "limits":
        sentences = [
            f"No run keeps to the limits yet. This one is likeliest to: {proposal.score:.0%}."
        ]
    elif proposal.motive == "front":
        sentences = [f"The largest expected gain in the front's hypervolume{for_cost}."]
    elif proposal.score is not None:
        sentences = [f"The largest {title}{for_cost}: {proposal.score:.4g}."]
    elif proposal.gain:
        amount = spec.result.show(proposal.gain)
        sentences = [f"The largest {title} in the best {spec.goal.result}{for_cost}: {amount}."]
    else:
        sentences = [
            {
                "design": "Initial design: it fills the space.",
                "centre": "Initial design: a centre point, replicated to measure the noise.",
                "gap": "No run is expected to gain anything, so this one fills the largest gap.",
                "no signal": "It fills the largest gap.",
            }[proposal.motive]
        ]
    if now.planner.belief is None:
        late = now.has_signal
        sentences.append("The model is still being fitted." if late else "There is no signal yet.")
    if repeats:
        sentences.append(f"It is a deliberate repeat of run {repeats[-1]}.")
    return " ".join(sentences)
