"""What a request may hold: numbers and words under names.

`Campaign` takes a bare string for a file's path, so no table here can ever be a string.
"""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, WithJsonSchema

from sondage.errors import SondageError


def _single(value: Any) -> Any:
    if isinstance(value, list | dict):
        raise ValueError("give one number or word")
    return None if isinstance(value, float) and math.isnan(value) else value


SINGLE = {"anyOf": [{"type": kind} for kind in ("number", "string", "null")]}
Value = Annotated[Any, AfterValidator(_single), WithJsonSchema(SINGLE)]
Row = dict[str, Value]
Whole = Annotated[int, Field(gt=-(2**53), lt=2**53), WithJsonSchema({"type": "integer"})]
RunNumber = Annotated[
    Value, Field(description="The run's number."), WithJsonSchema({"type": "integer"})
]


def example(**body: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [body]})


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Action(Body):
    request_id: str | int | None = Field(
        None, description="New for each request, and the same when one is sent again."
    )

    def identity(self, header: str | None) -> str | None:
        own = None if self.request_id is None else str(self.request_id)
        if own is not None and header not in (None, own):
            raise SondageError("The request_id and the Idempotency-Key header differ. Give one.")
        return header if own is None else own

    def required_identity(self, header: str | None, what: str) -> str:
        if (identity := self.identity(header)) is None:
            raise SondageError(
                f'{what} needs a "request_id" in its body, so that it counts once even if it is '
                "sent twice. Use a new one for each request, like "
                '"request_id": "pump-2031-05-17-0042", '
                "and the same one when you send it again. An Idempotency-Key header does as well."
            )
        return identity


class Ask(Action):
    model_config = example(request_id="try-1", n=1)
    n: Whole = Field(1, description="How many runs.")
    context: Row | None = Field(None, description="The values of the context variables.")
    among: list[Row] | None = Field(None, description="The only settings that can be run just now.")


class Tell(Action):
    """Results, settings as achieved, and a note, each under its own name."""

    model_config = ConfigDict(extra="allow") | example(**{"run": 1, "yield": 71.2})
    __pydantic_extra__: dict[str, Value]
    run: RunNumber = Field(None, description="The run's number. Leave it out for outside data.")
    expected: Any = Field(None, description="Passed over, so that what was asked can be sent back.")
    rows: list[Row] | None = Field(None, description="Several of these: all are recorded, or none.")

    def told(self) -> list[Row]:
        row = (self.model_extra or {}) | ({} if self.run is None else {"run": self.run})
        if self.rows is not None and row:
            raise SondageError(f'Give either "rows" or one row, but {min(row)} stands beside them.')
        return [row] if self.rows is None else self.rows


class Mark(Action):
    model_config = example(run=1, reason="no more starting material")
    run: RunNumber
    reason: str = Field("", description="Why, for the log.")


class Fix(Mark):
    model_config = example(run=1, changes={"yield": 36}, reason="mistyped")
    changes: Row = Field(description="New settings, results or a note. null takes a value away.")


class Fail(Mark):
    model_config = example(run=1, cause="instrument", reason="air in the line")
    cause: str = Field("instrument", description='Or "conditions", which teaches where runs fail.')


class Predict(Body):
    model_config = example(settings=[{"conc": 0.5, "temp": 80}])
    settings: list[Row] | Row = Field(description="One setting of all the variables, or a list.")
    result: str | None = Field(None, description="By default, the first goal's.")
