"""The closed loop: ask, measure and tell, on one instrument or several."""

from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from sondage.campaign.asker import Asker
from sondage.checks import within
from sondage.decide.state import MAX_FAILURES
from sondage.decide.stopping import Advice
from sondage.errors import Exhausted, RunFailed, SondageError
from sondage.inference.threads import one_thread
from sondage.results import Run
from sondage.spec.columns import by_name
from sondage.spec.specification import Spec
from sondage.store import intake

CONDITIONS = 0.25  # of a failure: those that the conditions explain are part of the search

Started = tuple[Run, Spec]  # with the specification that it was asked under


@dataclass
class Loop:
    asker: Asker
    measure: Callable[[Run], Any]
    context: Callable[[], Mapping[str, Any] | None]  # of the next run
    ask: Callable[[Mapping[str, Any] | None], Run]
    left: float  # runs that may still be started
    workers: int
    progress: Callable[[Run, Mapping[str, Any]], None] | None
    pause_on_outlier: bool
    executor: Executor | None
    ending: Advice | None = None
    judged_in: Mapping[str, Any] | None = None  # the context whose budget was last looked at
    failures: list[float] = field(default_factory=list)  # since the last good run
    suspects: set[int] = field(default_factory=set)

    def run(self) -> Advice:
        if self.pause_on_outlier:
            self.suspects = self._suspicious()
        if self.workers == 1 and not self.executor:
            # In the caller's own thread, which some instruments' drivers insist on.
            while started := self._start(worker=0, others_busy=False):
                self._record(started, _measured(self.measure, started[0]))
                self._judge(started)
        else:
            self._in_parallel()
        with one_thread():
            return self.ending or self.asker.now().in_context(self.judged_in).advice()

    def _in_parallel(self) -> None:
        """Whatever goes wrong, measurements that are under way are awaited and recorded.

        An instrument gets its next run as soon as it is free. An executor gets whole rounds, so
        that nothing depends on which run happens to finish first.
        """
        busy: dict[Future[Any], Started] = {}
        finished: list[Started] = []
        errors: list[BaseException] = []
        pool = self.executor or ThreadPoolExecutor(self.workers, "sondage-measure")
        while True:
            try:
                for future in [future for future in busy if future.done()]:
                    self._record(started := busy.pop(future), future.result())
                    finished.append(started)
                if not (self.executor and busy):
                    for started in sorted(finished, key=lambda started: started[0]["run"]):
                        finished.remove(started)
                        self._judge(started)
                    if not errors and self._hand_out(pool, busy):
                        continue
                if not busy:
                    break
                while not wait(busy, 0.2, FIRST_COMPLETED).done:
                    pass  # in short waits, as Windows delivers no Ctrl-C during one
            except BaseException as error:
                if isinstance(error, KeyboardInterrupt) and KeyboardInterrupt in map(type, errors):
                    errors.insert(0, error)
                    break
                errors.append(error)
        if not self.executor:
            pool.shutdown(wait=False)
        if errors:
            raise errors[0]

    def _hand_out(self, pool: Executor, busy: dict[Future[Any], Started]) -> bool:
        """Starts one run, or an executor's round. Returns whether anything was started."""
        before = len(busy)
        idle = sorted(set(range(self.workers)) - {run.worker for run, _ in busy.values()})
        for worker in idle if self.executor else idle[:1]:
            if not (started := self._start(worker, bool(busy))):
                break
            busy[pool.submit(partial(_measured, self.measure, started[0]))] = started
        return len(busy) > before

    def _start(self, worker: int, others_busy: bool) -> Started | None:
        if self.ending or self.left < 1:
            return None
        # It is read once, and before it is known that a run follows only if it names the budget.
        context, now = cache(self.context), self.asker.now()
        self.judged_in = context() if now.spec.choice_contexts else None
        with one_thread():
            if now.in_context(self.judged_in).stop_is_met():
                return None
        try:
            run = self.ask(context())
        except Exhausted as error:
            self.ending = None if others_busy else Advice(True, str(error), 0.0)
            return None
        self.left, run.worker = self.left - 1, worker
        return run, now.spec

    def _record(self, started: Started, measured: Any) -> None:
        run, spec = started
        try:
            results = self._keep(run["run"], spec, measured)
        except KeyboardInterrupt:
            self._keep(run["run"], spec, measured)  # telling twice does no harm
            raise
        if self.progress:
            self.progress(run, results)

    def _judge(self, started: Started) -> None:
        """Whether this result should end the loop."""
        run, spec = started
        record = self.asker.store.run_table.records[run["run"]]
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
        now = self.asker.now()
        return {*now.suspicious, *(record.run for record in now.by_status["impossible"])}

    def _keep(self, run: int, spec: Spec, measured: Any) -> Mapping[str, Any]:
        """Under the specification that the run was asked with, in case the file is being edited."""
        if isinstance(measured, RunFailed):
            self.asker.store.mark("failed", run, str(measured), spec, measured.cause)
            return {"failed": str(measured)}
        with within(f"Run {run} gave {measured!r}, and is still open"):
            results = named_results(measured, spec)
            usable, rest = intake.salvaged(results, spec)
            self.asker.store.tell(
                (usable if usable.keys() & spec.results else results) | {"run": run}, spec
            )
        with within(f"Run {run} gave {measured!r}, and was recorded without this"):
            intake.check_names(rest, spec)
            intake.results_of(rest, spec)
            intake.settings_of(rest, spec, self.asker.store.run_table.records[run].settings)
        return results


def _measured(measure: Callable[[Run], Any], run: Run) -> Any:
    try:
        return measure(run)
    except RunFailed as failure:
        return failure


def named_results(measured: Any, spec: Spec) -> dict[str, Any]:
    if isinstance(measured, Mapping):
        return by_name(measured, spec.described)
    if len(spec.goals) > 1:
        raise SondageError(f"With several goals, give a mapping of {', '.join(spec.admitted)}.")
    return {spec.goal.result: measured}
