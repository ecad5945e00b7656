"""The live page's contents, drawn in a process of their own.

In a thread, drawing would take turns with the instruments' calls for Python's one lock. A process
can also be given a low priority, so that it yields to a loop that runs elsewhere.
"""

import asyncio
import multiprocessing
import signal
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from uuid import uuid4

import psutil

from sondage.campaign.campaign import Campaign
from sondage.errors import SondageError
from sondage.report.views import pages

REST = 3.0  # times as long as the last drawing took, before the next
NICENESS = 5  # with much more, the page would stand still on a busy machine
BROKEN = "The page could not be drawn. The service's output says why."


class Painter:
    """Draws only after a change, and at most a quarter of the time however fast changes come."""

    def __init__(self, campaign: Campaign) -> None:
        self._campaign, self._revision = campaign, object()
        self._version, self._contents, self._rested = "", "", 0.0

    def news(self, seen: str, eager: bool) -> str | None:
        """The contents as JSON, unless they are those `seen`. Someone who just acted is `eager`."""
        start = time.monotonic()
        if (eager or start >= self._rested) and (now := self._campaign.revision) != self._revision:
            self._revision, self._version, self._contents = now, uuid4().hex, ""
            self._contents = self._drawn()
            self._rested = start + (1 + REST) * (time.monotonic() - start)
        if not self._contents:
            raise SondageError(BROKEN)
        return None if seen == self._version else self._contents

    def _drawn(self) -> str:
        document, desk = (
            self._campaign.document(),
            pages.templates(__package__).get_template("desk.html"),
        )
        own = {"desk": desk.render(document.desk._asdict()), "version": self._version}
        return pages.to_json(pages.contents(document) | own)


def _paint(folder: Path, line: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it ends with the server, when the line closes
    with suppress(psutil.Error):
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", NICENESS))
    painter = None
    with suppress(EOFError, ConnectionError):
        while True:
            question = line.recv()
            try:
                painter = painter or Painter(Campaign.open(folder))
                answer: object = painter.news(*question)
            except SondageError as error:
                answer = error
            except Exception:  # it lives on, or each look would start a process just to fail again
                traceback.print_exc()
                answer = SondageError(BROKEN)
            line.send(answer)


class Watcher:
    """A `Painter` in another process, which starts with the first page that is opened."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._thread = folder, ThreadPoolExecutor(1, "sondage-watcher")
        self._child: tuple[BaseProcess, Connection] | None = None

    async def news(self, seen: str, eager: bool) -> str | None:
        return await asyncio.wrap_future(self._thread.submit(self._ask, seen, eager))

    def _ask(self, seen: str, eager: bool) -> str | None:
        if self._child is None:
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            process = context.Process(target=_paint, args=(self._folder, theirs), daemon=True)
            process.start()
            theirs.close()
            self._child = process, ours
        _, line = self._child
        try:
            line.send((seen, eager))
            answer = line.recv()
        except (EOFError, OSError):
            self._child = None
            raise SondageError(BROKEN) from None
        if isinstance(answer, SondageError):
            raise answer
        return answer

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        if child := self._child:
            child[0].terminate()
            child[0].join()
