"""One run, as the events about it leave it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sondage.space.space import Settings
from sondage.spec.specification import Spec
from sondage.store.events import Asked, Results, Valued, source_name
from sondage.tables.units import scaled

NAN = float("nan")
WAITING = ("open", "interrupted")
UNREAD = (*WAITING, "incomplete", "cancelled")  # an absent result has not failed
STATUSES = ("done", *WAITING, "incomplete", "failed", "impossible", "excluded", "cancelled")


@dataclass(frozen=True)
class Record:
    run: int
    settings: Settings  # as achieved, once they are told
    asked: Asked | None = None  # None for outside data
    results: Results = field(default_factory=dict)
    note: str = ""
    mark: str = ""  # the status that someone gave it, if any
    cause: str = ""  # of its failure, if that is known
    reason: str = ""  # for the mark
    seconds: float = 0.0  # from its ask, or from the result before it if that was later
    source: str = ""  # the sheet that brought it
    origins: Mapping[str, str] = field(default_factory=dict)  # the sheet that last set each value
    replaced: tuple[dict[str, Any], ...] = ()  # its values before each change
    finished: bool = False  # under an earlier goal, so nobody is measuring what it lacks now

    @classmethod
    def outside(cls, told: Valued) -> "Record":
        """A run that nobody asked for. It has no past to merge with, so an import is quick."""
        source, note = source_name(told.source), told.note or ""
        origins = dict.fromkeys(told.settings | told.results, source) if source else {}
        return cls(
            told.run, told.settings, None, told.results, note, source=source, origins=origins
        )

    @property
    def values(self) -> dict[str, Any]:
        return self.settings | self.results

    @property
    def versions(self) -> tuple[dict[str, Any], ...]:
        return (*self.replaced, self.values)

    @property
    def readings(self) -> dict[str, float]:
        """Its results that have not failed."""
        return {name: value for name, value in self.results.items() if value is not None}

    def status(self, spec: Spec) -> str:
        if self.mark:
            return self.mark
        status = "done"
        for name, (low, high) in spec.admitted.items():
            if (reading := self.results.get(name, NAN)) is None:
                return "failed"
            if not (low <= reading <= high or spec.results[name].admits(reading)):
                status = "open" if reading is NAN or status == "open" else "impossible"
        return "incomplete" if status == "open" and self.finished else status

    def stands_as(self, event: Valued) -> bool:
        has_its_values = (self.settings, self.results) == (event.settings, event.results)
        return has_its_values and event.note in (None, self.note)

    def contradicts(self, told: Valued) -> bool:
        return not self.readings.items() <= told.results.items()

    def updated(self, event: Valued, seconds: float) -> "Record":
        source, before = source_name(event.source), self.values
        after = event.settings | event.results
        changed = [name for name, value in after.items() if before.get(name, NAN) != value]
        has_origins = source or self.origins
        record = replace(
            self,
            settings=event.settings,
            results=event.results,
            note=self.note if event.note is None else event.note,
            source=self.source or source,
            seconds=seconds,
            origins={**self.origins, **dict.fromkeys(changed, source)} if has_origins else {},
            replaced=self.versions if before.keys() & changed else self.replaced,
        )
        return replace(record, mark="", cause="", reason="") if self._yields_to(record) else record

    def _yields_to(self, later: "Record") -> bool:
        """A reading that does arrive outranks a cancellation, an interruption or a failure."""
        if self.mark == "failed":
            return not later.readings.keys() <= self.readings.keys()
        return self.mark in ("interrupted", "cancelled") and later.results != self.results

    def converted(self, factors: Mapping[str, float], goal: str | None) -> "Record":
        """In other units. `goal` is the result that its ask expected something of."""

        def convert(values: Mapping[str, Any]) -> dict[str, Any]:
            return {name: scaled(value, factors.get(name, 1)) for name, value in values.items()}

        if asked := self.asked:
            factor = factors.get(goal or "", 1)
            expected = {key: scaled(value, factor) for key, value in (asked.expected or {}).items()}
            asked = replace(asked, settings=convert(asked.settings), expected=expected or None)
        return replace(
            self,
            settings=convert(self.settings),
            results=convert(self.results),
            replaced=tuple(map(convert, self.replaced)),
            asked=asked,
        )
