"""What each result's model has concluded about its scale and its drift, in words and in JSON."""

from dataclasses import asdict
from typing import Any

from sondage.checks import shown
from sondage.decide.limits import SURE
from sondage.report.findings import Findings
from sondage.results import Result, limits_in_words
from sondage.surrogate.drift import Drift

SCALES = {
    "logarithmic": "changes by factors, so it is modelled on a logarithmic scale",
    "saturating": "levels off towards its highest values, and is modelled so",
    "sigmoid": "levels off towards both its lowest and its highest values, and is modelled so",
    "counts": "has the error bars of counts, so its noise is taken from the rate",
}


def explanations(found: Findings) -> tuple[dict[str, Any], list[str]]:
    """For programs, by result; and for people, whatever they did not say themselves."""
    now, data, lines = found.now, {}, _unsure(found)
    for name in (name for name, seen in now.models.observed.items() if seen.has_signal):
        scale, drift = now.models.of(name).frame.scale_name, now.state.drift(name)
        data[name] = {"scale": scale, "drift": drift and asdict(drift)}
        result = now.spec.results[name]
        if scale in SCALES and not (result.log or result.noise):
            lines.append(f"{name} {SCALES[scale]}.")
        if drift:
            where = "at the best settings" if now.spec.strategy.has_best else "on average"
            lines.append(
                _drift(drift, f"{name} {where}", result, min(now.models.observed[name].runs))
            )
    return data, lines


def _drift(drift: Drift, subject: str, result: Result, first: int) -> str:
    verb = "has" if drift.probability > SURE else "has probably"
    way = "fallen" if drift.change < 0 else "risen"
    ends = f"{shown(drift.low, drift.sd)} to {shown(drift.high, drift.sd)}"
    how = f", in a step at run {drift.step}" if drift.step else ""
    return (
        f"Drift: {subject} {verb} {way} by {result.show(abs(drift.change), drift.sd)} since run "
        f"{first} (95 %: a change of {ends}){how}. Answers are for the present."
    )


def _unsure(found: Findings) -> list[str]:
    """While no run is sure to keep to the limits, the likeliest are given, and that is said."""
    chances = (found.front or {}).get("within_limits", [1.0])
    chance = found.best.within_limits if found.best else min(chances, default=1.0)
    if chance >= SURE:
        return []
    return [
        f"No run is sure to keep to the limits ({limits_in_words(found.spec.results)}). What is "
        f"given here read within them, but truly is so with a chance of only {chance:.0%}."
    ]
