"""Parts, such as kernels and acquisitions, to and from their names and options.

A built-in part is a dataclass that `named` has entered under its role. A user's own is a subclass
of the role's `base`, or a plain function that an `Own` wraps. `module:name` spells either.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from functools import partial
from typing import Any, ClassVar, TypeVar

import numpy as np

from sondage import checks, references
from sondage.errors import SondageError

Kind = TypeVar("Kind", bound=type)

_NAMED: dict[str, dict[str, partial[Any]]] = defaultdict(dict)
_BASES: dict[str, type] = {}
_OWN: dict[str, type["Own"]] = {}


def base(role: str) -> Callable[[Kind], Kind]:
    """Enters the class whose subclasses can play a role."""

    def enter(kind: Kind) -> Kind:
        _BASES[role] = kind
        return kind

    return enter


def named(role: str, name: str, **fixed: Any) -> Callable[[Kind], Kind]:
    """Enters a class under a name, which may stand for some of its options too."""

    def enter(kind: Kind) -> Kind:
        _NAMED[role][name] = partial(kind, **fixed)
        return kind

    return enter


@dataclass(frozen=True)
class Own:
    """A user's function, with a prior or a fixed number for each of its keyword arguments."""

    function: Callable[..., Any]
    options: Mapping[str, Any] = field(default_factory=dict)
    role: ClassVar[str]

    def __init_subclass__(cls, role: str) -> None:
        cls.role, _OWN[role] = role, cls

    def __post_init__(self) -> None:
        if isinstance(self.function, references.Absent):
            return  # it may stand for a class, whose options can be anything
        options = {name: number_or_prior(given, name) for name, given in self.options.items()}
        object.__setattr__(self, "options", options)

    def __call__(self, *arguments: Any, **values: Any) -> Any:
        return self.function(*arguments, **values)

    @property
    def label(self) -> str:
        return references.name_of(self.function)

    @classmethod
    def decorator(cls, function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
        """Makes a part of a function. Each keyword is a hyperparameter: its prior, or a number."""
        return partial(cls, options=options) if function is None else cls(function, options)


def built_in(role: str) -> dict[str, Any]:
    """The classes, by their names."""
    return {name: maker.func for name, maker in _NAMED[role].items()}


def number_or_prior(given: Any, what: str) -> Any:
    if isinstance(given, Mapping) or is_dataclass(given):
        return part(given, "prior")
    return checks.finite(given, f"Unless it is a prior, like sd.LogNormal(12, 0.3), {what}")


def part(given: Any, role: str) -> Any:
    """A part from itself, a function, a name, or a table of its `name` and options."""
    known = _NAMED[role]
    if type(given) in (_OWN.get(role), *built_in(role).values()):
        return given
    if isinstance(given, _BASES.get(role, ())):
        spelling(given)  # one that could not be logged is refused now, and not with a result
        return given
    options = dict(given) if isinstance(given, Mapping) else {"name": given}
    name = options.pop("name", None)
    if role in _OWN and references.is_reference(name):
        name = references.load(name)
    if isinstance(name, Own):
        if name.role != role:
            raise SondageError(f"{name.label} was made as a {name.role}, not as a {role}.")
        return _OWN[role](name.function, {**name.options, **options})
    if isinstance(name, type) and issubclass(name, _BASES.get(role, ())) and _is_users(name):
        return part(_made(name, options), role)
    if isinstance(name, type):
        raise SondageError(f"The {role} {name.__name__} needs its brackets: {name.__name__}().")
    if role in _OWN and callable(name):
        return _OWN[role](name, options)
    maker = known[checks.among(name, known, f"The {role}")]
    return from_table(maker.func, options, maker.keywords, f"For {name}, the option")


def spelling(given: Any) -> Any:
    """The inverse of `part`, in plain values. It spells whatever a part holds, too."""
    if isinstance(given, Own):
        # A decorated function brings its priors along when it is imported.
        name, whole = references.of(given.function), references.namesake(given.function) == given
        return name if whole or not given.options else {"name": name, **spelling(given.options)}
    if _is_users(type(given)):
        name, options = references.of(type(given)), spelling(_arguments(given))
        return {"name": name} | options if options else name
    if is_dataclass(given):
        name, maker = next(
            (name, maker)
            for known in _NAMED.values()
            for name, maker in known.items()
            if maker.func is type(given) and maker.keywords.items() <= vars(given).items()
        )
        options = {k: v for k, v in to_table(given).items() if k not in maker.keywords}
        return {"name": name} | options if options else name
    if isinstance(given, Mapping):
        return {key: spelling(value) for key, value in given.items()}
    if isinstance(given, tuple | list):
        return [spelling(value) for value in given]
    if callable(given):
        return references.of(given)
    if given is not None and np.asarray(given).dtype.kind not in "biufU":
        raise SondageError(f"An option must be numbers, text, a part or a function, not {given!r}.")
    return np.asarray(given).tolist()


def _is_users(kind: type) -> bool:
    if issubclass(kind, Own) or not issubclass(kind, tuple(_BASES.values())):
        return False
    return not any(kind in built_in(role).values() for role in _BASES)


def _parameters(kind: type) -> dict[str, inspect.Parameter]:
    declared = inspect.signature(kind).parameters
    return {k: p for k, p in declared.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def _arguments(given: Any) -> dict[str, Any]:
    """Those that would make a user's part again."""
    kind, declared = type(given), _parameters(type(given))
    if lost := [name for name in declared if not hasattr(given, name)]:
        raise SondageError(
            f"{kind.__name__} must keep its argument {lost[0]} as self.{lost[0]}, as a dataclass "
            "does, so that the campaign can record it."
        )
    values = {name: getattr(given, name) for name in declared}
    return {k: value for k, value in values.items() if repr(value) != repr(declared[k].default)}


def _made(kind: type, options: Mapping[str, Any]) -> Any:
    """An option that is declared to be a part, such as a prior, is read as one."""
    declared, arguments = _parameters(kind), dict(options)
    for name, given in options.items():
        wanted = declared[checks.among(name, declared, f"For {kind.__name__}, the option")]
        hint = wanted.annotation if isinstance(wanted.annotation, type) else type(wanted.default)
        for role in _NAMED:
            if issubclass(hint, (_BASES.get(role, ()), *built_in(role).values())):
                arguments[name] = part(given, role)
    try:
        return kind(**arguments)
    except TypeError as error:
        raise SondageError(f"{kind.__name__} cannot be made: {error}.") from error


def inside(given: Any) -> Iterator[Any]:
    """The value itself and all that it holds, at any depth."""
    yield given
    if _is_users(type(given)):
        given = _arguments(given)
    elif is_dataclass(given):
        given = tuple(getattr(given, f.name) for f in fields(given))
    if isinstance(given, Mapping | tuple):
        for value in given.values() if isinstance(given, Mapping) else given:
            yield from inside(value)


def functions(given: Any) -> list[Callable[..., Any]]:
    """The users' functions that a value holds."""
    return [value for value in inside(given) if callable(value) and not isinstance(value, Own)]


def fingerprints(given: Any) -> list[str]:
    """They change when the user's code in a value does."""
    kinds = [kind for value in inside(given) for kind in type(value).__mro__ if _is_users(kind)]
    members = [member for kind in kinds for member in vars(kind).values()]
    constants = [repr(member) for member in members if isinstance(member, int | float)]
    return [*map(references.fingerprint, functions(given) + members), *constants]


def from_table(
    kind: Any, table: Any, fixed: Mapping[str, Any] | None = None, what: str = "The key"
) -> Any:
    """A dataclass from a table of its fields. An unknown or missing key is an error."""
    known = {f.name: f for f in fields(kind) if f.init and f.name not in (fixed or {})}
    if not isinstance(table, Mapping):
        raise SondageError(f"Expected a table with {', '.join(known)}, not {table!r}.")
    for key in table:
        checks.among(key, known, what)
    for name, declared in known.items():
        if name not in table and declared.default is declared.default_factory is MISSING:
            raise SondageError(f'{what} "{name}" is missing.')
    return kind(**table, **(fixed or {}))


def to_table(given: Any) -> dict[str, Any]:
    """The fields that differ from their defaults, as plain Python values."""
    table = {}
    for f in fields(given):
        default = f.default if f.default_factory is MISSING else f.default_factory()
        if f.init and (value := getattr(given, f.name)) != default:
            table[f.name] = spelling(value)
    return table
