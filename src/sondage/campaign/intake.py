"""From what a user tells to the events that record it."""

import math
from collections.abc import Mapping
from os import PathLike
from typing import Any

from sondage import checks
from sondage.campaign.ledger import Ledger, Record
from sondage.campaign.log import Event
from sondage.campaign.spec import NOISE_SUFFIXES, Spec, within
from sondage.errors import SondageError
from sondage.gp.noise import Measured
from sondage.space.space import Settings
from sondage.space.variables import Choice

SPREADSHEET_ERRORS = ("#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")


def told_events(data: Any, spec: Spec, ledger: Ledger) -> tuple[list[Event], list[int]]:
    """The events to log and the runs that they concern. One bad row refuses them all."""
    draft, events, runs = ledger.draft(), [], []
    for place, row in _rows(data, spec).items():
        with within(place):
            event = _told(row, spec, draft, may_be_blank=place != "Nothing was recorded")
        if event is None:
            continue
        runs.append(event["run"])
        if _is_news(event, draft.records.get(event["run"]), spec):
            draft.apply(event)
            events.append(event)
    return events, runs


def _rows(data: Any, spec: Spec) -> dict[str, Mapping[str, Any]]:
    """The rows, each under the words that begin an error about it."""
    if isinstance(data, Mapping):
        return {"Nothing was recorded": data}
    source = f"{data}, data row" if isinstance(data, str | PathLike) else "Row"
    if isinstance(data, str | PathLike) or hasattr(data, "columns"):
        columns = spec.columns(data)
        # A DataFrame has only NaN for an empty cell.
        cells = (
            [None if _is_nan(cell) else cell for cell in column] for column in columns.values()
        )
        data = [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]
    rows = checks.listed(data, "What is told")
    if not all(isinstance(row, Mapping) for row in rows):
        raise SondageError(
            'Tell a mapping like {**run, "yield": 71.2}, a list of them, or a table.'
        )
    return {f"Nothing was recorded. {source} {n}": row for n, row in enumerate(rows, 1)}


def _is_nan(cell: Any) -> bool:
    return str(cell) in ("nan", "<NA>")


def _told(row: Mapping[str, Any], spec: Spec, ledger: Ledger, may_be_blank: bool) -> Event | None:
    noises = [f"{name}{suffix}" for name in spec.results for suffix in NOISE_SUFFIXES]
    derived = {"status", "outlier_probability", "why", *(f"{v}_requested" for v in spec.variables)}
    for name in row:
        if name not in derived:
            checks.among(name, ["run", *spec.variables, *spec.results, *noises], "The name")
    given = {name: value for name, value in row.items() if value is not None}
    if not given:
        return None
    record = _record(given["run"], ledger) if "run" in given and not _is_nan(given["run"]) else None
    goal = spec.goal.result
    if goal not in row:
        raise SondageError(f"No {goal} is given. For a run that failed, give nan.")
    if goal not in given and record and may_be_blank and not given.keys() & spec.results:
        return None
    return {
        "kind": "told",
        "run": record.run if record else ledger.next_run,
        "settings": _settings((record.settings if record else {}) | given, spec),
        "results": {goal: None} | results_of(given, spec),
    }


def _record(given: Any, ledger: Ledger) -> Record:
    run = checks.whole(checks.parsed(given, "run"), "run")
    if run not in ledger.records:
        waiting = [str(r.run) for r in ledger.records.values() if r.results is None]
        raise SondageError(
            f"There is no run {run}. Open runs: {', '.join(waiting) or 'none'}. "
            "Leave the run out to tell outside data."
        )
    return ledger.records[run]


def _settings(given: Mapping[str, Any], spec: Spec) -> Settings:
    point = spec.space.point(given)
    for (name, variable), value in zip(spec.variables.items(), point.tolist(), strict=True):
        if not isinstance(variable, Choice):
            variable.refuse_typo(value, name)
    return spec.space.settings(point)


def results_of(given: Mapping[str, Any], spec: Spec) -> dict[str, float | None]:
    results: dict[str, float | None] = {}
    for name in spec.results:
        if name in given:
            failed = str(given[name]) in SPREADSHEET_ERRORS
            reading = math.nan if failed else checks.parsed(given[name], name)
            results[name] = None if math.isnan(reading) else _modest(reading, name)
        stated = [f"{name}{suffix}" for suffix in NOISE_SUFFIXES]
        stated = [key for key in stated if key in given and not _is_nan(given[key])]
        if len(stated) > 1:
            raise SondageError(f"Give {' or '.join(stated)}, not both.")
        for key in stated:
            results[key] = noise = _modest(checks.parsed(given[key], key), key)
            if noise < 0:
                raise SondageError(f"{key} cannot be negative, but is {noise:g}.")
        needs_noise = name == spec.goal.result and isinstance(spec.model.noise, Measured)
        if needs_noise and not stated and results.get(name) is not None:
            raise SondageError(f"The noise is set to measured, so give {name}_sd or {name}_var.")
    return results


def _modest(number: float, name: str) -> float:
    if abs(checks.finite(number, name)) > 1e100:
        raise SondageError(f"{name} = {number:g} is beyond the limit of 1e100.")
    return number


def _is_news(event: Event, record: Record | None, spec: Spec) -> bool:
    """False for a result that is told again. A different one may only replace a failure."""
    if record is None or record.results is None:
        return True
    if (record.settings, record.results) == (event["settings"], event["results"]):
        return False
    if record.status(spec) == "failed":
        return True
    held = ", ".join(f"{k} = {v}" for k, v in (record.settings | record.results).items())
    raise SondageError(
        f"Nothing was recorded: run {record.run} already has a different result ({held}). "
        "If this is a new measurement, tell it with its settings and no run number."
    )
