"""Writers' turns at a campaign's folder.

SQLite's own POSIX locks are not enough: a process loses them all when it closes any handle on the
file, as a copy by `shutil` in another thread does. A `flock` belongs to its one handle.
"""

import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

from sondage.errors import SondageError

QUIET_WAIT, LONGEST_WAIT = 2.0, 3600.0  # seconds: another process may be in a long ask
PAUSE = 0.002  # seconds between tries, short enough to get in between the steps of a quick loop

Answer = TypeVar("Answer")


def patiently(attempt: Callable[[], Answer], folder: Path) -> Answer:
    """Tries until it raises no `BlockingIOError`. The waiting is in Python, so Ctrl-C ends it."""
    start, announced = time.monotonic(), False
    while True:
        try:
            return attempt()
        except BlockingIOError:
            waited = time.monotonic() - start
        if waited > LONGEST_WAIT:
            raise SondageError(
                f"Another process has held {folder} for an hour. Nothing was changed."
            )
        if waited > QUIET_WAIT and not announced:
            message = "Waiting for another process that holds the log in %s. Ctrl-C is safe."
            logging.getLogger("sondage").warning(message, folder)
            announced = True
        time.sleep(PAUSE)


@contextmanager
def turn(folder: Path) -> Iterator[None]:
    with ExitStack() as held:
        try:
            patiently(lambda: held.enter_context(_lock(folder)), folder)
        except OSError as error:
            raise SondageError(f"{folder} cannot be written to: {error.strerror}.") from None
        yield


if sys.platform == "win32":

    @contextmanager
    def _lock(folder: Path) -> Iterator[None]:
        from filelock import FileLock, Timeout

        try:
            held = FileLock(folder / ".turn.lock", timeout=0).acquire()
        except Timeout:
            raise BlockingIOError from None
        with held:
            yield

else:
    import fcntl

    _HELD: set[int] = set()

    @contextmanager
    def _lock(folder: Path) -> Iterator[None]:
        """On the folder itself, so that there is no file to leave behind or to copy."""
        handle = os.open(folder, os.O_RDONLY)
        _HELD.add(handle)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield
        finally:
            _HELD.discard(handle)
            os.close(handle)

    def _let_go() -> None:
        """Or an executor's worker that was forked during an ask would hold the lock for ever."""
        while _HELD:
            os.close(_HELD.pop())

    os.register_at_fork(after_in_child=_let_go)
