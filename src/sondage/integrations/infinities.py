"""Constraints that are infinite, which is how hosts say "badly broken" or "surely kept".

A model can take no such reading, nor any beyond `LARGEST`, and a large one would swamp the rest.
"""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import sondage as sd
from sondage.store.intake import LARGEST

HAIR = 1e-6  # inside a limit: too little to matter, whatever the later readings' scale


def is_infinite(value: Any) -> bool:
    return isinstance(value, Real) and abs(float(value)) > LARGEST


def is_reading(value: Any) -> bool:
    return isinstance(value, Real) and abs(float(value)) <= LARGEST


def broken(campaign: sd.Campaign, row: Mapping[str, Any]) -> list[str]:
    """The limited results that are infinitely far on the wrong side."""
    return [
        name
        for name, (low, high) in campaign.spec.limited.items()
        if is_infinite(row.get(name)) and not low <= row[name] <= high
    ]


def made_finite(campaign: sd.Campaign, rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """A kept limit gets a stand-in. A row with a broken one has no readings that are infinite."""
    spec, finite = campaign.spec, [dict(row) for row in rows]
    for row in finite:
        if broken(campaign, row):
            row |= {name: math.nan for name in spec.results if is_infinite(row.get(name))}
    for name in spec.limited.keys() - spec.admitted.keys():
        if kept := [row for row in finite if is_infinite(row.get(name))]:
            table = campaign.table(doubts=False)
            held = dict(zip(table["run"], table[name], strict=True))
            readings = [*held.values(), *(row.get(name) for row in finite)]
            stand_in = _well_within(spec.limited[name], readings)
            for row in kept:
                earlier = held.get(row.get("run"), math.nan)  # if the row has come before
                row[name] = earlier if earlier == earlier else stand_in
    return finite


def _well_within(limits: tuple[float, float], readings: Sequence[Any]) -> float:
    """As far inside a one-sided limit as any reading is from it."""
    low, high = limits
    limit, inward = (high, -1) if math.isfinite(high) else (low, 1)
    gaps = [abs(float(v) - limit) for v in readings if is_reading(v)]
    margin = max(gaps, default=0) or HAIR * max(abs(limit), 1)
    return limit + inward * margin
