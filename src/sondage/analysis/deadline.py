"""Answers in time: the belief is brought up to date in the background, however long that takes."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from sondage.analysis.snapshot import Snapshot
from sondage.inference.threads import one_thread
from sondage.surrogate.models import Known

PATIENCE = 0.3  # of the deadline. The rest is for an answer from the last belief


class Background:
    def __init__(self) -> None:
        self._job: tuple[Snapshot, Future[Known]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Background, ()  # a copy starts its own work

    def in_time(self, now: Snapshot, deadline: float) -> Snapshot:
        """The snapshot itself if it is ready in time, or else one that only extends a belief."""
        if self._job is None:
            worker = ThreadPoolExecutor(1, "sondage")
            self._job = now, worker.submit(_work, now.on(now.earlier, hurried=False))
            worker.shutdown(wait=False)
            wait([self._job[1]], PATIENCE * deadline)
        (begun, job), known = self._job, now.earlier
        if job.done():
            self._job = None
            known = job.result() if begun.spec is now.spec else known
        return now.on(known, hurried=True)


@one_thread()
def _work(now: Snapshot) -> Known:
    return now.known
