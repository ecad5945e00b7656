"""A sign of life on a terminal, whenever a command has been silent for long."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Lock, Thread

PATIENCE, TICK = 2.0, 0.25  # seconds


class Ticker:
    def __init__(self) -> None:
        self._lock, self._stopped = Lock(), Event()
        self._since, self._shown = 0.0, 0

    def start(self) -> None:
        if sys.stderr is not None and sys.stderr.isatty():
            self._since, self._stopped = time.monotonic(), Event()
            Thread(target=self._tick, args=[self._stopped], daemon=True).start()

    def stop(self) -> None:
        with self.cleared():
            self._stopped.set()

    @contextmanager
    def cleared(self) -> Iterator[None]:
        """For other output, which counts as a sign of life too."""
        with self._lock:
            if self._shown:
                self._write("")
            yield
            self._since = time.monotonic()

    def _tick(self, stopped: Event) -> None:
        while not stopped.wait(TICK):
            with self._lock:
                if (silent := time.monotonic() - self._since) >= PATIENCE and not stopped.is_set():
                    self._write(f"Working: {silent:.0f} s")

    def _write(self, text: str) -> None:
        # The cursor goes back, so that what a measuring command prints overwrites this line.
        print(text.ljust(self._shown), end="\r", file=sys.stderr, flush=True)
        self._shown = len(text)


ticker = Ticker()
