"""Loops that meet bad instruments, signals, other processes and a full disk."""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from crashing import audit, killed, start

import sondage as sd
from sondage.store.store import Store

posix = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX signals or limits")
LINE, GOAL = {"x": (0, 1)}, sd.Maximize("y")


def python(code):
    return "--", sys.executable, "-c", f"import json, sys, time; run = json.load(sys.stdin); {code}"


@pytest.mark.slow
def test_killed_loops_lose_nothing(tmp_path):
    rng = random.Random(0)
    said = "".join(killed(tmp_path, rng.uniform(0, 0.15)) for _ in range(5))
    assert "done" in audit(tmp_path, said)["status"]


@pytest.mark.slow
def test_eight_writers_share_a_new_campaign(tmp_path):
    processes = [start(tmp_path / "new", 6) for _ in range(8)]
    said = "".join(process.communicate()[0] for process in processes)
    assert [process.returncode for process in processes] == [0] * 8
    assert audit(tmp_path / "new", said)["status"] == ["done"] * 48


@pytest.mark.parametrize("end", ["kill", pytest.param("interrupt", marks=posix)])
@pytest.mark.slow
def test_a_run_is_open_while_its_loop_lives_and_interrupted_after(end, sondage):
    campaign = sd.Campaign(LINE, GOAL, path=".")
    words = [
        sys.executable,
        "-m",
        "sondage",
        "run",
        "-n",
        "3",
        *python("open('dosed', 'w'); time.sleep(20)"),
    ]
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as loop:
        while not Path("dosed").exists():
            time.sleep(0.02)
        (command,) = psutil.Process(loop.pid).children()
        assert campaign.runs.status.tolist() == ["open"]
        loop.kill() if end == "kill" else loop.send_signal(signal.SIGINT)
    if end == "kill":
        command.kill()
    else:
        assert (loop.returncode, command.is_running()) == (130, False)
    assert campaign.runs.status.tolist() == ["interrupted"]
    assert "Interrupted: run 1" in sondage("run", "-n", 1, *python("print(3)")).err
    assert campaign.runs.x[0] != campaign.runs.x[1]
    assert sondage.json("tell", 1, "y=2")["status"] == "done"
    assert sorted(path.name for path in Path().iterdir()) == [
        "campaign.sqlite",
        "campaign.toml",
        "dosed",
    ]


@posix
def test_a_full_disk_loses_nothing(tmp_path):
    script = """
import resource, signal, sys, sondage as sd
campaign = sd.Campaign({"x": (0, 1)}, sd.Maximize("y"), path=sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))
for y in range(1000):
    campaign.tell({"x": 0.5, "y": y, "note": "n" * 900})
    print(y)
"""
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=False
    )
    assert "Nothing was changed" in done.stderr
    campaign = sd.Campaign.open(tmp_path)
    assert campaign.table(doubts=False)["y"] == list(map(int, done.stdout.split())) != []
    assert campaign.tell({"x": 0.1, "y": 1})


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("print(7); sys.exit(3)", "status 3"),
        ("print('no peak')", "no peak"),
        ("print('[1, 2]')", "must be a number"),
        ("print(json.dumps({'area': 1}))", "no y"),
        ("print('Infinity')", "finite"),
        ("sys.stdout.buffer.write(bytes(range(256)))", "no usable result"),
    ],
)
def test_the_loop_survives_a_bad_command(code, words, sondage):
    campaign = sd.Campaign(LINE, GOAL, path=".")
    sondage("run", "-n", 2, *python(f"run['run'] == 2 and sys.exit(print(run['x'])); {code}"))
    assert campaign.runs.status.tolist() == ["failed", "done"]
    assert words in campaign.runs.reason[0]


@pytest.mark.slow
def test_a_hung_command_is_ended_with_its_children(sondage):
    campaign = sd.Campaign(LINE, GOAL, path=".")
    child = "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)'])"
    sondage(
        "run",
        "-n",
        1,
        "--timeout",
        1.5,
        *python(f"import subprocess; open('pid', 'w').write(str({child}.pid)); time.sleep(60)"),
    )
    assert "stopped after 1.5 s" in campaign.runs.reason[0]
    pid = int(Path("pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_failures_in_a_row_end_the_loop(sondage):
    sd.Campaign(LINE, GOAL, path=".")
    assert "last 5 runs" in sondage("run", "-n", 50, *python("sys.exit(1)"), status=1).out


def test_a_command_can_blame_the_conditions_and_keep_other_keys(sondage):
    campaign = sd.Campaign(LINE, GOAL, path=".")
    sondage(
        "run",
        "-n",
        2,
        *python(
            "print(json.dumps([{'y': 1, 'x': 'n.d.'}, {'failed': 'conditions'}][run['run'] - 1]))"
        ),
    )
    assert (campaign.runs.note[0], campaign.runs.cause[1]) == ('{"x": "n.d."}', "conditions")


def test_a_loop_pauses_on_an_outlier_and_goes_on_when_asked():
    campaign, measure = sd.Campaign(LINE, GOAL), lambda run: run["x"] - 50 * (run["run"] == 12)
    advice = campaign.run(measure, 20, pause_on_outlier=True)
    assert (advice.needs_attention, len(campaign.runs)) == (True, 12)
    assert "run 12" in advice.reason
    assert not campaign.run(measure, 3, pause_on_outlier=True).needs_attention


def test_workers_are_all_kept_busy():
    meeting, slots = threading.Barrier(4, timeout=20), []

    def measure(run):
        slots.append(run.worker)
        meeting.wait()
        return -((run["x"] - 0.3) ** 2)

    campaign = sd.Campaign(LINE, GOAL, stop=sd.Stop(runs=20))
    campaign.run(measure, workers=4)
    assert campaign.runs.status.tolist() == ["done"] * 20
    assert sorted(slots) == sorted([0, 1, 2, 3] * 5)
    assert campaign.best().at["x"] == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_error_in_one_worker_costs_no_other_result(error):
    meeting = threading.Barrier(3, timeout=20)

    def measure(run):
        meeting.wait()
        if run["run"] == 2:
            raise error
        time.sleep(0.2)
        return 1

    campaign = sd.Campaign(LINE, GOAL)
    with pytest.raises(error):
        campaign.run(measure, 9, workers=3)
    assert campaign.runs.status.tolist() == ["done", "interrupted", "done"]


def test_ctrl_c_while_recording_keeps_the_reading(monkeypatch):
    campaign, tell = sd.Campaign(LINE, GOAL), Store.tell

    def once(*arguments):
        monkeypatch.setattr(Store, "tell", tell)
        raise KeyboardInterrupt

    monkeypatch.setattr(Store, "tell", once)
    with pytest.raises(KeyboardInterrupt):
        campaign.run(lambda run: 4, 3)
    assert campaign.runs.y.tolist() == [4]


def test_an_interrupted_run_can_be_told_to_have_failed():
    campaign = sd.Campaign(LINE, GOAL)
    with pytest.raises(ZeroDivisionError):
        campaign.run(lambda run: 1 / 0, 1)
    assert campaign.tell({"run": 1, "y": "nan"}) == {1: "failed"}
