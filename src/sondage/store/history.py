"""The log in words."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from sondage.store.corrections import changes, listed, shown
from sondage.store.log import Event
from sondage.store.run_table import RunTable


def history(events: list[Event]) -> Iterator[dict[str, Any]]:
    """Each event, with its local time and a sentence."""
    ledger = RunTable()
    for event in events:
        time = datetime.fromtimestamp(event["time"]).astimezone().isoformat(" ", "seconds")
        reason = f" ({event['reason']})" if event.get("reason") else ""
        yield event | {"time": time, "text": f"{_sentence(event, ledger)}{reason}."}
        ledger.apply(event)


def _sentence(event: Event, before: RunTable) -> str:
    kind, run = event["kind"], event.get("run", 0)
    if kind == "specified":
        if before.specified is None:
            return "Started the campaign"
        old, new = dict(_flat(before.specified)), dict(_flat(event["specification"]))
        edits = [
            f"{k} from {shown(old.get(k))} to {shown(new.get(k))}"
            for k in old | new
            if old.get(k) != new.get(k)
        ]
        edits += [
            f"every stored {name} by a factor of {factor:g}"
            for name, factor in event.get("factors", {}).items()
            if name in before.units
        ]
        return f"Changed {', '.join(edits)}" if edits else "Carried on with the same specification"
    if kind == "asked":
        return f"Asked for run {run}: {listed(event['settings'])}"
    if kind == "imported":
        return f"Imported {event['source']}"
    if kind == "told" or (kind == "fixed" and run not in before.records):
        asked = before.records[run].settings if run in before.records else {}
        achieved = {k: v for k, v in event["settings"].items() if asked.get(k) != v}
        return f"Told run {run}: {listed(achieved | event['results'])}"
    if kind == "fixed" and before.records[run].stands_as(event):
        return f"Run {run} was confirmed as it stood"
    if kind == "fixed":
        return f"Fixed run {run}: {changes(before.records[run], event)}"
    if kind == "failed":
        return f"Run {run} failed, because of the {event['cause']}"
    return f"Run {run} was {kind}"


def _flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
