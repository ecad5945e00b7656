"""A generator's options as plain values for Xopt's YAML, and back."""

import json
import os
from collections.abc import Mapping
from typing import Any

import sondage as sd
from sondage import parts

NOT_SAVED = "not_saved"  # the key for the names of the options that YAML cannot hold


def dumped(options: Mapping[str, Any]) -> dict[str, Any]:
    """It never fails, because Xopt dumps in the middle of a step."""
    table: dict[str, Any] = {}
    for name, value in options.items():
        try:
            table[name] = json.loads(json.dumps(_plain(name, value)))
        except (TypeError, ValueError):
            table.setdefault(NOT_SAVED, []).append(name)
    return table


def loaded(table: Mapping[str, Any]) -> dict[str, Any]:
    if lost := table.get(NOT_SAVED):
        raise sd.SondageError(
            f"The dump could not hold this generator's {', '.join(lost)}. Its data are safe. "
            "Make the generator in Python, and load the rest with "
            'Xopt.from_dict(yaml.safe_load(text) | {"generator": generator}).'
        )
    options = dict(table)
    if "model" in options:
        options["model"] = parts.from_table(sd.Model, options["model"])
    if "results" in options:
        results = options["results"].items()
        options["results"] = {name: parts.from_table(sd.Result, given) for name, given in results}
    return options


def _plain(name: str, value: Any) -> Any:
    if parts.functions(value):
        raise TypeError("A function has no plain form.")
    match name:
        case "path":
            return os.fspath(value)
        case "model":
            return parts.to_table(value)
        case "results":
            return {result: parts.to_table(given) for result, given in value.items()}
        case "acquisition" | "cost":
            return parts.spelling(value)
    return value
