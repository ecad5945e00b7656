"""Real processes that are killed, or that crowd one campaign. The benchmark uses these too."""

import subprocess
import sys
import time

import sondage as sd

LOOP = """
import os, sys, time, sondage as sd

def measure(run):
    os.write(1, f"dosed {run['run']}\\n".encode())
    time.sleep(0.004)
    return run["x"] - run["x"] ** 2 + run["run"] * 1e-6

def progress(run, results):
    os.write(1, f"kept {run['run']} {results['y']!r}\\n".encode())

campaign = sd.Campaign({"x": (0, 1), "z": (0, 1)}, sd.Maximize("y"), path=sys.argv[1])
campaign.run(measure, int(sys.argv[2]), progress=progress)
"""


def start(folder, runs):
    return subprocess.Popen(
        [sys.executable, "-c", LOOP, folder, str(runs)], stdout=subprocess.PIPE, text=True
    )


def killed(folder, delay):
    """What a loop said before it was killed, `delay` seconds after its first dose."""
    with start(folder, 10_000) as process:
        first = process.stdout.readline()
        time.sleep(delay)
        process.kill()
        return first + process.stdout.read()


def audit(folder, said):
    """Checks that no run was dosed twice or lost, and gives the runs."""
    lines = [line.split() for line in said.splitlines()]
    dosed = [int(words[1]) for words in lines if words[0] == "dosed"]
    kept = {int(words[1]): float(words[2]) for words in lines if words[0] == "kept"}
    runs = sd.Campaign.open(folder).table(doubts=False)
    assert len(set(dosed)) == len(dosed)
    assert runs["run"] == list(range(1, len(runs["run"]) + 1))
    assert {*dosed} <= {*runs["run"]}
    assert all(runs["y"][run - 1] == y for run, y in kept.items())
    assert {*runs["status"]} <= {"done", "interrupted"}
    return runs
