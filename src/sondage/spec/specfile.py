"""`campaign.toml`: a specification to and from the file that people edit."""

import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from sondage import checks, durable, parts, references
from sondage.checks import within
from sondage.decide import acquisitions
from sondage.decide.goals import GOALS, Goal, Target
from sondage.decide.stopping import Stop
from sondage.errors import SondageError
from sondage.inference.model import Model
from sondage.results import Result
from sondage.space.space import Settings
from sondage.space.variables import Choice, Context, Integer, Levels, Real, Variable
from sondage.spec import trust
from sondage.spec.columns import matched, with_units
from sondage.spec.specification import Spec
from sondage.tables import writer
from sondage.tables.text import decoded
from sondage.tables.units import without_unit

NAME = "campaign.toml"
CANDIDATES = "candidates.csv"
MAX_BYTES = 2**20
TOP_KEYS = [*(f.name for f in fields(Spec) if f.init), "python_rules"]

SECTIONS = ("variables", "results", "goal", "stop", "model")
UNTRUSTED = (
    'campaign.toml names the code "{}", which is not run because {} is not trusted. The runs can '
    'be listed, told and exported. If you trust whoever sent it, use "sondage trust", or '
    "Campaign.open(path, trust=True)."
)

Loader = Callable[[str], Any]  # from "module:name"
Functions = Mapping[str, Callable[[Settings], bool]]


class SpecFile:
    """A folder's specification, read again whenever it or its list of candidates changes.

    `passed` are the options that a Python program gave, whose functions no import may find.
    """

    def __init__(self, folder: Path, passed: Mapping[str, Any] | None = None) -> None:
        self.folder, self.passed = folder, dict(passed or {})
        self.candidates: Path | None = None
        self.is_trusted = False  # by this process, whatever is on record
        self.withheld: list[str] = []  # code that it names, and that was not run
        self._last: tuple[object, Spec] | None = None

    def _stamp(self) -> object:
        listed = self.candidates
        modified = listed.stat().st_mtime_ns if listed and listed.exists() else None
        return modified, bool(self.withheld) and self._may_run()

    def trust(self) -> None:
        _read(self.folder)
        self.is_trusted = True
        trust.grant_if_possible(self.folder)

    def _may_run(self) -> bool:
        return self.is_trusted or trust.is_trusted(self.folder)

    def read(self) -> Spec:
        data = _read(self.folder)
        if self._last is None or self._last[0] != (data, self._stamp()):
            self._last, self.withheld = None, []
            with within(NAME):
                arguments = _arguments(_table(data), self.folder, self.passed, self._load)
                self.candidates = arguments.get("candidates")
                self._last = (data, self._stamp()), Spec(**arguments)
        return self._last[1]

    def _load(self, reference: str) -> Any:
        if not self._may_run():
            self.withheld.append(reference)
            return references.Absent(reference, UNTRUSTED.format(reference, self.folder))
        try:
            return references.load(reference, self.folder)
        except SondageError as error:
            return references.Absent(reference, f"{NAME}: {error}")

    def require_units_in_candidates(self, names: Collection[str]) -> None:
        """Of variables whose unit is changing: bare numbers in the list could be in either."""
        variables = self.read().variables
        if not (self.candidates and (changing := variables.keys() & names)):
            return
        found = matched(self.candidates, variables)
        for name in sorted(changing & found.used.keys()):
            column = found.used[name]
            if not (without_unit(found.sheet.headings[column])[1] or found.sheet.units[column]):
                raise SondageError(
                    f"The unit of {name} has changed, and {self.candidates.name} does not say "
                    f'which its numbers are in. Give it in the heading, as in "{name} (min)".'
                )

    def rewrite(self, spec: Spec, keys: Collection[str]) -> None:
        """Makes the file say `spec`, whose `keys` are new. Its other lines and comments stay."""
        import tomlkit

        document: Any = tomlkit.parse(decoded(_read(self.folder))[0])
        old, new = to_table(self.read()), to_table(spec)
        for key in (key for key in new if repr(new[key]) != repr(old[key])):
            if key in SECTIONS:
                _rewrite_section(document.setdefault(key, {}), old[key], new[key])
            else:
                document.pop(key, None)
                document.update({} if new[key] in (None, []) else {key: _inline(new[key])})
        durable.replace(self.folder / NAME, tomlkit.dumps(document))
        self.passed |= {key: getattr(spec, key) for key in keys}
        self._last = None

    def copy_to(self, folder: Path) -> None:
        """With its modules and its list of candidates, whether or not it can be read."""
        for file in [*self.folder.glob("*.py"), *self.folder.glob(NAME)]:
            durable.replace(folder / file.name, file.read_bytes())
        with suppress(SondageError):
            listed = _table(_read(self.folder)).get("candidates")
            if isinstance(listed, str) and (self.folder / listed).is_file():
                _copy_candidates(self.folder, Path(listed), folder)


def _rewrite_section(section: Any, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    kept = [name for name in section if name in new]
    is_reordered = kept != list(new)[: len(kept)]  # the first goal is the one that a model is for
    for name in [name for name in section if is_reordered or name not in new]:
        del section[name]
    for name, entry in new.items():
        if name not in section or entry != old.get(name):
            section[name] = _inline(entry)


def _copy_candidates(source: Path, listed: Path, target: Path) -> None:
    """A list that lies outside the folder is taken in, so that the copy stands alone."""
    import tomlkit

    durable.replace(target / listed.name, (source / listed).read_bytes())
    if str(listed) != listed.name:
        document = tomlkit.parse(decoded(_read(source))[0])
        document["candidates"] = listed.name
        durable.replace(target / NAME, tomlkit.dumps(document))


def _read(folder: Path) -> bytes:
    try:
        with (folder / NAME).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        raise SondageError(f'There is no {NAME} in {folder}. "sondage init" writes one.') from None
    except OSError as error:
        raise SondageError(f"{folder / NAME} cannot be read: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise SondageError(f"{NAME} is over the limit of {MAX_BYTES // 2**20} MB.")
    return data


def _table(data: bytes) -> dict[str, Any]:
    try:
        return tomllib.loads(decoded(data)[0])
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SondageError(f"{error}.") from None


def as_logged(table: Mapping[str, Any]) -> Spec:
    """Enough of a specification from the log to list its runs by. It has no code and no files."""
    essential = {key: table[key] for key in ("variables", "results", "goal")}
    return Spec(**_arguments(essential, Path(), {}, str))


def _arguments(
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
    options = {key: value for key, value in table.items() if key not in GOALS}
    goals: list[Goal] = []
    for key, given in table.items():
        kind = GOALS.get(checks.among(key, [*GOALS, "below", "above", "value"], "The key"))
        if kind is Target and isinstance(given, Mapping):
            goals += [Target(name, value) for name, value in given.items()]
        elif kind:
            own = {f.name: options.pop(f.name) for f in fields(kind) if f.name in options}
            names = given if isinstance(given, list) else [given]
            goals += [parts.from_table(kind, {"result": name} | own) for name in names]
    if not goals:
        raise SondageError('It needs a line like maximize = "yield".')
    if options:
        raise SondageError(f'The key "{min(options)}" does not apply to this goal.')
    return goals


def _goal_table(goals: tuple[Goal, ...]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for goal in goals:
        key = type(goal).__name__.lower()
        if isinstance(goal, Target):
            table.setdefault(key, {})[goal.result] = goal.value
        else:
            names = [other.result for other in goals if type(other) is type(goal)]
            table[key] = names if len(names) > 1 else names[0]
            table |= {k: v for k, v in parts.to_table(goal).items() if k != "result"}
    return table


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
    usual = acquisitions.usual(spec.goal, is_listed=spec.candidates is not None)
    return {
        "seed": spec.seed,
        "rules": [given for given in spec.rules if isinstance(given, str)],
        "python_rules": list(functions_of(spec.rules)),
        "candidates": None if spec.candidates is None else f"{len(spec.candidates)} rows",
        "initial_runs": spec.initial_runs,
        # The usual one is left out, so that it follows an edit to the goal.
        "acquisition": None if spec.acquisition == usual else parts.spelling(spec.acquisition),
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


def _inline(value: Any) -> Any:
    import tomlkit

    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(entry) for key, entry in value.items()})
    return table


def text_of(spec: Spec) -> str:
    import tomlkit

    document: dict[str, Any] = {}
    for key, value in to_table(spec).items():
        if key in SECTIONS and value:
            document[key] = {name: _inline(entry) for name, entry in value.items()}
        elif value not in (None, [], {}):
            document[key] = CANDIDATES if key == "candidates" else _inline(value)
    return tomlkit.dumps(document)


def write(folder: Path, spec: Spec) -> None:
    if spec.candidates is not None:
        if not (listed := folder / CANDIDATES).exists():
            writer.write_table(listed, with_units(spec.candidate_columns(), spec.described))
        elif not np.array_equal(spec.candidate_points(listed), spec.candidates):
            raise SondageError(f"{listed} exists with other rows. Move it first.")
    durable.replace(folder / NAME, text_of(spec))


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
        rows = [spec.candidate_columns() for spec in (given, stored)]
        differences += ["the candidates differ"] * (rows[0] != rows[1])
    if differences:
        raise SondageError(
            f"The arguments differ from the campaign in {folder}: {'; '.join(differences)}. "
            f"To change the campaign, edit {folder / NAME}. To take it as it is, use Campaign.open."
        )
