"""The hypervolume of 50 runs on two goals, and the time that they take, against qLogNEHVI."""

import argparse
import json
import os
import time
import warnings
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import pandas as pd
from problems import encode
from scipy.stats import qmc

import sondage as sd
from sondage.simulators.snar import react

RESULTS = Path(__file__).parent / "results" / "pareto.jsonl"
RUNS, STARTS = 50, 10


class Snar:
    """Space-time yield against E-factor, each read with 1 % noise. Both are signed to maximise."""

    name, reference, left = "snar", np.array([0.0, -30.0]), None

    def __init__(self, _, seed):
        self.variables = {
            "time": (0.5, 2),
            "equivalents": (1, 5),
            "conc": (0.1, 0.5),
            "temp": (30, 120),
        }
        self.rng = np.random.default_rng(seed)
        box = qmc.scale(
            qmc.Sobol(4, seed=seed).random(STARTS), *np.transpose(list(self.variables.values()))
        )
        self.starts = [dict(zip(self.variables, row, strict=True)) for row in box.tolist()]

    def measure(self, settings):
        outlet = react(*(settings[name] for name in self.variables))
        truth = np.array([outlet.space_time_yield, -outlet.e_factor])
        return truth, truth * self.rng.normal(1, 0.01, 2)


class Suzuki:
    """Turnover number against yield, on real rows that are each read once."""

    name, reference = "reizman_suzuki_1", np.zeros(2)

    def __init__(self, folder, seed):
        table = pd.read_csv(folder / f"{self.name}.csv").sample(frac=1, random_state=seed)
        numbers = ["t_res", "temperature", "catalyst_loading"]
        self.variables = {"catalyst": sorted(set(table.catalyst))}
        self.variables |= {name: (table[name].min(), table[name].max()) for name in numbers}
        self.left = table[list(self.variables)].to_dict("records")
        self.results, self.starts = table[["ton", "yield"]].to_numpy().tolist(), self.left[:STARTS]

    def measure(self, settings):
        row = self.left.index({name: settings[name] for name in self.variables})
        del self.left[row]
        return (truth := np.array(self.results.pop(row))), truth


def sondage(problem, seed):
    goals = [sd.Maximize("a"), sd.Maximize("b")]
    campaign = sd.Campaign(
        problem.variables, goals, candidates=problem.left, initial_runs=STARTS, seed=seed
    )

    def ask(rows, readings):
        for row, (a, b) in list(zip(rows, readings, strict=True))[len(told) :]:
            told.append(campaign.tell({**row, "a": a, "b": b}))
        return campaign.ask(among=problem.left)

    told = []
    return ask


def botorch(problem, seed):
    """It is told the reference point, which Sondage is not."""
    import torch
    from botorch.acquisition.multi_objective.logei import qLogNoisyExpectedHypervolumeImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(seed)

    def ask(rows, readings):
        x = torch.tensor(encode(problem.variables, rows))
        model = SingleTaskGP(x, torch.tensor(np.array(readings)))
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        score = qLogNoisyExpectedHypervolumeImprovement(
            model, problem.reference.tolist(), x, prune_baseline=True
        )
        if problem.left:
            with torch.no_grad():
                return problem.left[
                    score(torch.tensor(encode(problem.variables, problem.left))[:, None]).argmax()
                ]
        cube = torch.tensor([[0.0], [1.0]], dtype=torch.double).repeat(1, x.shape[1])
        unit = optimize_acqf(score, cube, q=1, num_restarts=10, raw_samples=512)[0][0].tolist()
        return {
            k: low + u * (high - low)
            for u, (k, (low, high)) in zip(unit, problem.variables.items(), strict=True)
        }

    return ask


def hypervolume(values, reference):
    width, height = np.maximum(np.array(sorted(map(tuple, values), reverse=True)) - reference, 0).T
    return float(width @ np.diff(np.maximum.accumulate(height), prepend=0))


def campaign(product, problem, seed):
    ask, rows, truths, readings = product(problem, seed), [], [], []
    start = time.perf_counter()
    for run in range(RUNS):
        rows.append(problem.starts[run] if run < STARTS else ask(rows, readings))
        truth, reading = problem.measure(rows[-1])
        truths.append(truth)
        readings.append(reading)
    volumes = [hypervolume(truths[:runs], problem.reference) for runs in (25, RUNS)]
    return {"at_25": volumes[0], "at_50": volumes[1], "seconds": time.perf_counter() - start}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="the folder of real tables")
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    lines = []
    for seed in range(options.seeds):
        for kind in (Snar, Suzuki):
            for product in (sondage, botorch):
                line = {"problem": kind.name, "product": product.__name__, "seed": seed}
                lines.append(line | campaign(product, kind(options.tables, seed), seed))
                print(lines[-1], flush=True)
    RESULTS.write_text("".join(json.dumps(line) + "\n" for line in lines))
    table = pd.DataFrame(lines).drop(columns="seed").groupby(["problem", "product"])
    print(table.agg(["mean", "sem"]).round(2).to_string())


if __name__ == "__main__":
    main()
