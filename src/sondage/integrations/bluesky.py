"""A Bluesky plan that is a campaign's closed loop."""

import logging
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any

import bluesky.plan_stubs as bps
import bluesky.preprocessors as bpp
from bluesky.utils import RunEngineControlException

import sondage as sd
from sondage.campaign.loop import named_results
from sondage.integrations import records
from sondage.integrations.records import Row


def steer(
    campaign: sd.Campaign,
    detectors: Sequence[Any],
    motors: Sequence[Any] | Mapping[str, Any],
    runs: int | None = None,
    *,
    evaluate: Callable[[Row], Any] | None = None,
    md: Mapping[str, Any] | None = None,
    **options: Any,
) -> Generator[Any, Any, sd.Advice]:
    """Move, read and tell, for `runs` more or until the campaign's `stop`. Returns the advice.

    `motors` are named after the variables, or given under their names. The results are the event's
    fields of the same names, or what `evaluate` makes of its data, as a measuring function would.
    `options` are those of `Campaign.run`.
    """
    spec = campaign.spec
    axes = dict(motors) if isinstance(motors, Mapping) else {m.name: m for m in motors}
    chosen = [name for name in spec.variables if name not in spec.contexts]
    if sorted(axes) != sorted(chosen):
        raise sd.SondageError(
            f"The motors are {', '.join(axes) or 'none'}, but the variables are "
            f"{', '.join(chosen)}. Give one motor for each, as {{variable: motor}}."
        )
    if options.keys() & {"workers", "executor"}:
        raise sd.SondageError("A RunEngine makes one run at a time, so a plan takes no workers.")
    devices, latest = [*detectors, *axes.values()], _LatestEvent()
    metadata = {
        "plan_name": "steer",
        "detectors": [detector.name for detector in detectors],
        "motors": [motor.name for motor in axes.values()],
        "campaign": str(campaign.path or ""),
        "hints": {"dimensions": [([_field(motor)], "primary") for motor in axes.values()]},
    }

    def outcome() -> Row | sd.RunFailed:
        try:
            return _results(campaign, latest.event, axes, evaluate)
        except sd.RunFailed as failure:
            return failure

    def loop() -> Generator[Any, Any, None]:
        turns.begin()
        try:
            while run := turns.next_run():
                latest.event = {}
                try:
                    yield from _read_at(run, axes, devices)
                except BaseException as error:
                    turns.end()
                    _settle(campaign, run["run"], outcome() if latest.event else error)
                    raise
                turns.give(outcome())
        finally:
            turns.end()
        if (advice := turns.advice.result()).needs_attention:
            logging.getLogger("sondage").warning(advice.reason)
        yield from bps.checkpoint()

    turns = _Turns(partial(campaign.run, runs=runs, **options))
    opened = bpp.run_wrapper(loop(), md=metadata | dict(md or {}))
    yield from bpp.subs_wrapper(bpp.stage_wrapper(opened, devices), latest)
    return turns.advice.result()


def _read_at(run: sd.Run, axes: Row, devices: list[Any]) -> Generator[Any, Any, None]:
    # No message comes between a tell and this checkpoint, so no rewind repeats a told run.
    yield from bps.checkpoint()
    yield from bps.mv(*(part for name, motor in axes.items() for part in (motor, run[name])))
    yield from bps.trigger_and_read(devices)


class _LatestEvent:
    """Of the primary stream. After a rewind, what the plan itself has read is out of date."""

    def __init__(self) -> None:
        self.event: Row = {}
        self._primary: set[str] = set()

    def __call__(self, name: str, document: Row) -> None:
        if name == "descriptor" and document.get("name") == "primary":
            self._primary.add(document["uid"])
        elif name == "event" and document["descriptor"] in self._primary:
            self.event = document


class _Turns:
    """`Campaign.run` turned inside out, as a plan cannot yield from within a measuring function.

    The loop has a thread of its own, but it and the plan only ever work in turn.
    """

    def __init__(self, loop: Callable[..., sd.Advice]) -> None:
        self.advice: Future[sd.Advice] = Future()
        self._runs: SimpleQueue[sd.Run | None] = SimpleQueue()
        self._outcomes: SimpleQueue[Row | Exception] = SimpleQueue()
        # A daemon, or a session that is left with its plan paused could never end.
        self._thread = Thread(target=self._loop, args=(loop,), name="sondage-plan", daemon=True)

    def _loop(self, loop: Callable[..., sd.Advice]) -> None:
        try:
            self.advice.set_result(loop(self._measure))
        except BaseException as error:
            self.advice.set_exception(error)
        self._runs.put(None)

    def _measure(self, run: sd.Run) -> Row:
        self._runs.put(run)
        if isinstance(outcome := self._outcomes.get(), Exception):
            raise outcome
        return outcome

    def begin(self) -> None:
        self._thread.start()

    def next_run(self) -> sd.Run | None:
        return self._runs.get()

    def give(self, outcome: Row | Exception) -> None:
        self._outcomes.put(outcome)

    def end(self) -> None:
        """Leaves any run that is under way interrupted."""
        self.give(CancelledError())
        self._thread.join()


def _field(motor: Any) -> str:
    """Where its achieved position is in an event."""
    hinted = getattr(motor, "hints", {}).get("fields", ())
    return hinted[0] if len(hinted) == 1 else motor.name


def _results(
    campaign: sd.Campaign, event: Row, axes: Row, evaluate: Callable[[Row], Any] | None
) -> Row:
    spec, data = campaign.spec, event["data"]
    read = {k: v for k, v in records.picked(campaign, [data])[0].items() if k not in axes}
    for name, motor in axes.items():
        # A choice's readback may be an index, and it cannot be nearly achieved.
        if _field(motor) in data and not isinstance(spec.variables[name], sd.Choice):
            read[name] = data[_field(motor)]
    if evaluate:
        read |= named_results(evaluate(dict(data)), spec)
    if missing := [name for name in (*spec.admitted, *spec.limited) if name not in read]:
        raise sd.SondageError(
            f"The event has no {', '.join(missing)}, only {', '.join(data)}. "
            "Name the results after its fields, or give an evaluate that returns them."
        )
    return {"note": f"Event {event['uid']}"} | read


def _settle(campaign: sd.Campaign, run: int, outcome: Row | BaseException) -> None:
    """The run that the plan ended in. If its event was saved, its result counts."""
    if isinstance(outcome, dict):
        campaign.tell(outcome | {"run": run})
    elif isinstance(outcome, RunEngineControlException | GeneratorExit):
        campaign.cancel(run, "The plan was ended before the reading.")
    else:
        cause = outcome.cause if isinstance(outcome, sd.RunFailed) else "instrument"
        campaign.fail(run, cause, repr(outcome)[:1000])
