"""`Campaign.run` turned inside out, for a host that cannot measure from within a function."""

import logging
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread
from typing import Any
from weakref import WeakKeyDictionary

import sondage as sd

Answer = Callable[[sd.Run], Any]  # a measuring function, for one run
Progress = Callable[[sd.Run, Mapping[str, Any]], None]

# A loop can outlive its host by one ask, and the next loop must not begin beside it.
_ENDING: WeakKeyDictionary[sd.Campaign, Thread] = WeakKeyDictionary()


class Ended(Exception):  # noqa: N818
    """Leaves the loop, as its host wants no more runs."""


class Turns:
    """The loop in a thread of its own. It offers each run, and waits for the host's answer.

    No method blocks: the host waits for the futures in its own way.
    """

    def __init__(
        self, campaign: sd.Campaign, progress: Progress | None = None, **options: Any
    ) -> None:
        self.offer: Future[sd.Run | None] = Future()  # None once there is advice
        self.advice: Future[sd.Advice] = Future()
        self.recorded: Future[None] = Future()  # the run that was last offered
        self.recorded.set_result(None)
        self._campaign, self._progress, self._options = campaign, progress, options
        self._predecessor = _ENDING.pop(campaign, None)
        self._answers: SimpleQueue[Answer] = SimpleQueue()
        self._is_ended = False
        # A daemon, or a program that is left with its host paused could never end.
        self._thread = Thread(target=self._loop, name="sondage-plan", daemon=True)
        self._thread.start()

    def answer(self, answer: Answer) -> None:
        self.offer = Future()
        self._answers.put(answer)

    def end(self, answer: Answer) -> None:
        """Gives the last answer: to the run on offer, or else to one that is being chosen."""
        self._is_ended = True
        _ENDING[self._campaign] = self._thread
        self._answers.put(answer)

    def _loop(self) -> None:
        if self._predecessor:
            self._predecessor.join()
        try:
            advice = self._campaign.run(self._measure, progress=self._told, **self._options)
            self.advice.set_result(advice)
        except BaseException as error:
            self.advice.set_exception(error)
            if self._is_ended and not isinstance(error, Ended):  # nobody is left to raise it to
                logging.getLogger("sondage").exception("The loop failed as it was ended.")
        for waited_for in (self.recorded, self.offer):
            if not waited_for.done():
                waited_for.set_result(None)

    def _measure(self, run: sd.Run) -> Any:
        self.recorded = Future()
        self.offer.set_result(run)
        answer = self._answers.get()
        return answer(run)

    def _told(self, run: sd.Run, results: Mapping[str, Any]) -> None:
        self.recorded.set_result(None)
        if self._progress:
            self._progress(run, results)
        if self._is_ended:
            raise Ended
