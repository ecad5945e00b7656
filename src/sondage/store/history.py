"""The log in words."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from sondage.results import listed, written
from sondage.store.corrections import changes
from sondage.store.events import Asked, Event, Fixed, Marked, SheetRead, Specified, Valued
from sondage.store.run_table import RunTable


def history(events: list[Event]) -> Iterator[dict[str, Any]]:
    """Each event, with its local time and a sentence."""
    before = RunTable()
    for event in events:
        stored = event.stored()
        time = datetime.fromtimestamp(event.time).astimezone().isoformat(" ", "seconds")
        reason = f" ({stored['reason']})" if stored.get("reason") else ""
        yield stored | {"time": time, "text": f"{_sentence(event, before)}{reason}."}
        before.apply(event)


def _sentence(event: Event, before: RunTable) -> str:
    match event:
        case Specified():
            return _edits(event, before)
        case SheetRead():
            return f"Imported {event.source}"
        case Asked():
            return f"Asked for run {event.run}: {listed(event.settings)}"
        case Fixed() if event.run in before.records:
            change = changes(before.records[event.run], event)
            confirmed = f"Run {event.run} was confirmed as it stood"
            return f"Fixed run {event.run}: {change}" if change else confirmed
        case Valued():
            asked = before.records[event.run].settings if event.run in before.records else {}
            achieved = {k: v for k, v in event.settings.items() if asked.get(k) != v}
            return f"Told run {event.run}: {listed(achieved | event.results)}"
    assert isinstance(event, Marked)
    outcome = f"failed, because of the {event.cause}" if event.cause else f"was {event.kind}"
    return f"Run {event.run} {outcome}"


def _edits(event: Specified, before: RunTable) -> str:
    if before.specified is None:
        return "Started the campaign"
    old, new = dict(_flat(before.specified)), dict(_flat(event.specification))
    edits = [
        f"{key} from {written(old.get(key))} to {written(new.get(key))}"
        for key in old | new
        if old.get(key) != new.get(key)
    ]
    edits += [
        f"every stored {name} by a factor of {factor:g}"
        for name, factor in (event.factors or {}).items()
        if name in before.units
    ]
    return f"Changed {', '.join(edits)}" if edits else "Carried on with the same specification"


def _flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
