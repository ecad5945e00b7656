"""What a strategy can conclude. The report has words and figures for each of these."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sondage.results import Estimate


@dataclass(frozen=True)
class Best(Estimate):
    """The settings expected to do best. `observed` is the best raw reading in this context."""

    at: dict[str, Any]
    observed: float | None  # None if the context has no run yet
    others: dict[str, Estimate]  # the limited results there
    within_limits: float = 1.0  # the probability that they keep to their limits


@dataclass(frozen=True)
class ParetoFront:
    """Its runs, with their settings and each result's expected value and interval."""

    columns: dict[str, list[Any]]


@dataclass(frozen=True)
class FoundMap:
    error: float | None  # as it is expected to be; None until two readings differ


@dataclass(frozen=True)
class FoundRegion:
    """Its `area` as a share of all that is allowed, with a standard deviation and 95 % interval.

    `probability(settings)` is that one mapping of settings, or each row of a table, lies in it.
    """

    area: float
    sd: float
    low: float
    high: float
    probability: Callable[[Any], np.ndarray] = field(repr=False, compare=False)
    band: str = field(repr=False)  # in words, like "yield is above 50 %"


@dataclass(frozen=True)
class Statement:
    """Any other conclusion: a sentence for people, and values for a status's "conclusion"."""

    sentence: str
    data: Mapping[str, Any] = field(default_factory=dict)


Conclusion = Best | ParetoFront | FoundMap | FoundRegion | Statement


class Gauge(NamedTuple):
    """What shows how near a campaign is to its end."""

    key: str  # "gain" or "error", as each ask records them
    caption: str
    unit: str
    threshold: float | None
    factor: float = 1.0  # from what is recorded into the unit
