"""Whether to stop, in words."""

from dataclasses import replace

from sondage.campaign.snapshot import Snapshot
from sondage.decide.stopping import DEFAULT_GAIN, VAGUE, Advice, settled, stands_out
from sondage.errors import Exhausted


def budget_spent(now: Snapshot) -> Advice | None:
    budget = now.spec.stop.runs
    if budget and len(now.ledger.records) >= budget:
        return Advice(True, f"The budget of {budget} runs is used up.")
    return None


def advise(now: Snapshot) -> Advice:
    try:
        proposal = now.planner.proposal
    except Exhausted as error:
        return budget_spent(now) or Advice(not now.by_status["open"], str(error), 0.0)
    if spent := budget_spent(now):
        return replace(spent, expected_gain=proposal.gain)
    if not now.readings.has_signal:
        return Advice(False, "There is no signal yet: no two readings differ.")
    if proposal.checks is not None:
        run = now.done[proposal.checks].run
        return Advice(False, f"Run {run} looks too good to be true, and needs a repeat.")
    if proposal.gain is None:
        return Advice(False, "The initial design is not complete.")
    threshold = now.spec.stop.gain_below or DEFAULT_GAIN * now.belief.likelihood.scaling.spread
    gain, limit = now.spec.result.show(proposal.gain), now.spec.result.show(threshold)
    if settled(now.ledger.gains | {len(now.done): proposal.gain}, threshold):
        if not stands_out(now.belief):
            return Advice(False, "There is no signal yet above the noise.", proposal.gain)
        if now.best.sd > VAGUE * threshold:
            reason = f"A run should gain only {gain}, but the best result is still uncertain."
            return Advice(False, reason, proposal.gain)
        reason = f"The expected gain from a run has stayed below {limit}, and is now {gain}."
        return Advice(True, reason, proposal.gain)
    caution = " That is low, but has not been so for long." * (proposal.gain < threshold)
    return Advice(False, f"The next run is expected to gain {gain}.{caution}", proposal.gain)
