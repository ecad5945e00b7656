"""What a report holds, as plain values. All of its text is shown as it is, never as markup."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sondage.report.views.panels import Chart, Quantity


class Setting(NamedTuple):
    """A variable's best value and those about as good. `bar` places them: from, best and to."""

    name: str
    best: str
    good: str
    ends: tuple[str, str] | None = None
    bar: tuple[float, float, float] | None = None  # as shares of the range


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]


@dataclass
class Answer:
    sentence: str
    remarks: list[str] = field(default_factory=list)
    settings: list[Setting] = field(default_factory=list)
    footnote: str = ""
    table: Table | None = None


class Checked(NamedTuple):
    result: str
    problems: list[str]
    remarks: list[str]
    hyperparameters: Table


class OpenRun(NamedTuple):
    run: int
    settings: dict[str, str]
    remark: str


class Desk(NamedTuple):
    """What the live page's forms need."""

    variables: list[Quantity]
    results: list[Quantity]
    modelled: list[str]  # the results that an open run's form shows first
    contexts: list[Quantity]
    open_runs: list[OpenRun]


@dataclass
class Document:
    name: str
    goal: str
    counts: str
    made: str
    answer: Answer
    method: list[str]
    specification: str
    data: dict[str, list[Any]]
    units: dict[str, str]
    desk: Desk
    waiting: list[str]
    advice: tuple[bool, str] | None = None  # whether to stop, and why
    doubted: list[str] | None = None  # None until there is something to doubt
    checks: list[Checked] = field(default_factory=list)
    charts: dict[str, list[Chart]] = field(default_factory=dict)  # under their headings
