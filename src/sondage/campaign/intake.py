"""From what a user tells to the events that record it."""

import math
from collections.abc import Mapping
from os import PathLike
from typing import Any

from sondage import checks
from sondage.campaign.ledger import Ledger, Record
from sondage.campaign.log import Event
from sondage.campaign.spec import Spec, noise_names, within
from sondage.errors import SondageError
from sondage.gp.noise import Counts, Measured
from sondage.space.space import Settings
from sondage.space.variables import Choice

Row = dict[str, Any]

REFUSAL = "Nothing was recorded"
SPREADSHEET_ERRORS = ("#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")


def told_events(data: Any, spec: Spec, draft: Ledger) -> tuple[list[Event], list[int]]:
    """The events to log and the runs that they concern. One bad row refuses them all.

    They are applied to `draft` as they go, so that a later row sees the earlier ones.
    """
    events, runs = [], []
    for place, row in _rows(data, spec).items():
        with within(place):
            if (event := _told(row, spec, draft)) is None:
                continue
        runs.append(event["run"])
        known = draft.records.get(event["run"])
        if not known or (known.settings, known.results) != (event["settings"], event["results"]):
            draft.apply(event)
            events.append(event)
    return events, runs


def names(spec: Spec) -> list[str]:
    """All that can be told."""
    return ["run", *spec.variables, *spec.results, *noise_names(spec.results)]


def _rows(data: Any, spec: Spec) -> dict[str, Row]:
    """The rows without their empty cells, each under the words that begin an error about it."""
    goal = spec.goal.result
    if hasattr(data, "keys") and not hasattr(data, "columns"):
        row = spec.by_name(dict(data))
        _require_a_result(row, spec)
        return {REFUSAL: _filled(row, spec, {goal: math.nan} if goal in row else {})}
    columns = spec.columns(data)
    if any(columns.values()):
        _require_a_result(columns, spec)
    place = f"{data}, data row" if isinstance(data, str | PathLike) else "Row"
    rows = {}
    for number, cells in enumerate(zip(*columns.values(), strict=True), 1):
        row = dict(zip(columns, cells, strict=True))
        # A DataFrame, and rows taken from one, have only NaN for an empty cell.
        if hasattr(data, "columns") or row.get("status") == "open":
            row = {name: None if _is_blank(cell) else cell for name, cell in row.items()}
        rows[f"{REFUSAL}. {place} {number}"] = _filled(row, spec, {})
    return rows


def _require_a_result(given: Mapping[str, Any], spec: Spec) -> None:
    with within(REFUSAL):
        check_names(given, spec)
        if not given.keys() & spec.results:
            raise SondageError(f"No {spec.goal.result} is given. For a run that failed, give nan.")


def _is_blank(cell: Any) -> bool:
    return cell is None or (not isinstance(cell, str) and str(cell) in ("nan", "<NA>"))


def _filled(row: Row, spec: Spec, defaults: Row) -> Row:
    """NaN is a failed reading under a result, and an empty cell anywhere else."""
    failed = {name for name in spec.results if str(row.get(name)) == "nan"}
    return defaults | {name: v for name, v in row.items() if name in failed or not _is_blank(v)}


def check_names(given: Mapping[str, Any], spec: Spec) -> None:
    derived = {"status", "outlier_probability", "why", *(f"{v}_requested" for v in spec.variables)}
    known = names(spec)
    for name in given:
        if name not in derived:
            checks.among(name, known, "The name")


def _told(row: Row, spec: Spec, ledger: Ledger) -> Event | None:
    """The run with the row merged in. An open run stays open until its goal has a reading."""
    if not row:
        return None
    goal = spec.goal.result
    record = _record(row["run"], spec, ledger) if "run" in row else Record(ledger.next_run, {})
    settings, results = _settings(record.settings | row, spec), results_of(row, spec)
    if "run" not in row and not results:
        results[goal] = None
    elif settings == record.settings and not results:
        return None
    held = {name: value for name, value in record.results.items() if value is not None}
    moved = "run" in row and settings != record.settings
    if (moved and goal in held) or any(results.get(name, v) != v for name, v in held.items()):
        shown = ", ".join(f"{name} = {v}" for name, v in (record.settings | held).items())
        raise SondageError(
            f"Run {record.run} already has a different result ({shown}). "
            "If this is a new measurement, tell it with its settings and no run number."
        )
    if moved and row.get("status") == "done":
        raise SondageError(
            f"Run {record.run} is open here, at other settings. "
            'If the rows are from another campaign, leave out their "run" column.'
        )
    return {
        "kind": "told",
        "run": record.run,
        "settings": settings,
        "results": record.results | results,
    }


def _record(given: Any, spec: Spec, ledger: Ledger) -> Record:
    run = checks.whole(checks.parsed(given, "run"), "run")
    if run not in ledger.records:
        waiting = [str(r.run) for r in ledger.records.values() if r.status(spec) == "open"]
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
        stated = [key for key in noise_names([name]) if str(given.get(key, "nan")).lower() != "nan"]
        if len(stated) > 1:
            raise SondageError(f"Give {' or '.join(stated)}, not both.")
        for key in stated:
            results[key] = noise = _modest(checks.parsed(given[key], key), key)
            if noise < 0:
                raise SondageError(f"{key} cannot be negative, but is {noise:g}.")
        counted = name == spec.goal.result and isinstance(spec.full_model.noise, Counts)
        if counted and (results.get(name) or 0) < 0:
            raise SondageError(f"{name} is counts, and cannot be negative: {results[name]:g}.")
        needs_noise = name == spec.goal.result and isinstance(spec.model.noise, Measured)
        if needs_noise and not stated and results.get(name) is not None:
            raise SondageError(f"The noise is set to measured, so give {name}_sd or {name}_var.")
    return results


def _modest(number: float, name: str) -> float:
    if abs(checks.finite(number, name)) > 1e100:
        raise SondageError(f"{name} = {number:g} is beyond the limit of 1e100.")
    return number
