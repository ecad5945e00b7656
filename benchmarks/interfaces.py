"""Milliseconds for a step through each interface, once earlier runs have been fitted."""

import os
import tempfile
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from uuid import uuid4

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import optuna
import pandas as pd
from bluesky import RunEngine
from features import cube, shape
from gest_api.vocs import VOCS
from ophyd.sim import SynAxis
from seeing import post, served

import sondage as sd
from sondage.integrations import blop, gest
from sondage.integrations.bluesky import steer
from sondage.integrations.optuna import Sampler
from sondage.integrations.sklearn import Regressor

STEPS = 10


def measure(run):
    """With a noise that depends on the settings alone, so that each interface meets the same."""
    x = np.array([[value for name, value in run.items() if name.startswith("x")]], float)
    return float(shape(x)[0] + 0.07 * np.sin(1e5 * x.sum()))


def timed(steps):
    steps(1)
    start = time.perf_counter()
    steps(STEPS)
    return 1000 * (time.perf_counter() - start) / STEPS


def told(variables, rows, folder):
    campaign = sd.Campaign(variables, sd.Maximize("y"), path=folder)
    campaign.tell(rows)
    return campaign


def by_hand(ask, tell):
    return timed(lambda count: [tell(run := ask(), measure(run)) for _ in range(count)])


def python(variables, rows, folder):
    campaign = told(variables, rows, folder)
    return by_hand(campaign.ask, lambda run, y: campaign.tell({**run, "y": y}))


def http(variables, rows, folder):
    told(variables, rows, folder)
    with served(folder) as address, closing(HTTPConnection(address)) as line:
        return by_hand(
            lambda: post(line, "ask", {"request_id": uuid4().hex})[0],
            lambda run, y: post(line, "tell", {"run": run["run"], "y": y}),
        )


def generated(host, rows):
    host.ingest(rows)
    return by_hand(lambda: host.suggest(1)[0], lambda run, y: host.ingest([run | {"y": y}]))


def by_gest(variables, rows, folder):
    vocs = VOCS(variables={k: list(v) for k, v in variables.items()}, objectives={"y": "MAXIMIZE"})
    return generated(gest.Generator(vocs, path=folder), rows)


def by_blop(variables, rows, folder):
    return generated(blop.Optimizer(variables, sd.Maximize("y"), path=folder), rows)


def by_bluesky(variables, rows, folder):
    campaign, engine = told(variables, rows, folder), RunEngine()
    motors = [SynAxis(name=name) for name in variables]

    def evaluate(data):
        return measure({name: data[name] for name in variables})

    return timed(lambda count: engine(steer(campaign, [], motors, count, evaluate=evaluate)))


def by_optuna(variables, rows, folder):
    ranges = dict.fromkeys(variables, optuna.distributions.FloatDistribution(0, 1))
    study = optuna.create_study(direction="maximize", sampler=Sampler(path=folder))
    for row in rows:
        params = {name: row[name] for name in variables}
        study.add_trial(optuna.create_trial(params=params, distributions=ranges, value=row["y"]))

    def objective(trial):
        return measure({name: trial.suggest_float(name, 0, 1) for name in variables})

    return timed(lambda count: study.optimize(objective, n_trials=count))


def fitted(fit):
    def whole(variables, rows, _):
        frame, start = pd.DataFrame(rows), time.perf_counter()
        fit(frame[list(variables)], frame["y"]).predict(frame[list(variables)])
        return 1000 * (time.perf_counter() - start)

    return whole


INTERFACES = {
    "Python": python,
    "HTTP": http,
    "gest": by_gest,
    "Blop": by_blop,
    "Bluesky": by_bluesky,
    "Optuna": by_optuna,
    "A whole `sd.fit`": fitted(sd.fit),
    "scikit-learn": fitted(lambda x, y: Regressor().fit(x, y)),
}


def main():
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print(f"| Variables, runs | {' | '.join(INTERFACES)} |\n{'|---' * (len(INTERFACES) + 1)}|")
    for size, runs in ((2, 20), (30, 20), (2, 200), (30, 200), (2, 2000), (30, 2000)):
        points = pd.DataFrame(
            np.random.default_rng(0).random((runs, size)), columns=list(cube(size))
        )
        rows = [row | {"y": measure(row)} for row in points.to_dict("records")]
        with tempfile.TemporaryDirectory() as root:
            found = [
                f(cube(size), rows, Path(root, str(i))) for i, f in enumerate(INTERFACES.values())
            ]
        print(f"| {size}, {runs} | {' | '.join(f'{ms:.0f}' for ms in found)} |", flush=True)


if __name__ == "__main__":
    main()
