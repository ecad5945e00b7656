"""The closed loop: ask, measure and tell, on one instrument or several."""

from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

from sondage.campaign import intake
from sondage.campaign.advice import advise, budget_spent, error_settled
from sondage.campaign.columns import by_name
from sondage.campaign.journal import Journal
from sondage.campaign.results import Run
from sondage.campaign.spec import Spec
from sondage.checks import within
from sondage.decide.stopping import Advice
from sondage.errors import Exhausted, RunFailed, SondageError
from sondage.inference.belief import SUSPECT
from sondage.inference.threads import one_thread

MAX_FAILURES = 5  # in a row: by then the instrument is the likelier cause
CONDITIONS = 0.25  # of a failure: those that the conditions explain are part of the search

Outcome = tuple[Run, Spec, Any]  # with the specification that it was asked under


@dataclass
class Loop:
    journal: Journal
    measure: Callable[[Run], Any]
    ask: Callable[[], Run]
    left: float  # runs that may still be started
    workers: int
    progress: Callable[[Run, Mapping[str, Any]], None] | None
    pause_on_outlier: bool
    ending: Advice | None = None
    failures: list[float] = field(default_factory=list)  # since the last good run
    suspects: set[int] = field(default_factory=set)

    def run(self) -> Advice:
        if self.pause_on_outlier:
            self.suspects = self._suspicious()
        if self.workers == 1:
            # In the caller's own thread, which some instruments' drivers insist on.
            while started := self._start(worker=0, others_busy=False):
                self._record(self._measured(*started))
        else:
            self._in_parallel()
        return self.ending or self._advice()

    @one_thread()
    def _advice(self) -> Advice:
        return advise(self.journal.now())

    def _in_parallel(self) -> None:
        """Whatever goes wrong, measurements that are under way are awaited and recorded."""
        busy: dict[Future[Outcome], int] = {}
        errors: list[BaseException] = []
        pool = ThreadPoolExecutor(self.workers, "sondage-measure")
        while True:
            try:
                for future in [future for future in busy if future.done()]:
                    del busy[future]
                    self._record(future.result())
                idle = set(range(self.workers)) - set(busy.values())
                if idle and not errors and (started := self._start(min(idle), bool(busy))):
                    busy[pool.submit(self._measured, *started)] = min(idle)
                elif busy:
                    while not wait(busy, 0.2, FIRST_COMPLETED).done:
                        pass  # in short waits, as Windows delivers no Ctrl-C during one
                else:
                    break
            except BaseException as error:
                if isinstance(error, KeyboardInterrupt) and KeyboardInterrupt in map(type, errors):
                    errors.insert(0, error)
                    break
                errors.append(error)
        pool.shutdown(wait=False)
        if errors:
            raise errors[0]

    def _start(self, worker: int, others_busy: bool) -> tuple[Run, Spec] | None:
        if self.ending or self.left < 1 or budget_spent(now := self.journal.now()):
            return None
        # A map's error is read from the log, where it costs no wait for a training.
        may_stop = now.spec.stop.gain_below or error_settled(now, now.ledger.errors)
        if may_stop and self._advice().stop:
            return None
        try:
            run = self.ask()
        except Exhausted as error:
            self.ending = None if others_busy else Advice(True, str(error), 0.0)
            return None
        self.left, run.worker = self.left - 1, worker
        return run, now.spec

    def _measured(self, run: Run, spec: Spec) -> Outcome:
        try:
            return run, spec, self.measure(run)
        except RunFailed as failure:
            return run, spec, failure

    def _record(self, outcome: Outcome) -> None:
        run, spec, measured = outcome
        try:
            results = self._keep(run["run"], spec, measured)
        except KeyboardInterrupt:
            self._keep(run["run"], spec, measured)  # telling twice does no harm
            raise
        if self.progress:
            self.progress(run, results)
        record = self.journal.ledger.records[run["run"]]
        share = CONDITIONS if record.cause == "conditions" else 1
        self.failures = [] if record.status(spec) == "done" else [*self.failures, share]
        if sum(self.failures) >= MAX_FAILURES:
            reason = f"The last {len(self.failures)} runs gave no usable result. Check why."
            self.ending = Advice(True, reason, needs_attention=True)
        elif self.pause_on_outlier and (new := self._suspicious() - self.suspects):
            reason = f"Paused: run {min(new)} looks wrong. Fix or exclude it, or just run again."
            self.ending = Advice(True, reason, needs_attention=True)

    @one_thread()
    def _suspicious(self) -> set[int]:
        now = self.journal.now()
        doubted = {run for run, chance in now.doubts.items() if chance >= SUSPECT}
        return doubted | {record.run for record in now.by_status["impossible"]}

    def _keep(self, run: int, spec: Spec, measured: Any) -> Mapping[str, Any]:
        """Under the specification that the run was asked with, in case the file is being edited."""
        if isinstance(measured, RunFailed):
            self.journal.mark("failed", run, str(measured), spec, measured.cause)
            return {"failed": str(measured)}
        with within(f"Run {run} gave {measured!r}, and is still open"):
            results = named_results(measured, spec)
            usable, rest = intake.salvaged(results, spec)
            self.journal.tell(
                (usable if usable.keys() & spec.results else results) | {"run": run}, spec
            )
        with within(f"Run {run} gave {measured!r}, and was recorded without this"):
            intake.check_names(rest, spec)
            intake.results_of(rest, spec)
            intake.settings_of(rest, spec, self.journal.ledger.records[run].settings)
        return results


def named_results(measured: Any, spec: Spec) -> dict[str, Any]:
    if isinstance(measured, Mapping):
        return by_name(measured, spec.described)
    if len(spec.goals) > 1:
        raise SondageError(f"With several goals, give a mapping of {', '.join(spec.admitted)}.")
    return {spec.goal.result: measured}
