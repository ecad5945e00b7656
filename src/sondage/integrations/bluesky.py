"""A Bluesky plan that is a campaign's closed loop.

A plan runs in the RunEngine's event loop, which must stay free for suspenders and pauses. So all
that touches the campaign is done in the thread of `Turns`, and the plan only waits for it.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Generator, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn, TypeVar

import bluesky.plan_stubs as bps
import bluesky.preprocessors as bpp
from bluesky.utils import FailedPause, Msg, RunEngineControlException

import sondage as sd
from sondage.campaign.loop import named_results
from sondage.integrations import records
from sondage.integrations.records import Row
from sondage.integrations.turns import Answer, Ended, Turns

GRACE = 0.02  # seconds after a reading, for a suspender that tripped at its very end to act
HALT_WAIT = 1.0  # seconds at most, for the run under way to be recorded
ENDINGS = RunEngineControlException, FailedPause, GeneratorExit  # which are no device's fault

T = TypeVar("T")
Plan = Generator[Any, Any, T]


def steer(
    campaign: sd.Campaign,
    detectors: Sequence[Any],
    motors: Sequence[Any] | Mapping[str, Any],
    runs: int | None = None,
    *,
    evaluate: Callable[[Row], Any] | None = None,
    md: Mapping[str, Any] | None = None,
    **options: Any,
) -> Plan[sd.Advice]:
    """Move, read and tell, for `runs` more or until the campaign's `stop`. Returns the advice.

    `motors` are named after the variables, or given under their names. The results are the event's
    fields of the same names, or what `evaluate` makes of its data, as a measuring function would.
    `options` are those of `Campaign.run`. With no RunEngine, it only shows the ends of the ranges.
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
    devices, witness = [*detectors, *axes.values()], _Witness()
    steering = _Steering(campaign, axes, devices, evaluate, witness)
    metadata = {
        "plan_name": "steer",
        "detectors": [detector.name for detector in detectors],
        "motors": [motor.name for motor in axes.values()],
        "campaign": str(campaign.path or ""),
        "hints": {"dimensions": [([_field(motor)], "primary") for motor in axes.values()]},
    }
    advice = sd.Advice(False, "This was a dry run, so nothing was asked or told.")

    def loop() -> Plan[None]:
        nonlocal advice
        advice = yield from steering.loop(runs=runs, **options)

    has_engine = yield from _has_engine()
    body = loop() if has_engine else steering.dry_run()
    opened = bpp.run_wrapper(body, md=metadata | dict(md or {}))
    yield from bpp.subs_wrapper(bpp.stage_wrapper(opened, devices), witness)
    return advice


def _has_engine() -> Plan[bool]:
    """Whether a RunEngine carries out the messages. A simulator may answer, but awaits none."""
    is_awaited = is_dry = False

    def probe() -> Awaitable[None]:
        nonlocal is_awaited
        if is_dry:
            raise sd.SondageError(
                "These messages are a dry run, which goes to the ends of every range. "
                "Nothing was moved. Give the RunEngine the plan itself, not a list of it."
            )
        is_awaited = True
        return asyncio.sleep(0)

    yield from bps.wait_for([probe])
    is_dry = not is_awaited
    return is_awaited


def _result(future: Future[T]) -> Plan[T]:
    """Waits with the event loop free. A pause may cut the wait short, and a rewind repeat it."""
    while not future.done():
        yield from bps.wait_for([lambda: asyncio.shield(asyncio.wrap_future(future))])
    return future.result()


class _Witness:
    """Sees what the plan cannot: the events of a rewind, and each pause or suspension."""

    name = "sondage"

    def __init__(self) -> None:
        self.event: Row = {}  # of the primary stream
        self.is_disturbed = False
        self._primary: set[str] = set()

    def __call__(self, name: str, document: Row) -> None:
        if name == "descriptor" and document.get("name") == "primary":
            self._primary.add(document["uid"])
        elif name == "event" and document["descriptor"] in self._primary:
            self.event = document

    def watch(self) -> Plan[None]:
        """Begins afresh, by messages, so that a rewind does so too."""
        yield Msg("null", self)  # a RunEngine calls `pause` on every object that it has seen
        yield from bps.wait_for([self._begin])

    def forget(self) -> None:
        self.event, self.is_disturbed = {}, False

    def _begin(self) -> Awaitable[None]:
        self.forget()
        return asyncio.sleep(0)

    def pause(self) -> None:
        self.is_disturbed = True

    def resume(self) -> None:
        """Without it, the RunEngine would not call `pause`."""


@dataclass(frozen=True)
class _Steering:
    campaign: sd.Campaign
    axes: Row
    devices: list[Any]
    evaluate: Callable[[Row], Any] | None
    witness: _Witness

    def loop(self, **options: Any) -> Plan[sd.Advice]:
        turns = Turns(self.campaign, **options)
        under_way = None
        try:
            while under_way := (yield from _result(turns.offer)):
                yield from self._measure(under_way)
                under_way = None
                turns.answer(partial(self._results, self.witness.event))
                # No message comes between an answer and this, so no rewind repeats a told run.
                yield from bps.checkpoint()
        except BaseException as error:
            turns.end(self._last_answer(error) if under_way else self._cancel)
            if isinstance(error, GeneratorExit):  # a halt, after which no message may be sent
                wait([turns.recorded], HALT_WAIT)
            else:
                yield from _result(turns.recorded)
            raise
        advice = turns.advice.result()
        if advice.needs_attention:
            logging.getLogger("sondage").warning(advice.reason)
        return advice

    def dry_run(self) -> Plan[None]:
        variables = self.campaign.spec.variables
        extremes = {name: _extremes(variables[name]) for name in self.axes}
        for i in range(max(map(len, extremes.values()))):
            yield from self._read_at({name: v[i % len(v)] for name, v in extremes.items()})

    def _measure(self, run: sd.Run) -> Plan[None]:
        """Until nothing has come between the move and the reading.

        A rewind usually sees to that, but a device or the RunEngine may forbid one.
        """
        while True:
            self.witness.forget()
            yield from bps.checkpoint()
            yield from self.witness.watch()
            yield from self._read_at(run)
            yield from bps.sleep(GRACE)
            if not self.witness.is_disturbed:
                return

    def _read_at(self, settings: Mapping[str, Any]) -> Plan[None]:
        moves = [part for name, motor in self.axes.items() for part in (motor, settings[name])]
        yield from bps.mv(*moves)
        yield from bps.trigger_and_read(self.devices)

    def _last_answer(self, error: BaseException) -> Answer:
        """For the run that the plan ended in."""
        event, is_disturbed = self.witness.event, self.witness.is_disturbed
        if event:
            return partial(self._set_aside if is_disturbed else self._results, event)
        if is_disturbed or isinstance(error, ENDINGS):
            return self._cancel
        return partial(self._fail, error)

    def _results(self, event: Row, run: sd.Run) -> Row:
        spec, data = self.campaign.spec, event["data"]
        (fields,) = records.picked(self.campaign, [data])
        read = {name: value for name, value in fields.items() if name not in self.axes}
        for name, motor in self.axes.items():
            # A choice's readback may be an index, and it cannot be nearly achieved.
            if _field(motor) in data and not isinstance(spec.variables[name], sd.Choice):
                read[name] = data[_field(motor)]
        if self.evaluate:
            read |= named_results(self.evaluate(dict(data)), spec)
        if missing := [name for name in (*spec.admitted, *spec.limited) if name not in read]:
            raise sd.SondageError(
                f"The event has no {', '.join(missing)}, only {', '.join(data)}. "
                "Name the results after its fields, or give an evaluate that returns them."
            )
        return {"note": f"Event {event['uid']}"} | read

    def _set_aside(self, event: Row, run: sd.Run) -> NoReturn:
        """The beam may have been gone, and the run can no longer be measured again."""
        self.campaign.tell(self._results(event, run) | {"run": run["run"]})
        reason = "A pause or suspension came as it was read. If the reading is good, restore it."
        self.campaign.exclude(run["run"], reason)
        raise Ended

    def _cancel(self, run: sd.Run) -> NoReturn:
        self.campaign.cancel(run["run"], "The plan was ended before the reading.")
        raise Ended

    def _fail(self, error: BaseException, run: sd.Run) -> NoReturn:
        cause = error.cause if isinstance(error, sd.RunFailed) else "instrument"
        self.campaign.fail(run["run"], cause, repr(error)[:1000])
        raise Ended


def _extremes(variable: Any) -> Sequence[Any]:
    """The settings that a motor must be able to reach."""
    if isinstance(variable, sd.Choice):
        return variable.choices
    return [variable.setting(float(end)) for end in (variable.low, variable.high)]


def _field(motor: Any) -> str:
    """Where its achieved position is in an event."""
    hinted = getattr(motor, "hints", {}).get("fields", ())
    return hinted[0] if len(hinted) == 1 else motor.name
