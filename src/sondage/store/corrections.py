"""Changes to runs that are already in the log. The log keeps what they were."""

from collections.abc import Mapping
from typing import Any

from sondage import checks
from sondage.errors import SondageError
from sondage.results import CAUSES, noise_names
from sondage.spec.specification import Spec
from sondage.store import intake
from sondage.store.log import Event
from sondage.store.run_table import Record

READ = ("done", "incomplete", "failed", "impossible")
# What a run's status must be for each change, and what to do instead.
APPLIES = {
    "excluded": (READ, "Only a run with a result can be excluded."),
    "cancelled": (("open", "interrupted"), "Only an open run can be cancelled; exclude others."),
    "failed": (("open", "interrupted", *READ), "Restore it first."),
    "restored": (("excluded", "cancelled", "failed"), "There is nothing to restore."),
}


def fixed(record: Record, given: Mapping[str, Any], spec: Spec) -> Event:
    """A value of None takes a result, its noise or the note away."""
    stated = {name: value for name, value in given.items() if value is not None}
    if cleared := (given.keys() - stated.keys()) & spec.variables.keys():
        raise SondageError(f"{min(cleared)} needs a value.")
    gone = given.keys() - stated.keys()
    for name in spec.results:
        gone |= {*noise_names([name])} if stated.keys() & noise_names([name]) else set()
    kept = {name: value for name, value in record.results.items() if name not in gone}
    results = intake.results_of(
        {k: "nan" if v is None else v for k, v in kept.items()} | stated, spec
    )
    if record.asked is None and not (kept | results).keys() & spec.results:
        raise SondageError(f"That would leave run {record.run} with no result. Exclude it instead.")
    return {
        "kind": "fixed",
        "run": record.run,
        "settings": record.settings | intake.settings_of(stated, spec, record.settings),
        "results": kept | results,
        "note": "" if "note" in gone else intake.note_of(stated, spec) or record.note,
    }


def marked(kind: str, record: Record, spec: Spec, cause: str | None = None) -> Event | None:
    """None if the run is so already."""
    status, (allowed, otherwise) = record.status(spec), APPLIES[kind]
    if kind == "failed":
        checks.among(cause, CAUSES, "The cause")
    if record.mark == kind and cause in (None, record.cause):
        return None
    if status not in allowed or (kind == "restored" and record.mark != status):
        raise SondageError(f"Run {record.run} is {status}. {otherwise}")
    return {"kind": kind, "run": record.run} | ({"cause": cause} if cause else {})


def because(reason: str | None) -> Event:
    return {"reason": intake.short_text(reason or "", "A reason")}


def changes(record: Record, event: Event) -> str:
    """What a fix alters, in words."""
    before = record.settings | record.results | {"note": record.note}
    after = event["settings"] | event["results"] | {"note": event["note"]}
    return ", ".join(
        f"{name} from {shown(before.get(name))} to {shown(after.get(name))}"
        for name in before | after
        if before.get(name) != after.get(name)
    )


def listed(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {shown(value)}" for name, value in values.items())


def shown(value: Any) -> str:
    return (
        "nothing"
        if value in (None, "")
        else f"{value:.12g}"
        if isinstance(value, float)
        else str(value)
    )
