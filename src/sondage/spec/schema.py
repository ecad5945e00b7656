"""The JSON Schema of `campaign.toml`, for editors. It is drawn from the classes that check it."""

from collections.abc import Mapping
from dataclasses import MISSING, fields
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from sondage import parts
from sondage.decide.stopping import Stop
from sondage.decide.strategies import GOALS
from sondage.inference.model import ROLES, Model
from sondage.results import Result
from sondage.space.variables import Choice, Levels, Real
from sondage.spec.specification import Spec

Schema = dict[str, Any]

TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}
CONTAINERS = {tuple: "array", Mapping: "object"}
REFERENCE = {"type": "string", "pattern": ":", "description": "Your own, as module:name."}


def schema() -> Schema:
    """Names and types. Whether values make sense together is checked when the file is read."""
    texts = {"type": "array", "items": _typed(str)}
    top = _table(
        Spec,
        variables=_each(_variable()),
        results=_each(_table(Result)),
        goal=_goal(),
        stop=_table(Stop),
        model=_table(Model, **{role: _part(role) for role in ROLES}),
        acquisition=_part("acquisition"),
        cost=_part("cost"),
        candidates=_typed(str),
        rules=texts,
        python_rules=texts,
    )
    return {"$schema": "http://json-schema.org/draft-07/schema#", **top, "title": "campaign.toml"}


def _typed(annotation: Any) -> Schema:
    if isinstance(annotation, UnionType):
        return {"anyOf": [_typed(kind) for kind in get_args(annotation) if kind is not NoneType]}
    name = (TYPES | CONTAINERS).get(get_origin(annotation) or annotation)
    return {"type": name} if name else {}


def _table(kind: Any, **given: Schema) -> Schema:
    declared = [f for f in fields(kind) if f.init]
    return {
        "description": kind.__doc__.splitlines()[0],
        "type": "object",
        "properties": {f.name: _typed(f.type) for f in declared} | given,
        "required": [f.name for f in declared if f.default is f.default_factory is MISSING],
        "additionalProperties": False,
    }


def _each(entry: Schema) -> Schema:
    return {"type": "object", "additionalProperties": entry}


def _variable() -> Schema:
    flag = _typed(bool)
    tables = [_table(kind, context=flag) for kind in (Levels, Choice)]
    return {"anyOf": [{"type": "array"}, _table(Real, context=flag, integer=flag), *tables]}


def _goal() -> Schema:
    options = {f.name: _typed(f.type) for kind in GOALS.values() for f in fields(kind)}
    del options["result"]
    goals = {
        key: {"type": ["string", "array", "object"], "description": kind.__doc__}
        for key, kind in GOALS.items()
    }
    return {"type": "object", "properties": goals | options, "additionalProperties": False}


def _part(role: str) -> Schema:
    """A name, or a table of one and its options."""
    name = {"anyOf": [{"enum": list(parts.built_in(role))}, REFERENCE]}
    return {"anyOf": [name, {"type": "object", "properties": {"name": name}}]}
