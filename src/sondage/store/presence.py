"""Which loops are alive. Each holds a lock, which the system frees however the process ends."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from sondage.errors import SondageError

_HERE: set[str] = set()  # the loops of this process


def _lock(folder: Path, loop: str) -> Any:
    from filelock import FileLock

    return FileLock(folder / f".loop-{loop}.lock", timeout=0)


@contextmanager
def present(folder: Path | None) -> Iterator[str]:
    """A new loop's name, for as long as it runs."""
    loop = uuid4().hex[:12]
    lock = _lock(folder, loop) if folder else None
    try:
        _HERE.add(loop)
        if lock is not None:
            try:
                lock.acquire()
            except OSError as error:
                raise SondageError(f"{folder} cannot be written to: {error.strerror}.") from None
        yield loop
    finally:
        _HERE.discard(loop)
        if lock is not None:
            lock.release()
            with suppress(OSError):
                Path(lock.lock_file).unlink()


def is_alive(folder: Path | None, loop: str) -> bool:
    if loop in _HERE or folder is None or not loop.isalnum():
        return loop in _HERE
    lock = _lock(folder, loop)
    file = Path(lock.lock_file)
    if not file.exists():
        return False
    try:
        with lock:
            pass
    except OSError:  # it is held, or this folder may only be read
        return True
    with suppress(OSError):
        file.unlink()
    return False
