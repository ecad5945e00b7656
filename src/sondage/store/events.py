"""The events of a campaign's log. Their fields are the keys of docs/file-format.md."""

import re
from dataclasses import MISSING, dataclass, field, fields
from functools import cache
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from sondage.results import Censored, Estimate, Run, spelt, split_side
from sondage.space.space import Settings

Results = dict[str, float | None]  # None: the reading failed
Mark = Literal["excluded", "restored", "cancelled", "failed", "interrupted"]


@dataclass(slots=True, kw_only=True)
class Event:
    """A field that is None by default is not stored while it is None, unless marked "always"."""

    kind: str
    time: float = 0.0  # given by the log
    request: str | None = None  # the id of a request that may come again, and what it said
    digest: str | None = None

    def stored(self) -> dict[str, Any]:
        kind: type = type(self)
        return {
            name: value
            for name, is_always_stored in _keys(kind)
            if (value := getattr(self, name)) is not None or is_always_stored
        }


@dataclass(slots=True, kw_only=True)
class Specified(Event):
    kind: str = "specified"
    specification: dict[str, Any]
    factors: dict[str, float] | None = None  # that convert the stored numbers into its units
    goal: str | None = None  # the result whose expected values they convert

    def __post_init__(self) -> None:
        if not self.specification.keys() >= {"variables", "results", "goal"}:
            raise ValueError("The specification is not whole.")

    @property
    def units(self) -> dict[str, str]:
        entries = self.specification["variables"] | self.specification["results"]
        return {k: v["unit"] for k, v in entries.items() if isinstance(v, dict) and "unit" in v}


@dataclass(slots=True, kw_only=True)
class SheetRead(Event):
    kind: str = "imported"
    source: str
    runs: list[list[int]]  # the first and the last of each stretch
    numbers: dict[str, int] | None = None
    labels: list[list[str]] | None = None
    units: dict[str, str] | None = None


@dataclass(slots=True, kw_only=True)
class RunEvent(Event):
    run: int
    source: str | None = None  # the sheet that it came from


@dataclass(slots=True, kw_only=True)
class Asked(RunEvent):
    kind: str = "asked"
    settings: Settings
    why: str
    expected: dict[str, float] | None
    motive: str
    gain: float | int | None
    readings: int  # that it rested on
    error: float | None = field(default=None, metadata={"always": True})
    loop: str | None = None  # that is measuring it
    sheet: str | None = None  # that it was written to
    in_order: bool | None = None  # is it in an executor's round?

    @property
    def suggestion(self) -> Run:
        expected = Estimate(**self.expected) if self.expected else None
        return Run(self.run, self.settings, self.why, expected)


@dataclass(slots=True, kw_only=True)
class Valued(RunEvent):
    """It holds all that the run now has."""

    settings: Settings
    results: Results
    note: str | None = None

    def stored(self) -> dict[str, Any]:
        results = {name: spelt(reading) for name, reading in self.results.items()}
        return Event.stored(self) | {"results": results}


@dataclass(slots=True, kw_only=True)
class Told(Valued):
    kind: str = "told"


@dataclass(slots=True, kw_only=True)
class Fixed(Valued):
    kind: str = "fixed"
    reason: str | None = None


@dataclass(slots=True, kw_only=True)
class Marked(RunEvent):
    """Its `kind` is a `Mark`."""

    reason: str | None = None
    cause: str | None = None  # of a failure


KINDS: dict[str, type[Event]] = {
    "specified": Specified,
    "imported": SheetRead,
    "asked": Asked,
    "told": Told,
    "fixed": Fixed,
    **dict.fromkeys(get_args(Mark), Marked),
}


def from_stored(stored: dict[str, Any], time: float) -> Event:
    """Raises `KeyError`, `TypeError` or `ValueError` if it is not whole."""
    kind: Any = KINDS[stored["kind"]]
    for name, allowed in _required(kind):
        if not isinstance(stored[name], allowed):
            raise TypeError(f"{name} is {stored[name]!r}.")
    if "results" in stored:
        stored = stored | {"results": {k: _reading(v) for k, v in stored["results"].items()}}
    return kind(**stored, time=time)


def _reading(stored: str | float | None) -> float | None:
    if not isinstance(stored, str):
        return stored
    side, bound = split_side(stored)
    if not side:
        raise ValueError(f"{stored!r} is no reading.")
    return Censored(float(bound), side)


def source_name(source: str | None) -> str:
    """The file's name and the tab. Format 2 has the whole path."""
    return re.split(r"[/\\]", source)[-1] if source else ""


@cache
def _keys(kind: type) -> list[tuple[str, bool]]:
    stored = [f for f in fields(kind) if f.name != "time"]
    return [(f.name, f.default is MISSING or "always" in f.metadata) for f in stored]


@cache
def _required(kind: type) -> list[tuple[str, tuple[type, ...]]]:
    def classes(annotation: Any) -> tuple[type, ...]:
        options = get_args(annotation) if isinstance(annotation, UnionType) else [annotation]
        return tuple(get_origin(option) or option for option in options)

    return [(f.name, classes(f.type)) for f in fields(kind) if f.default is MISSING]
