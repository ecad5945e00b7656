"""The plan and Blop's optimiser, under a real RunEngine with simulated devices."""

import asyncio
import threading
from itertools import count

import blop
import bluesky.preprocessors as bpp
import numpy as np
import pytest
from blop.plan_stubs import navigate_to_best
from blop.protocols import OptimizationProblem
from bluesky import Msg, RunEngine
from bluesky.simulators import RunEngineSimulator, check_limits, summarize_plan
from bluesky.suspenders import SuspendFloor
from bluesky.utils import FailedStatus, RunEngineInterrupted
from ophyd import Signal, SoftPositioner
from ophyd.sim import SynAxis, SynSignal
from ophyd.status import Status
from ophyd.utils import LimitError

import sondage as sd
from sondage.integrations.blop import Optimizer
from sondage.integrations.bluesky import steer

SLIP = 0.01  # between where the motor is sent and where it arrives
PATIENCE = 20  # seconds: only a fault makes a test wait this long


class Beamline:
    """Each exposure reads a little higher than the last, so that no two can be mixed up."""

    def __init__(self):
        self.motor, exposures = SynAxis(name="x", readback_func=lambda x: x + SLIP), count()
        self.beam = Signal(name="beam", value=1)
        self.detector = SynSignal(
            lambda: self.beam.get() * (self.truth() + 1e-6 * next(exposures)), name="flux"
        )
        self.engine, self.events, self.stops = RunEngine(call_returns_result=True), {}, []
        self.engine.subscribe(lambda _, e: self.events.update({e["seq_num"]: e}), "event")
        self.engine.subscribe(lambda _, stop: self.stops.append(stop["exit_status"]), "stop")
        self.campaign = sd.Campaign({"x": (-1, 1)}, sd.Maximize("flux"), initial_runs=6)

    def truth(self):
        return 1 - (self.motor.readback.get() - 0.3) ** 2

    def plan(self, runs=3, **options):
        return steer(self.campaign, [self.detector], [self.motor], runs, **options)

    def pause(self, command, occurrence):
        """Runs the plan until just after that message."""
        seen = count(1)

        def pausing(message):
            if message.command == command and next(seen) == occurrence:
                return None, bpp.single_gen(Msg("pause"))
            return None, None

        with pytest.raises(RunEngineInterrupted):
            self.engine(bpp.plan_mutator(self.plan(), pausing))

    def suspend_without_beam(self, then=None):
        """Once the engine is suspended, `then` is called: by default, the beam comes back."""

        def suspended():
            self.suspended.set()
            threading.Timer(0.1, then or (lambda: self.beam.put(1))).start()
            yield Msg("null")

        self.suspended = threading.Event()
        self.engine.install_suspender(SuspendFloor(self.beam, 0.5, pre_plan=suspended))

    def drop_beam_at(self, command, occurrence):
        """Just before that message is carried out, and in the detector's last reading too."""
        seen = count(1)

        def dropping(message):
            self.commands.append(message.command)
            if message.command == command and next(seen) == occurrence:
                self.beam.put(0)
                self.detector.put(0)

        self.commands, self.engine.msg_hook = [], dropping

    def column(self, name):
        return self.campaign.table(doubts=False)[name]

    def told(self):
        return [row for row in zip(*map(self.column, ("x", "flux")), strict=True) if row[1] < 9]

    def saved(self):
        return [(event["data"]["x"], event["data"]["flux"]) for event in self.events.values()]

    def problem(self, optimizer, **extra):
        def evaluate(uid, suggestions):
            return [{"_id": s["_id"], "flux": 1 - (s["x"] - 0.3) ** 2} | extra for s in suggestions]

        return OptimizationProblem(optimizer, [self.motor], [self.detector], evaluate)


@pytest.fixture
def line():
    yield Beamline()
    join_loops()


def join_loops():
    for thread in threading.enumerate():
        if thread.name == "sondage-plan":
            thread.join(PATIENCE)
            assert not thread.is_alive()


def on_call(number, action):
    """A function for `context=`, which makes that ask last as long as the action does."""
    calls = count(1)

    def context():
        if next(calls) == number:
            action()

    return context


def test_the_plan_finds_the_peak_from_achieved_positions(line):
    line.campaign = sd.Campaign({"x": (-1, 1)}, sd.Maximize("flux"), stop=sd.Stop(runs=11))
    assert "budget" in line.engine(line.plan(None)).plan_result.reason
    assert line.told() == line.saved()
    assert line.column("x") == pytest.approx(np.add(line.column("x_requested"), SLIP))
    assert line.column("note") == [f"Event {event['uid']}" for event in line.events.values()]
    assert line.campaign.best().at["x"] == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize(
    ("command", "occurrence"),
    [
        *((command, 2) for command in ("null", "set", "trigger", "create", "save", "sleep")),
        *(("checkpoint", occurrence) for occurrence in (2, 3, 6)),
        *(("wait_for", occurrence) for occurrence in (1, 2, 3, 4)),
    ],
)
def test_a_pause_anywhere_loses_and_doubles_nothing(line, command, occurrence):
    line.pause(command, occurrence)
    line.motor.set(-0.9)  # as an operator might
    line.engine.resume()
    assert line.column("status") == ["done"] * 3
    assert line.told() == line.saved()
    assert line.column("x") == pytest.approx(np.add(line.column("x_requested"), SLIP))


@pytest.mark.parametrize("ending", ["abort", "stop", "halt"])
@pytest.mark.parametrize(("command", "status"), [("set", "cancelled"), ("save", "excluded")])
def test_an_ended_plan_keeps_what_was_saved_and_can_be_run_again(line, ending, command, status):
    line.pause(command, 2)
    getattr(line.engine, ending)()
    assert line.column("status") == ["done", status]
    assert line.told() == line.saved()
    line.engine(line.plan(1))
    assert line.column("status") == ["done", status, "done"]


def test_the_beam_drops_while_a_run_is_chosen(line):
    def drop_beam():
        line.beam.put(0)
        assert line.suspended.wait(PATIENCE)

    line.suspend_without_beam()
    line.engine(line.plan(context=on_call(2, drop_beam)))
    assert line.column("status") == ["done"] * 3
    assert line.told() == line.saved()
    assert 0 not in line.column("flux")


@pytest.mark.parametrize("rewinds", [True, False])
@pytest.mark.parametrize("command", ["set", "trigger", "create", "save"])
def test_the_beam_drops_while_a_run_is_measured(line, command, rewinds):
    line.engine.rewindable = rewinds
    line.suspend_without_beam()
    line.drop_beam_at(command, 2)
    line.engine(line.plan())
    assert line.commands.count("set") == 4
    assert line.column("status") == ["done"] * 3
    assert line.column("flux") == pytest.approx(
        1 - (np.array(line.column("x")) - 0.3) ** 2, abs=1e-4
    )


def test_a_reading_that_a_suspension_touched_does_not_count_after_an_abort(line):
    line.suspend_without_beam(then=line.engine.abort)
    line.drop_beam_at("save", 2)
    with pytest.raises(RunEngineInterrupted):
        line.engine(line.plan())
    assert line.column("status") == ["done", "excluded"]
    assert line.told() == line.saved()


def test_the_event_loop_is_free_while_the_campaign_works(line, monkeypatch):
    def ping(*_):
        asyncio.run_coroutine_threadsafe(asyncio.sleep(0), line.engine.loop).result(PATIENCE)

    def evaluate(data):
        ping()
        return data["flux"]

    closing = sd.Advice(False, "Go on.")
    monkeypatch.setattr("sondage.analysis.snapshot.Snapshot.advice", lambda _: ping() or closing)
    plan = line.plan(2, context=ping, evaluate=evaluate, progress=ping)
    assert line.engine(plan).plan_result is closing


@pytest.mark.parametrize("ending", ["abort", "stop", "halt"])
def test_a_plan_ends_without_waiting_for_an_ask(line, ending):
    has_ended = threading.Event()

    def end():
        getattr(line.engine, ending)()
        assert has_ended.wait(PATIENCE)

    with pytest.raises(RunEngineInterrupted):
        line.engine(line.plan(context=on_call(2, end)))
    assert (line.column("status"), len(line.stops)) == (["done"], 1)
    threading.Timer(0.2, has_ended.set).start()
    line.engine(line.plan(1))
    assert line.column("status") == ["done", "cancelled", "done"]


@pytest.mark.parametrize(
    "dry_run", [summarize_plan, check_limits, list, RunEngineSimulator().simulate_plan]
)
def test_a_dry_run_writes_nothing(line, dry_run, tmp_path):
    line.campaign = sd.Campaign({"x": (-1, 1)}, sd.Maximize("flux"), path=tmp_path)
    dry_run(line.plan())
    assert line.campaign.history() == []


def test_a_dry_run_shows_the_ends_of_the_ranges_and_cannot_be_run(line):
    campaign = sd.Campaign({"x": (-1, 2), "foil": ["Cu", "Ni", "Ag"]}, sd.Maximize("flux"))
    motors = [SoftPositioner(name="x", limits=(-1, 1.9), init_pos=0), Signal(name="foil")]
    with pytest.raises(LimitError):
        check_limits(steer(campaign, [line.detector], motors, 5))
    messages = list(steer(campaign, [line.detector], motors, 5))
    assert {m.args[0] for m in messages if m.command == "set"} == {-1, 2, "Cu", "Ni", "Ag"}
    with pytest.raises(sd.SondageError, match="Nothing was moved"):
        line.engine(messages)
    assert motors[0].position == 0


def test_a_motor_that_fails(line):
    def jammed(_):
        (status := Status()).set_exception(RuntimeError("jammed"))
        return status

    line.motor.set = jammed
    with pytest.raises(FailedStatus):
        line.engine(line.plan())
    assert (line.column("cause"), line.stops) == (["instrument"], ["fail"])


def test_failed_readings_go_on_until_there_are_too_many(line, caplog):
    def evaluate(data):
        if len(line.events) == 2:
            raise sd.RunFailed("saturated", cause="conditions")
        return 2 * data["flux"] if len(line.events) < 4 else np.nan

    assert line.engine(line.plan(20, evaluate=evaluate)).plan_result.needs_attention
    assert line.column("status") == ["done", "failed", "done", *["failed"] * 5]
    assert line.column("flux")[0] == 2 * line.saved()[0][1]
    assert line.column("cause")[1] == "conditions"
    assert "no usable result" in caplog.text


def test_motors_and_fields_under_other_names_and_a_baseline_stream(line):
    variables = {"pitch": (-1, 1), "foil": ["Cu", "Ni"]}
    line.campaign = sd.Campaign(
        variables, sd.Maximize("signal"), results={"signal": sd.Result(column="flux")}
    )
    foil, noise = Signal(name="wheel", value="Cu"), Signal(name="signal_sd", value=0.5)
    plan = steer(line.campaign, [line.detector, noise], {"pitch": line.motor, "foil": foil}, 2)
    line.engine(bpp.baseline_wrapper(plan, [Signal(name="ring")]))
    assert line.column("signal") == pytest.approx(
        1 - (np.array(line.column("pitch")) - 0.3) ** 2, 1e-4, 1e-5
    )
    assert (line.column("signal_sd"), foil.get()) == ([0.5] * 2, line.column("foil")[-1])


def test_mistakes_in_a_plan(line):
    with pytest.raises(sd.SondageError, match="motors are y, but the variables are x"):
        line.engine(steer(line.campaign, [line.detector], [SynAxis(name="y")], 1))
    with pytest.raises(sd.SondageError, match="no workers"):
        line.engine(line.plan(workers=2))
    with pytest.raises(sd.SondageError, match="never end"):
        line.engine(line.plan(None))
    with pytest.raises(sd.SondageError, match="has no flux, only x, x_setpoint"):
        line.engine(steer(line.campaign, [], [line.motor], 1))
    assert (line.column("status"), line.stops) == (["interrupted"], ["fail"] * 2)


@pytest.fixture
def optimizer(line, tmp_path):
    made = Optimizer({"x": (-1, 1)}, sd.Maximize("flux"), stop=sd.Stop(runs=13), path=tmp_path)
    line.campaign = made.campaign
    return made


def test_blop_runs_to_the_budget_and_moves_to_the_best(line, optimizer):
    problem = line.problem(optimizer, exposure=0.1)
    assert optimizer.get_best_points() == []
    line.engine(blop.acquire_baseline(problem))
    line.engine(blop.optimize(problem, iterations=None, n_points=3, checkpoint_interval=1))
    assert line.column("status") == ["done"] * 13
    assert line.column("note")[0] == "baseline"
    assert line.column("flux") == [1 - (x - 0.3) ** 2 for x in line.column("x")]
    ((_, at, outcomes),) = optimizer.get_best_points()
    assert at | outcomes == pytest.approx({"x": 0.3, "flux": 1}, abs=0.02)
    line.engine(navigate_to_best([line.motor], optimizer))
    assert line.motor.setpoint.get() == at["x"]


def test_blops_manual_points_are_each_told_once(line, optimizer):
    def evaluate(uid, suggestions):
        outcomes[:] = [{"_id": point["_id"], "flux": 7} for point in suggestions]
        return outcomes

    outcomes = []
    problem = OptimizationProblem(optimizer, [line.motor], [line.detector], evaluate)
    for points in ([{"x": 0.5}], [{"x": 0.5}], optimizer.suggest()):
        line.engine(blop.sample_suggestions(problem, points))
        optimizer.ingest(outcomes)
    assert line.column("status") == ["done"] * 3
    assert line.column("x")[1:] == [0.5, 0.5]


def test_blops_failures_and_a_late_outcome_after_a_restart(line, optimizer, tmp_path):
    broken = OptimizationProblem(optimizer, [line.motor], [line.detector], lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        line.engine(blop.optimize(broken, n_points=2))
    assert line.column("cause") == ["instrument"] * 2
    again = Optimizer({"x": (-1, 1)}, sd.Maximize("flux"), path=tmp_path)
    again.ingest([{"_id": 2, "flux": (0.5, 0.1), "x": 0.25}])
    assert line.column("status") == ["failed", "done"]
    assert [line.column(name)[1] for name in ("x", "flux", "flux_sd")] == [0.25, 0.5, 0.1]


def test_blops_front_and_a_checkpoint_with_nowhere_to_go():
    optimizer = Optimizer({"x": (0, 1)}, [sd.Maximize("a"), sd.Minimize("b")])
    xs = np.linspace(0, 1, 9)
    optimizer.ingest([{"x": x, "a": x, "b": (x - 0.5) ** 2, "a_sd": 0, "b_sd": 0} for x in xs])
    front = sorted(optimizer.get_best_points())
    assert [(run, at["x"]) for run, at, _ in front] == list(enumerate(xs, 1))[4:]
    assert front[-1][2] == pytest.approx({"a": 1, "b": 0.25}, abs=0.01)
    with pytest.raises(sd.SondageError, match="path"):
        optimizer.checkpoint()
