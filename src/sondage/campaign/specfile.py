"""`campaign.toml`: a specification to and from the file that people edit."""

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from sondage import checks, parts, references
from sondage.campaign.results import Result
from sondage.campaign.spec import Spec, within
from sondage.decide import acquisitions
from sondage.decide.goals import GOALS
from sondage.decide.stopping import Stop
from sondage.errors import SondageError
from sondage.inference.model import Model
from sondage.space.space import Settings
from sondage.space.variables import Choice, Integer, Levels, Real, Variable
from sondage.tables import csv
from sondage.tables.files import replacing

NAME = "campaign.toml"
CANDIDATES = "candidates.csv"
TOP_KEYS = [*(f.name for f in fields(Spec)), "python_rules"]

Functions = Mapping[str, Callable[[Settings], bool]]


class SpecFile:
    """A folder's specification, read again whenever it or its list of candidates changes.

    `given` is what a Python program passed, whose functions no import may be able to find.
    """

    def __init__(self, folder: Path, given: Spec | None) -> None:
        self.folder, self.given = folder, given
        self.candidates: Path | None = None
        self._last: tuple[str, int | None, Spec] | None = None

    def _stamp(self) -> int | None:
        listed = self.candidates
        return listed.stat().st_mtime_ns if listed and listed.exists() else None

    def read(self) -> Spec:
        text = _read_text(self.folder)
        if self._last is None or self._last[:2] != (text, self._stamp()):
            with within(NAME):
                arguments = _arguments(text, self.folder, self.given)
                self.candidates = arguments.get("candidates")
                self._last = text, self._stamp(), Spec(**arguments)
        return self._last[2]


def _read_text(folder: Path) -> str:
    try:
        return (folder / NAME).read_text(encoding="utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        raise SondageError(f'There is no {NAME} in {folder}. "sondage init" writes one.') from None
    except (OSError, UnicodeDecodeError) as error:
        raise SondageError(f"{folder / NAME} cannot be read as UTF-8 text: {error}.") from None


def _arguments(text: str, folder: Path, given: Spec | None) -> dict[str, Any]:
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise SondageError(f"{error}.") from None
    for key in table:
        checks.among(key, TOP_KEYS, "The key")
    if "variables" not in table:
        raise SondageError("It needs a table of [variables], and a [goal].")
    for key, build in (("variables", _variable), ("results", _result)):
        table[key] = _section(table.get(key, {}), key, build)
    if isinstance(table.get("cost"), dict):
        table["cost"].setdefault("name", "travel")
    for key in table.keys() & {"acquisition", "cost"}:
        table[key] = _with_functions(table[key], getattr(given, key, None), folder)
    if isinstance(table.get("model"), dict):
        table["model"] = {
            key: _with_functions(entry, getattr(given and given.model, key, None), folder)
            for key, entry in table["model"].items()
        }
    for key, kind in (("stop", Stop), ("model", Model)):
        with within(f"[{key}]"):
            table[key] = parts.from_table(kind, _in_place(table.get(key, {})))
    with within("[goal]"):
        table["goal"] = _goal(_in_place(table.get("goal", {})))
    if "candidates" in table:
        table["candidates"] = folder / str(table["candidates"])
    functions = functions_of(given) if given else {}
    coded = checks.listed(table.pop("python_rules", ()), "python_rules")
    table["rules"] = [
        *checks.listed(table.get("rules", ()), "rules"),
        *(functions.get(str(name)) or _absent(str(name)) for name in coded),
    ]
    return table


def _with_functions(entry: Any, passed: Any, folder: Path) -> Any:
    """What the program passed, if the entry spells it; or the entry with its functions loaded."""
    if passed is not None and parts.spelling(passed) == entry:
        return passed
    if isinstance(entry, list):
        return [_with_functions(inner, None, folder) for inner in entry]
    if isinstance(entry, dict):
        return {
            k: v if k in ("on", "speed") else _with_functions(v, None, folder)
            for k, v in entry.items()
        }
    try:
        return references.load(entry, folder) if references.is_reference(entry) else entry
    except SondageError as error:
        return references.Absent(entry, f"{NAME}: {error}")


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
    kind: type = Choice if "choices" in table else Levels if "levels" in table else Real
    if kind is Real and isinstance(table.get("integer"), bool):
        kind = Integer if table.pop("integer") else Real
    return parts.from_table(kind, table)


def _result(given: Any) -> Any:
    return parts.from_table(Result, given)


def _goal(table: Mapping[str, Any]) -> Any:
    for key in table:
        checks.among(key, [*GOALS, "below", "above"], "The key")
    if len(kinds := [key for key in table if key in GOALS]) != 1:
        raise SondageError('It needs exactly one line, like maximize = "yield".')
    options = {key: value for key, value in table.items() if key not in GOALS}
    return parts.from_table(GOALS[kinds[0]], {"result": table[kinds[0]]} | options)


def _absent(name: str) -> Callable[[Settings], bool]:
    def refuse(_: Settings) -> bool:
        raise SondageError(
            f'The rule "{name}" is a Python function. Resume from Python, with '
            "sd.Campaign(..., rules=..., path=...), so that it is obeyed."
        )

    refuse.__name__ = name
    return refuse


def functions_of(spec: Spec) -> Functions:
    """The rules that are functions. Names are made distinct, since all lambdas share one."""
    functions: dict[str, Callable[[Settings], bool]] = {}
    for given in spec.rules:
        if callable(given):
            name = references.name_of(given)
            functions[f"{name} {len(functions) + 1}" if name in functions else name] = given
    return functions


def to_table(spec: Spec) -> dict[str, Any]:
    """Plain values, in full: two specifications agree where their tables do."""
    goal = next(key for key, kind in GOALS.items() if isinstance(spec.goal, kind))
    limits = {key: value for key, value in parts.to_table(spec.goal).items() if key != "result"}
    usual = acquisitions.usual(spec.goal, is_listed=spec.candidates is not None)
    return {
        "seed": spec.seed,
        "rules": [given for given in spec.rules if isinstance(given, str)],
        "python_rules": list(functions_of(spec)),
        "candidates": None if spec.candidates is None else f"{len(spec.candidates)} rows",
        "initial_runs": spec.initial_runs,
        # The usual one is left out, so that it follows an edit to the goal.
        "acquisition": None if spec.acquisition == usual else parts.spelling(spec.acquisition),
        "cost": parts.spelling(spec.cost),
        "variables": {name: _variable_table(v) for name, v in spec.variables.items()},
        "results": {name: parts.to_table(result) for name, result in spec.results.items()},
        "goal": {goal: spec.goal.result} | limits,
        "stop": parts.to_table(spec.stop),
        "model": parts.to_table(spec.model),
    }


def _variable_table(variable: Variable) -> Any:
    table = parts.to_table(variable)
    if isinstance(variable, Integer):
        return table | {"integer": True}
    return table["choices"] if list(table) == ["choices"] else table


def write(folder: Path, spec: Spec) -> None:
    import tomlkit

    def inline(value: Any) -> Any:
        if isinstance(value, list):
            array = tomlkit.array()
            array.extend(map(inline, value))
            return array
        if not isinstance(value, dict):
            return value
        table = tomlkit.inline_table()
        table.update({key: inline(entry) for key, entry in value.items()})
        return table

    document: dict[str, Any] = {}
    for key, value in to_table(spec).items():
        if key not in ("acquisition", "cost") and isinstance(value, dict) and value:
            document[key] = {name: inline(entry) for name, entry in value.items()}
        elif value not in (None, [], {}):
            document[key] = inline(value)
    if spec.candidates is not None:
        document["candidates"] = CANDIDATES
        if (folder / CANDIDATES).exists():
            if not np.array_equal(spec.points(folder / CANDIDATES), spec.candidates):
                raise SondageError(f"{folder / CANDIDATES} exists with other rows. Move it first.")
        else:
            csv.write(folder / CANDIDATES, spec.space.columns(spec.candidates))
    with replacing(folder / NAME) as file:
        file.write(tomlkit.dumps(document))


def require_agreement(given: Spec, keys: list[str], stored: Spec, folder: Path) -> None:
    """Refuse arguments, named by `keys`, that differ from the folder's specification."""
    ours, theirs = to_table(given), to_table(stored)
    differences = []
    for key in keys + ["python_rules"] * ("rules" in keys):
        here, there = ours[key], theirs[key]
        if key in ("variables", "results"):
            pairs = {f"{key}.{name}": (here.get(name), there.get(name)) for name in here | there}
        else:
            pairs = {key: (here, there)}
        differences += [f"{k} is {a} here and {b} there" for k, (a, b) in pairs.items() if a != b]
    if not differences and "candidates" in keys:
        rows = [spec.space.columns(spec.candidates) for spec in (given, stored)]
        differences += ["the candidates differ"] * (rows[0] != rows[1])
    if differences:
        raise SondageError(
            f"The arguments differ from the campaign in {folder}: {'; '.join(differences)}. "
            f"To change the campaign, edit {folder / NAME}. To take it as it is, use Campaign.open."
        )
