"""Seconds for each feature through Python and the command line, on small and large campaigns."""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import sondage as sd


def cube(count):
    return {f"x{i}": (0, 1) for i in range(count)}


def response(frame, shift=0.0):
    x = np.column_stack(
        [
            column if column.dtype.kind == "f" else column.str[1:].astype(float) / 50
            for _, column in frame.items()
        ]
    )
    return shape(x - shift)


def shape(x):
    return np.cos(4 * (x - 0.35)) @ 0.6 ** np.arange(x.shape[1]) + x[:, 0] * x[:, -1]


BEST, FOUR = sd.Maximize("y0"), [sd.Maximize(f"y{i}") for i in range(4)]
LEVELS = cube(3) | {name: [f"c{i}" for i in range(50)] for name in ("ligand", "base")}
TIGHT = [" + ".join(cube(9)) + " <= 0.8", "x0 * x1 >= 0.01"]
LIST = pd.DataFrame(np.random.default_rng(1).random((100_000, 5)), columns=list(cube(5)))

# Variables, goal, runs and options.
CASES = {
    **{
        f"{count} variables, {runs} runs": (cube(count), BEST, runs, {})
        for count in (2, 30)
        for runs in (20, 200, 2000)
    },
    "6 variables, 40 runs": (cube(6), BEST, 40, {}),
    "6 variables, 210 runs": (cube(6), BEST, 210, {}),
    "two 50-level choices, 100 runs": (LEVELS, BEST, 100, {}),
    "100,000 candidates, 100 runs": (cube(5), BEST, 100, {"candidates": LIST}),
    "tight rules, 60 runs": (cube(9), BEST, 60, {"rules": TIGHT}),
    "four goals, 60 runs": (cube(5), FOUR, 60, {}),
    "four goals, 300 runs": (cube(5), FOUR, 300, {}),
    "map, 200 runs": (cube(2), sd.Map("y0"), 200, {}),
    "map, 2900 runs": (cube(2), sd.Map("y0"), 2900, {}),
    "map, 3100 runs": (cube(2), sd.Map("y0"), 3100, {}),
    "region, 2000 runs": (cube(3), sd.Region("y0", above=1), 2000, {}),
    "map, 100,000 runs": (cube(2), sd.Map("y0"), 100_000, {}),
}


def measured(settings, spec, rng):
    return settings.assign(
        **{
            name: response(settings[list(spec.variables)], 0.15 * i)
            + rng.normal(0, 0.05, len(settings))
            for i, name in enumerate(spec.results)
        }
    )


def timings(variables, goal, runs, options, folder):
    """Each feature's name and the work, in the order of a campaign's life."""
    rng, campaign = np.random.default_rng(0), sd.Campaign(variables, goal, path=folder, **options)
    spec, sheet = campaign.spec, folder.with_suffix(".csv")
    points = np.resize(spec.domain.sample(runs, rng), (runs, len(variables)))
    settings = pd.DataFrame(spec.space.columns(points))
    measured(settings, spec, rng).to_csv(sheet, index=False)

    def command(*words):
        program = [sys.executable, "-m", "sondage", "-C", folder, *words]
        return lambda: subprocess.run(program, check=True, capture_output=True)

    def steps():
        for _ in range(10):
            campaign.tell(measured(pd.DataFrame([campaign.ask()]), spec, rng))

    return {
        "import": lambda: campaign.import_table(sheet),
        "first ask": campaign.ask,
        "10 steps": steps,
        "predict 10,000": lambda: campaign.predict(settings.sample(10_000, replace=True)),
        "`ask`": command("ask"),
        "`tell`": command("tell", str(runs + 1), *(f"{name}=0.5" for name in spec.results)),
        "`status`": command("status"),
        "`check`": command("check"),
        "`export`": command("export", folder / "runs.csv"),
        "`report`": command("report", folder / "report.html"),
        "ask 96": lambda: campaign.ask(96),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="only those whose names hold one of these")
    parser.add_argument("--skip", nargs="*", default=[], help="features")
    parser.add_argument("--cpu", action="store_true", help="processor time, for a busy machine")
    options, headed = parser.parse_args(), False
    compileall.compile_dir(sd.__path__[0], quiet=1)  # as an installation does
    clock = (lambda: sum(os.times()[:4])) if options.cpu else time.perf_counter
    for name, case in CASES.items():
        if options.cases and not any(word in name for word in options.cases):
            continue
        with tempfile.TemporaryDirectory() as folder:
            seconds = {}
            for feature, work in timings(*case, Path(folder) / "campaign").items():
                if feature.strip("`") not in options.skip:
                    start = clock()
                    work()
                    seconds[feature] = clock() - start
        if not headed:
            headed = not print(f"| | {' | '.join(seconds)} |\n|{'---|' * (len(seconds) + 1)}")
        print(f"| {name} | {' | '.join(f'{s:.2f}' for s in seconds.values())} |", flush=True)


if __name__ == "__main__":
    main()
