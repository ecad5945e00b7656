"""From what a user tells to the events that record it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from sondage import checks
from sondage.checks import within
from sondage.errors import SondageError
from sondage.gp.noise import Counts, Measured
from sondage.results import CAUSES, noise_names, require_uncensored, side_of
from sondage.space.space import Settings
from sondage.space.variables import Choice
from sondage.spec.columns import by_name, columns_of
from sondage.spec.specification import Spec
from sondage.store.events import Marked, RunEvent, Told
from sondage.store.records import UNREAD, WAITING, Record
from sondage.store.run_table import RunTable
from sondage.tables.numbers import ERRORS

Row = dict[str, Any]

REFUSAL = "Nothing was recorded"
LARGEST = 1e100  # reading
MAX_NOTE = 10_000  # characters


def told_events(data: Any, spec: Spec, draft: RunTable) -> tuple[list[RunEvent], list[int]]:
    """The events to log and the runs that they concern. One bad row refuses them all.

    They are applied to `draft` as they go, so that a later row sees the earlier ones.
    """
    events, runs, rows = list[RunEvent](), [], _rows(data, spec)
    _require_runs(rows.items(), spec, draft)
    for place, row in rows.items():
        with within(place):
            event = told(row, spec, draft)
            if event or row.keys() & spec.results:
                runs.append(event.run if event else record_of(row["run"], spec, draft).run)
        if event:
            draft.apply(event)
            events.append(event)
            if "run" not in row and (mark := brought_mark(row, draft.records[event.run], spec)):
                draft.apply(mark)
                events.append(mark)
    return events, runs


def brought_mark(row: Row, record: Record, spec: Spec) -> Marked | None:
    """A run that was set aside where it comes from stays so."""
    status, cause = str(row.get("status")).casefold(), row.get("cause")
    reason = reason_of(row.get("reason"))
    if status == "failed" and (cause in CAUSES or record.status(spec) != "failed"):
        cause = cause if cause in CAUSES else "instrument"
        return Marked(kind=status, run=record.run, reason=reason, cause=cause)
    return Marked(kind=status, run=record.run, reason=reason) if status == "excluded" else None


def _require_runs(rows: Iterable[tuple[str, Row]], spec: Spec, run_table: RunTable) -> None:
    """Before any row is applied: no row can name a run that another has only just made, and a
    refusal lists the runs that are really open."""
    for place, row in rows:
        if "run" in row:
            with within(place):
                record_of(row["run"], spec, run_table)


def few(numbers: Sequence[int]) -> str:
    listed = ", ".join(map(str, numbers[:20]))
    return f"{listed}, ..." if len(numbers) > 20 else listed


def names(spec: Spec) -> list[str]:
    """All that can be told."""
    return ["run", "note", *spec.variables, *spec.results, *noise_names(spec.results)]


def _rows(data: Any, spec: Spec) -> dict[str, Row]:
    """The rows without their empty cells, each under the words that begin an error about it."""
    if hasattr(data, "keys") and not hasattr(data, "columns"):
        row = by_name(dict(data), spec.described)
        _require_a_result(row, spec)
        return {REFUSAL: _filled(row, spec, dict.fromkeys(row.keys() & spec.admitted, math.nan))}
    columns = columns_of(data, spec.described)
    if any(columns.values()):
        _require_a_result(columns, spec)
    rows = {}
    for number, cells in enumerate(zip(*columns.values(), strict=True), 1):
        row = dict(zip(columns, cells, strict=True))
        # A DataFrame, and rows taken from one, have only NaN for an empty cell.
        if hasattr(data, "columns") or row.get("status") in UNREAD:
            row = {name: None if _is_blank(cell) else cell for name, cell in row.items()}
        rows[f"{REFUSAL}. Row {number}"] = _filled(row, spec, {})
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
    derived = {
        "status",
        "outlier_probability",
        "why",
        "cause",
        "reason",
        *(f"{v}_requested" for v in spec.variables),
    }
    require_names([name for name in given if name not in derived], names(spec), spec)


def require_names(given: Iterable[str], known: list[str], spec: Spec) -> None:
    """A refusal lists the noise of the modelled results alone, or it would be thrice as long."""
    unknown = [name for name in given if name not in known]
    for name in unknown:
        minor = noise_names([result for result in spec.results if result not in spec.modelled])
        checks.among(name, [option for option in known if option not in minor], "The name")


def told(row: Row, spec: Spec, run_table: RunTable) -> Told | None:
    """The run with the row merged in, if that is news. It is open until its goals have readings."""
    if not row:
        return None
    record = (
        record_of(row["run"], spec, run_table) if "run" in row else Record(run_table.next_run, {})
    )
    settings, results = settings_of(row, spec, record.settings), results_of(row, spec)
    if "run" not in row and not results:
        results[spec.goal.result] = None
    if conflicts(record, settings, results, spec):
        shown = ", ".join(f"{k} = {v}" for k, v in (record.settings | record.readings).items())
        raise SondageError(
            f"Run {record.run} already has a different result ({shown}). To correct it, use fix. "
            "If this is a new measurement, tell it with its settings and no run number."
        )
    if (
        "run" in row
        and row.get("status") == "done"
        and not settings.items() <= record.settings.items()
    ):
        raise SondageError(
            f"Run {record.run} is open here, at other settings. "
            'If the rows are from another campaign, leave out their "run" column.'
        )
    if record.mark == "failed":
        results = {name: value for name, value in results.items() if value is not None}
    note = note_of(row, spec) or record.note
    settings, results = record.settings | settings, record.results | results
    event = Told(run=record.run, settings=settings, results=results, note=note or None)
    return None if record.stands_as(event) else event


def conflicts(record: Record, settings: Settings, results: Mapping[str, Any], spec: Spec) -> bool:
    held = record.readings
    moved = spec.goal.result in held and not settings.items() <= record.settings.items()
    return moved or any(results.get(name, value) != value for name, value in held.items())


def record_of(given: Any, spec: Spec, run_table: RunTable) -> Record:
    run = checks.whole(checks.parsed(given, "run"), "run")
    if run not in run_table.records:
        waiting = [r.run for r in run_table.records.values() if r.status(spec) in WAITING]
        raise SondageError(
            f"There is no run {run}. Open runs: {few(sorted(waiting)) or 'none'}. "
            "Leave the run out to tell outside data."
        )
    return run_table.records[run]


def settings_of(given: Mapping[str, Any], spec: Spec, known: Settings) -> Settings:
    """Those that the run has already are not checked again: a range may have been narrowed."""
    spec.space.require(known | dict(given))
    return {
        name: known[name]
        if name not in given or (name in known and str(given[name]) == str(known[name]))
        else variable.setting(_value(name, given[name], spec))
        for name, variable in spec.variables.items()
    }


def _value(name: str, setting: Any, spec: Spec) -> float:
    if not isinstance(spec.variables[name], Choice):  # whose level may well be called "<5 µm"
        require_uncensored(setting, name)
    return spec.value(name, setting)


def salvaged(given: Row, spec: Spec) -> tuple[Row, Row]:
    """What can be recorded of a measurement, and the rest. Nothing may cost a goal's reading."""
    needed = {*spec.admitted, *noise_names(spec.admitted)}
    usable = {name: value for name, value in given.items() if name in needed}
    optional = [name for name in given if name in names(spec) and name not in needed]
    for name in optional:
        with suppress(SondageError):
            results_of({name: given[name]}, spec)
            if name in spec.variables:
                _value(name, given[name], spec)
            usable[name] = given[name]
    return usable, {name: value for name, value in given.items() if name not in usable}


def note_of(given: Mapping[str, Any], spec: Spec) -> str:
    return "" if "note" in spec.described else short_text(given.get("note", ""), "A note")


def reason_of(given: Any) -> str:
    return "" if given is None else short_text(given, "A reason")


def short_text(given: Any, what: str) -> str:
    text = str(given).strip()
    if len(text) > MAX_NOTE:
        raise SondageError(f"{what} can have at most {MAX_NOTE} characters.")
    return text.encode(errors="replace").decode()


def results_of(given: Mapping[str, Any], spec: Spec) -> dict[str, float | None]:
    results: dict[str, float | None] = {}
    for name in spec.results:
        if name in given:
            failed = str(given[name]) in ERRORS
            reading = math.nan if failed else spec.results[name].reading(given[name], name)
            results[name] = None if math.isnan(reading) else _modest(reading, name)
        stated = [key for key in noise_names([name]) if str(given.get(key, "nan")).lower() != "nan"]
        if len(stated) > 1:
            raise SondageError(f"Give {' or '.join(stated)}, not both.")
        for key in stated:
            require_uncensored(given[key], key)
            results[key] = noise = _modest(checks.parsed(given[key], key), key)
            if noise < 0:
                raise SondageError(f"{key} cannot be negative, but is {noise:g}.")
        counted = name in spec.modelled and isinstance(spec.modelled[name].model.noise, Counts)
        if counted and _is_negative(results.get(name)):
            raise SondageError(f"{name} is counts, and cannot be negative: {results[name]:g}.")
        needs_noise = name == spec.goal.result and isinstance(spec.model.noise, Measured)
        if needs_noise and not stated and results.get(name) is not None:
            raise SondageError(f"The noise is set to measured, so give {name}_sd or {name}_var.")
    return results


def _is_negative(reading: float | None) -> bool:
    if reading is None:
        return False
    return reading <= 0 if side_of(reading) < 0 else reading < 0


def _modest(number: float, name: str) -> float:
    if abs(checks.finite(number, name)) > LARGEST:
        raise SondageError(f"{name} = {number:g} is beyond the limit of 1e100.")
    return number
