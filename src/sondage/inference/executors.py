"""An executor can share out work. The pieces and their sums are the same without one."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from sondage import checks
from sondage.errors import SondageError
from sondage.inference.threads import one_thread

TASKS = 16  # each carries its own copy of the function and its data

Piece = TypeVar("Piece")
Done = TypeVar("Done")

_executor: ContextVar[Executor | None] = ContextVar("executor", default=None)


def executor_of(given: Any) -> Executor | None:
    if hasattr(given, "get_executor"):  # a Dask client. Two like calls are still two measurements
        return given.get_executor(pure=False)
    if given is not None:
        checks.like(given, Executor, "executor", "ProcessPoolExecutor() or a Dask client")
    return given


@contextmanager
def spreading(executor: Any) -> Iterator[None]:
    """Within it, `spread` uses this executor. None leaves things as they are."""
    token = _executor.set(executor_of(executor) or _executor.get())
    try:
        yield
    finally:
        _executor.reset(token)


def spread(function: Callable[[Piece], Done], pieces: Sequence[Piece]) -> list[Done]:
    """The function of each piece, in order."""
    if (executor := _executor.get()) is None or len(pieces) < 2:
        return list(map(function, pieces))
    size = math.ceil(len(pieces) / TASKS)
    shares = [pieces[start : start + size] for start in range(0, len(pieces), size)]
    tasks = []
    try:
        tasks = [executor.submit(_each, function, share) for share in shares]
        return [done for task in tasks for done in task.result()]
    except SondageError:
        raise
    except Exception as error:
        raise SondageError(
            f"The executor failed with {type(error).__name__}: {error}. If it has other processes, "
            "they must be able to import your own functions."
        ) from error
    finally:
        for task in tasks:
            task.cancel()


@one_thread()
def _each(function: Callable[[Piece], Done], pieces: Sequence[Piece]) -> list[Done]:
    return list(map(function, pieces))
