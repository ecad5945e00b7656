"""Evaluations that give lists: several shots of a result, or a trace beside it.

Xopt spreads such an evaluation over as many records as its lists are long, each with the same id.
`AsynchronousXopt` leaves the lists in one record.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

import sondage as sd
from sondage.integrations import records
from sondage.integrations.records import Row

RUNTIME = "xopt_runtime"  # which tells one evaluation from another, if they have no ids


def readings(
    campaign: sd.Campaign, rows: Sequence[Row], results: Sequence[Mapping[str, Any]]
) -> list[Row]:
    """A row for each shot. `results` are the host's records, which `rows` were picked from."""
    spec = campaign.spec
    observables = spec.results.keys() - spec.admitted.keys() - spec.limited.keys()
    evaluations: dict[Hashable, list[Row]] = defaultdict(list)
    for position, (row, result) in enumerate(zip(rows, results, strict=True)):
        key = _identity(row, result.get(RUNTIME), spec.variables) or position
        evaluations[key] += _spread(row)
    shots = [_shots(rows, spec.admitted, observables) for rows in evaluations.values()]
    asked = records.runs_by_id(campaign) if any(len(rows) > 1 for rows in shots) else {}
    found = []
    for first, *repeats in shots:
        run = asked.get(first.get("run", 0), {})
        settings = {name: run[name] for name in spec.variables if name in run}
        found.append(first)
        found += [settings | {k: v for k, v in row.items() if k != "run"} for row in repeats]
    return found


def _identity(row: Row, runtime: Any, variables: Collection[str]) -> Hashable | None:
    """What the records of one evaluation share, if there is anything to go by."""
    runtime = runtime if records.is_number(runtime) else None
    if "run" not in row and runtime is None:
        return None
    return repr([row.get("run"), runtime, *(row.get(name) for name in variables)])


def _spread(row: Row) -> list[Row]:
    """Lists that differ in length are left as they are, for the campaign to refuse."""
    lists = {name: list(value) for name, value in row.items() if _is_list(value)}
    lengths = {len(values) for values in lists.values()}
    if len(lengths) != 1 or 0 in lengths:
        return [row]
    return [row | dict(zip(lists, shot, strict=True)) for shot in zip(*lists.values(), strict=True)]


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _shots(rows: list[Row], goals: Collection[str], observables: Collection[str]) -> list[Row]:
    """Of one evaluation. If only observables vary they are traces, and there is one reading."""
    first = rows[0]
    names = {name for row in rows for name in row}
    varying = {name for name in names if len({repr(row.get(name)) for row in rows}) > 1}
    if varying <= set(observables):
        return [{name: value for name, value in first.items() if name not in varying}]
    # A shot that was missed says nothing against settings at which others were read.
    read = [row for row in rows if not any(_is_nan(row.get(goal)) for goal in goals)]
    return read or [first]


def _is_nan(value: Any) -> bool:
    return isinstance(value, float | np.floating) and math.isnan(value)
