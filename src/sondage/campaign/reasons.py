"""Why a run was chosen, in words."""

from sondage.campaign.spec import Spec
from sondage.decide.acquisitions import EGU
from sondage.decide.planner import Planner, Proposal


def explain(proposal: Proposal, planner: Planner, spec: Spec, repeats: list[int]) -> str:
    """`repeats` are the earlier runs at the same setting."""
    if proposal.motive == "check":
        return (
            f"A repeat of run {repeats[0]}, which looks too good to be true: "
            "it is either a narrow peak or a bad reading."
        )
    if proposal.gain:
        measure = "gain" if isinstance(spec.acquisition, EGU) else "improvement"
        amount = spec.result.show(proposal.gain)
        sentences = [f"The largest expected {measure} in the best {spec.goal.result}: {amount}."]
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
