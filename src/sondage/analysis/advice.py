"""Whether to stop, in words."""

from dataclasses import replace

from sondage.analysis import answers
from sondage.analysis.snapshot import Snapshot
from sondage.decide.goals import Region
from sondage.decide.stopping import DEFAULT_GAIN, VAGUE, Advice, settled, stands_out
from sondage.errors import Exhausted
from sondage.inference.training import RETRAIN_AFTER


def budget_spent(now: Snapshot) -> Advice | None:
    budget = now.spec.stop.runs
    if budget and len(now.ledger.records) - len(now.by_status["cancelled"]) >= budget:
        return Advice(True, f"The budget of {budget} runs is used up.")
    if (allowed := now.spec.stop.cost) and now.spending.total >= allowed:
        return Advice(
            True, f"The runs have cost {now.spending.total:.4g}, of a budget of {allowed:g}."
        )
    return None


def error_settled(now: Snapshot, errors: dict[int, float]) -> bool:
    """An early belief is too sure of itself, so the error must stay low through a training."""
    if not (wanted := now.spec.stop.error_below):
        return False
    high = max((count for count, error in errors.items() if error >= wanted), default=0)
    low = [count for count in errors if count > max(high, 2 * now.spec.design_size)]
    return bool(low) and max(low) > RETRAIN_AFTER * min(low) + 1


def stop_is_met(now: Snapshot) -> Advice | None:
    """Advice costs a search, so it is sought only if it could end the campaign."""
    if spent := budget_spent(now):
        return spent
    # A map's error is read from the log, where it costs no wait for a training.
    may_stop = now.spec.stop.gain_below or error_settled(now, now.ledger.errors)
    return advice if may_stop and (advice := advise(now)).stop else None


def gain_threshold(now: Snapshot) -> float:
    return now.spec.stop.gain_below or DEFAULT_GAIN * now.belief.likelihood.scaling.spread


def _on_a_map(now: Snapshot, error: float) -> Advice:
    found = f"The map's expected error is {now.spec.result.show(error)}"
    if isinstance(now.spec.goal, Region):
        found = f"{100 * error:.2g} % of the space is expected to be on the wrong side of the edge"
    if error_settled(now, now.ledger.errors | {len(now.done): error}):
        return Advice(True, f"{found}, and has stayed below the limit.", error=error)
    low = error < (now.spec.stop.error_below or 0)
    return Advice(
        False, f"{found}." + " That is low, but has not been so for long." * low, error=error
    )


def advise(now: Snapshot) -> Advice:
    try:
        proposal = now.planner.proposal
    except Exhausted as ended:
        return budget_spent(now) or Advice(not now.waiting, str(ended), 0.0)
    if spent := budget_spent(now):
        return replace(spent, expected_gain=proposal.gain, error=answers.error(now))
    if not now.has_signal:
        return Advice(False, "There is no signal yet: no two readings differ.")
    if (error := answers.error(now)) is not None and proposal.motive != "design":
        return _on_a_map(now, error)
    if proposal.checks is not None:
        run = now.done[proposal.checks].run
        return Advice(False, f"Run {run} looks too good to be true, and needs a repeat.")
    if now.spec.limited and not len(now.planner.eligible) and proposal.motive in ("limits", "gap"):
        return Advice(
            False, f"No run keeps to the limits yet ({now.spec.limits_in_words}), so one is sought."
        )
    if len(now.spec.goals) > 1 and proposal.motive in ("front", "gap"):
        return Advice(False, f"The front has {len(now.planner.front())} runs. Stop when one suits.")
    if proposal.gain is None:
        return Advice(False, "The initial design is not complete.")
    threshold = gain_threshold(now)
    gain, limit = now.spec.result.show(proposal.gain), now.spec.result.show(threshold)
    if settled(now.ledger.gains | {len(now.done): proposal.gain}, threshold):
        if not stands_out(now.belief):
            return Advice(False, "There is no signal yet above the noise.", proposal.gain)
        if answers.best(now).sd > VAGUE * threshold:
            reason = f"A run should gain only {gain}, but the best result is still uncertain."
            return Advice(False, reason, proposal.gain)
        reason = f"The expected gain from a run has stayed below {limit}, and is now {gain}."
        return Advice(True, reason, proposal.gain)
    caution = " That is low, but has not been so for long." * (proposal.gain < threshold)
    return Advice(False, f"The next run is expected to gain {gain}.{caution}", proposal.gain)
