"""Changes to runs that are already in the log. The log keeps what they were."""

from collections.abc import Mapping
from typing import Any

from sondage import checks
from sondage.errors import SondageError
from sondage.results import CAUSES, noise_names, written
from sondage.spec.specification import Spec
from sondage.store import intake
from sondage.store.events import Fixed, Mark, Marked
from sondage.store.records import WAITING, Record

READ = ("done", "incomplete", "failed", "impossible")
# What a run's status must be for each change, and what to do instead.
APPLIES = {
    "excluded": (READ, "Only a run with a result can be excluded."),
    "cancelled": (WAITING, "Only an open run can be cancelled; exclude others."),
    "failed": ((*WAITING, *READ), "Restore it first."),
    "restored": (("excluded", "cancelled", "failed"), "There is nothing to restore."),
}


def fixed(record: Record, given: Mapping[str, Any], spec: Spec, reason: str) -> Fixed:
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
    return Fixed(
        run=record.run,
        settings=record.settings | intake.settings_of(stated, spec, record.settings),
        results=kept | results,
        note="" if "note" in gone else intake.note_of(stated, spec) or record.note,
        reason=intake.reason_of(reason),
    )


def marked(mark: Mark, record: Record, spec: Spec, cause: str | None, reason: str) -> list[Marked]:
    """None if the run is so already."""
    status, (allowed, otherwise) = record.status(spec), APPLIES[mark]
    if mark == "failed":
        checks.among(cause, CAUSES, "The cause")
    if record.mark == mark and cause in (None, record.cause):
        return []
    if status not in allowed or (mark == "restored" and record.mark != status):
        raise SondageError(f"Run {record.run} is {status}. {otherwise}")
    return [Marked(kind=mark, run=record.run, cause=cause, reason=intake.reason_of(reason))]


def changes(record: Record, event: Fixed) -> str:
    """What a fix alters, in words."""
    before = record.settings | record.results | {"note": record.note}
    after = event.settings | event.results | {"note": event.note}
    return ", ".join(
        f"{name} from {written(before.get(name))} to {written(after.get(name))}"
        for name in before | after
        if before.get(name) != after.get(name)
    )
