"""The table of runs, folded from the log."""

from dataclasses import dataclass, field, replace
from typing import Any

from sondage.campaign.log import Event
from sondage.campaign.results import Estimate, Run
from sondage.campaign.spec import Spec
from sondage.space.space import Settings

NAN = float("nan")


@dataclass(frozen=True)
class Record:
    run: int
    settings: Settings  # as achieved, once they are told
    asked: Event | None = None  # None for outside data
    results: dict[str, float | None] = field(default_factory=dict)  # None: the reading failed
    seconds: float = 0.0  # from its ask, or from the result before it if that was later

    def status(self, spec: Spec) -> str:
        if spec.goal.result not in self.results:
            return "open"
        if (reading := self.results[spec.goal.result]) is None:
            return "failed"
        return "done" if spec.result.admits(reading) else "impossible"


def suggestion(asked: Event) -> Run:
    expected = asked["expected"] and Estimate(**asked["expected"])
    return Run(asked["run"], asked["settings"], asked["why"], expected)


@dataclass
class Ledger:
    position: int = 0  # the number of events folded in
    records: dict[int, Record] = field(default_factory=dict)  # in the order of their last event
    specified: dict[str, Any] | None = None
    gains: dict[int, float] = field(default_factory=dict)  # by the number of readings then
    errors: dict[int, float] = field(default_factory=dict)
    centres_asked: int = 0
    last_ask: int = 0
    last_told: float = 0.0  # a time

    def fold(self, events: list[Event]) -> None:
        """Take in those of the events that are new."""
        for event in events[self.position :]:
            self.apply(event)

    def apply(self, event: Event) -> None:
        match event["kind"]:
            case "specified":
                self.specified, self.gains, self.errors = event["specification"], {}, {}
            case "asked":
                self.records[event["run"]] = Record(event["run"], event["settings"], event)
                self.centres_asked += event["motive"] == "centre"
                self.last_ask = event["run"]
                if event.get("error") is not None:
                    self.errors[event["readings"]] = event["error"]
                if event["gain"] is not None:
                    self.gains.setdefault(event["readings"], event["gain"])
            case "told":
                record = self.records.pop(event["run"], None) or Record(event["run"], {})
                told = replace(record, settings=event["settings"], results=event["results"])
                if record.asked and not record.results and "time" in event:
                    began = max(record.asked["time"], self.last_told)
                    told, self.last_told = (
                        replace(told, seconds=max(event["time"] - began, 0)),
                        event["time"],
                    )
                self.records[told.run] = told
        self.position += 1

    @property
    def next_run(self) -> int:
        return len(self.records) + 1

    def draft(self) -> "Ledger":
        """A copy to try events on."""
        return replace(
            self, records=dict(self.records), gains=dict(self.gains), errors=dict(self.errors)
        )

    def columns(self, spec: Spec, doubts: dict[int, float]) -> dict[str, list[Any]]:
        records = [self.records[run] for run in sorted(self.records)]
        measured = [record.results for record in records]
        columns: dict[str, list[Any]] = {
            "run": [record.run for record in records],
            "status": [record.status(spec) for record in records],
        }
        columns |= {name: [r.settings.get(name) for r in records] for name in spec.variables}
        # Results that the specification no longer lists were still measured, so they stay.
        for name in dict.fromkeys([*spec.results, *(name for row in measured for name in row)]):
            columns[name] = [NAN if row.get(name) is None else row[name] for row in measured]
        columns["outlier_probability"] = [doubts.get(record.run, NAN) for record in records]
        for name in spec.variables:
            wanted = [r.asked["settings"].get(name) if r.asked else None for r in records]
            if any(a not in (None, b) for a, b in zip(wanted, columns[name], strict=True)):
                columns.setdefault(f"{name}_requested", wanted)
        columns.setdefault("why", [r.asked["why"] if r.asked else "" for r in records])
        return columns
