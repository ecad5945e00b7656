"""The shapes of the answers, for the OpenAPI description. They are those of `--json`."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from sondage.decide.conclusions import Best
from sondage.decide.stopping import Advice
from sondage.results import Estimate
from sondage.surrogate.drift import Drift


class Suggestion(BaseModel):
    """With each variable's setting under its own name."""

    model_config = ConfigDict(extra="allow")
    run: int
    why: str
    expected: Estimate | None


class RunStatus(BaseModel):
    run: int
    status: str


class RunRow(RunStatus):
    """With the columns of `sondage export`."""

    model_config = ConfigDict(extra="allow")


class Explained(BaseModel):
    scale: str
    drift: Drift | None


class Status(BaseModel):
    runs: int
    counts: dict[str, int]
    best: Best | None
    front: list[dict[str, Any]] | None
    region: dict[str, float] | None
    explanations: dict[str, Explained]
    cost: float | None
    pending: list[dict[str, Any]]
    interrupted: list[int]
    suspicious: list[int]
    impossible: list[int]
    advice: Advice


class Predicted(BaseModel):
    """The true response with its 95 % interval, and a reading's noise: one of each per setting."""

    mean: list[float]
    sd: list[float | None]  # null while no two readings differ, and nothing gives a scale
    low: list[float | None]
    high: list[float | None]
    noise_sd: list[float]


class Refusal(BaseModel):
    detail: str
