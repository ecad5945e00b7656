"""Users' functions and classes to and from `module:name`."""

import hashlib
import inspect
import pkgutil
import sys
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from sondage.errors import SondageError


class Absent:
    """Stands in for a function that cannot be had, so that results can still be told."""

    def __init__(self, reference: str, problem: str) -> None:
        self.reference, self.problem = reference, problem

    def __call__(self, *arguments: Any, **values: Any) -> Any:
        raise SondageError(self.problem)


def name_of(function: Callable[..., Any]) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def is_reference(text: object) -> bool:
    return isinstance(text, str) and ":" in text


def namesake(function: Callable[..., Any]) -> Any:
    """What the function's name stands for at the top of its module: itself, or its decoration."""
    return getattr(inspect.unwrap(function), "__globals__", {}).get(name_of(function))


def of(function: Callable[..., Any]) -> str:
    """Where no import would give this very function, the name is in angle brackets."""
    if isinstance(function, Absent):
        return function.reference
    module, name = getattr(function, "__module__", ""), name_of(function)
    if isinstance(function, type):
        importable = function.__qualname__ == name
    else:
        found = namesake(function)
        importable = getattr(found, "function", found) is function
    return f"{module}:{name}" if importable else f"{module}:<{name.strip('<>')}>"


def load(reference: str, folder: Path | None = None) -> Any:
    """From the folder's own `module.py` if it has one, or else from wherever Python finds it."""
    module, _, name = reference.partition(":")
    file = folder / f"{module}.py" if folder and module.isidentifier() else None
    try:
        if "<" in name:
            raise ImportError("it was not defined at the top of a module")
        if file and file.exists():
            return getattr(_module(file, file.read_bytes()), name)
        return pkgutil.resolve_name(reference)
    except Exception as error:
        raise SondageError(
            f'"{reference}" cannot be loaded ({type(error).__name__}: {error}). Define it in a '
            "module in the campaign's folder, or pass the function itself from Python."
        ) from error


@lru_cache(maxsize=32)
def _module(file: Path, source: bytes) -> ModuleType:
    """Not imported, because two campaigns may each have a module of the same name."""
    module = ModuleType(file.stem)
    module.__file__ = str(file)
    sys.modules.setdefault(file.stem, module)  # while it runs, as dataclasses look for it there
    try:
        exec(compile(source, file, "exec"), vars(module))
    finally:
        if sys.modules.get(file.stem) is module:
            del sys.modules[file.stem]
    return module


def fingerprint(function: Callable[..., Any]) -> str:
    """Changes when the function's code does, and is the same in every process."""
    codes = [code] if (code := getattr(function, "__code__", None)) else []
    digest = hashlib.sha256()
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
        numbers = [value for value in code.co_consts if isinstance(value, int | float | str)]
        digest.update(code.co_code + repr((numbers, code.co_names)).encode())
    return digest.hexdigest()[:12]
