"""A specification to and from plain tables, as `campaign.toml` and the log hold it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from sondage import checks, parts, references
from sondage.checks import within
from sondage.decide.stopping import Stop
from sondage.decide.strategies import GOALS
from sondage.decide.strategies.strategy import Goal
from sondage.errors import SondageError
from sondage.inference.model import Model
from sondage.results import Result
from sondage.space.space import Settings
from sondage.space.variables import Choice, Context, Integer, Levels, Real, Variable
from sondage.spec.specification import OPTIONS, Spec

CANDIDATES = "candidates.csv"
TOP_KEYS = [*OPTIONS, "python_rules"]
SECTIONS = ("variables", "results", "goal", "stop", "model")

Loader = Callable[[str], Any]  # from "module:name"
Functions = Mapping[str, Callable[[Settings], bool]]


def as_logged(table: Mapping[str, Any]) -> Spec:
    """Enough of a specification from the log to list its runs by. It has no code and no files."""
    essential = {key: table[key] for key in ("variables", "results", "goal")}
    return Spec(**arguments(essential, Path(), {}, str))


def arguments(
    table: dict[str, Any], folder: Path, passed: Mapping[str, Any], load: Loader
) -> dict[str, Any]:
    for key in table:
        checks.among(key, TOP_KEYS, "The key")
    if "variables" not in table:
        raise SondageError("It needs a table of [variables], and a [goal].")
    for key, build in (("variables", _variable), ("results", _result)):
        table[key] = _section(table.get(key, {}), key, build)
    if isinstance(table.get("cost"), dict):
        table["cost"].setdefault("name", "travel")
    for key in table.keys() & {"acquisition", "cost"}:
        table[key] = _with_functions(table[key], passed.get(key), load)
    if isinstance(table.get("model"), dict):
        table["model"] = {
            key: _with_functions(entry, getattr(passed.get("model"), key, None), load)
            for key, entry in table["model"].items()
        }
    for key, kind in (("stop", Stop), ("model", Model)):
        with within(f"[{key}]"):
            table[key] = parts.from_table(kind, _in_place(table.get(key, {})))
    with within("[goal]"):
        table["goal"] = _goal(_in_place(table.get("goal", {})))
    if "candidates" in table:
        table["candidates"] = folder / str(table["candidates"])
    functions = functions_of(passed.get("rules", ()))
    coded = checks.listed(table.pop("python_rules", ()), "python_rules")
    table["rules"] = [
        *checks.listed(table.get("rules", ()), "rules"),
        *(functions.get(str(name)) or _absent(str(name)) for name in coded),
    ]
    return table


def _with_functions(entry: Any, passed: Any, load: Loader) -> Any:
    """What the program passed, if the entry spells it; or the entry with its functions loaded."""
    if passed is not None and parts.spelling(passed) == entry:
        return passed
    if isinstance(entry, list):
        return [_with_functions(inner, None, load) for inner in entry]
    if isinstance(entry, dict):
        return {
            k: v if k in ("on", "speed") else _with_functions(v, None, load)
            for k, v in entry.items()
        }
    return load(entry) if references.is_reference(entry) else entry


def _in_place(section: Any, names_are_free: bool = False) -> Mapping[str, Any]:
    if not isinstance(section, Mapping):
        raise SondageError(f"Expected a table, not {section!r}.")
    for key, value in section.items():
        # A variable may well be called "seed" or "model", but then it is a list or a table.
        free = names_are_free and key != "rules" and isinstance(value, Mapping | list)
        if key in TOP_KEYS and not free:
            raise SondageError(
                f'"{key}" has landed inside this table. Move it to the top of the file.'
            )
    return section


def _section(section: Any, key: str, build: Callable[[Any], Any]) -> dict[str, Any]:
    with within(f"[{key}]"):
        section = _in_place(section, names_are_free=True)
    built = {}
    for name, given in section.items():
        with within(f"[{key}] {name}"):
            built[name] = build(given)
    return built


def _variable(given: Any) -> Any:
    if not isinstance(given, Mapping):
        return given
    table = dict(given)
    if isinstance(table.get("context"), bool) and table.pop("context"):
        return Context(_variable(table))
    kind: type = Choice if "choices" in table else Levels if "levels" in table else Real
    if kind is Real and isinstance(table.get("integer"), bool):
        kind = Integer if table.pop("integer") else Real
    return parts.from_table(kind, table)


def _result(given: Any) -> Any:
    return parts.from_table(Result, given)


def _goal(table: Mapping[str, Any]) -> list[Goal]:
    known = {f.name: None for kind in GOALS.values() for f in fields(kind) if f.name != "result"}
    options = {key: value for key, value in table.items() if key not in GOALS}
    goals: list[Goal] = []
    for key, entry in table.items():
        if kind := GOALS.get(checks.among(key, [*GOALS, *known], "The key")):
            goals += kind.from_table(entry, options)
    if not goals:
        raise SondageError('It needs a line like maximize = "yield".')
    if options:
        raise SondageError(f'The key "{min(options)}" does not apply to this goal.')
    return goals


def _goal_table(goals: tuple[Goal, ...]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for goal in goals:
        goal.enter(table)
    return table


def require_storable(goals: tuple[Goal, ...]) -> None:
    stored = _goal(_goal_table(goals))
    for goal in (goal for goal in goals if goal not in stored):
        raise SondageError(
            f"campaign.toml cannot hold {goal}. A goal's class needs a key of its own, and goals "
            "share any options of the same name."
        )


def _absent(name: str) -> Callable[[Settings], bool]:
    def refuse(_: Settings) -> bool:
        raise SondageError(
            f'The rule "{name}" is a Python function. Resume from Python, with '
            "sd.Campaign(..., rules=..., path=...), so that it is obeyed."
        )

    refuse.__name__ = name
    return refuse


def functions_of(rules: Iterable[Any]) -> Functions:
    """The rules that are functions. Names are made distinct, since all lambdas share one."""
    functions: dict[str, Callable[[Settings], bool]] = {}
    for given in rules:
        if callable(given):
            name = references.name_of(given)
            functions[f"{name} {len(functions) + 1}" if name in functions else name] = given
    return functions


def to_table(spec: Spec) -> dict[str, Any]:
    """Plain values, in full: two specifications agree where their tables do."""
    return {
        "seed": spec.seed,
        "rules": [given for given in spec.rules if isinstance(given, str)],
        "python_rules": list(functions_of(spec.rules)),
        "candidates": None if spec.candidates is None else f"{len(spec.candidates)} rows",
        "initial_runs": spec.initial_runs,
        # The usual one is left out, so that it follows an edit to the goal.
        "acquisition": parts.spelling(spec.named_acquisition),
        "cost": parts.spelling(spec.cost),
        "variables": {
            name: _variable_table(v, name in spec.contexts) for name, v in spec.variables.items()
        },
        "results": {name: parts.to_table(result) for name, result in spec.results.items()},
        "goal": _goal_table(spec.goals),
        "stop": parts.to_table(spec.stop),
        "model": parts.to_table(spec.model),
    }


def _variable_table(variable: Variable, is_context: bool) -> Any:
    table = parts.to_table(variable) | ({"context": True} if is_context else {})
    if isinstance(variable, Integer):
        return table | {"integer": True}
    return table["choices"] if list(table) == ["choices"] else table


def inline(value: Any) -> Any:
    import tomlkit

    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(inline, value))
        return array
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: inline(entry) for key, entry in value.items()})
    return table


def text_of(spec: Spec) -> str:
    import tomlkit

    document: dict[str, Any] = {}
    for key, value in to_table(spec).items():
        if key in SECTIONS and value:
            document[key] = {name: inline(entry) for name, entry in value.items()}
        elif value not in (None, [], {}):
            document[key] = CANDIDATES if key == "candidates" else inline(value)
    return tomlkit.dumps(document)
