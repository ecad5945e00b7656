"""Built-in parts, such as kernels and acquisitions, to and from their names and options."""

from collections.abc import Mapping
from dataclasses import MISSING, asdict, fields, replace
from typing import Any

import numpy as np

from sondage import checks
from sondage.errors import SondageError


def part(given: Any, known: Mapping[str, Any], role: str) -> Any:
    """A part from itself, its name, or a table of its `name` and options."""
    if type(given) in map(type, known.values()):
        return given
    options = dict(given) if isinstance(given, Mapping) else {"name": given}
    name = checks.among(options.pop("name", None), known, f"The {role}")
    named = known[name]
    # Where a class has several names, such as "matern32", each has fixed its options already.
    free = asdict(named) if list(map(type, known.values())).count(type(named)) == 1 else {}
    for option in options:
        checks.among(option, free, f"For {name}, the option")
    return replace(named, **options)


def spelling(given: Any, known: Mapping[str, Any]) -> str | dict[str, Any]:
    """The inverse of `part`."""
    for name, example in known.items():
        if example == given:
            return name
    name = next(name for name, example in known.items() if type(example) is type(given))
    return {"name": name} | to_table(given)


def from_table(kind: Any, table: Any) -> Any:
    """A dataclass from a table of its fields. An unknown or missing key is an error."""
    known = {f.name: f for f in fields(kind) if f.init}
    if not isinstance(table, Mapping):
        raise SondageError(f"Expected a table with {', '.join(known)}, not {table!r}.")
    for key in table:
        checks.among(key, known, "The key")
    for name, declared in known.items():
        if name not in table and declared.default is declared.default_factory is MISSING:
            raise SondageError(f'The key "{name}" is missing.')
    return kind(**table)


def to_table(given: Any) -> dict[str, Any]:
    """The fields that differ from their defaults, as plain Python values."""
    values = {f.name: (getattr(given, f.name), f.default) for f in fields(given) if f.init}
    return {
        name: np.asarray(value, dtype=object if isinstance(value, tuple) else None).tolist()
        for name, (value, default) in values.items()
        if value != default
    }
