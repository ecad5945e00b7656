"""Run campaigns and append one line for each to a results file. A rerun skips what is there."""

import argparse
import json
import os
import time
import warnings
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import problems
from competitors import COMPETITORS
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

RESULTS = Path(__file__).parent / "results"


def common_recommendation(problem, rows, readings, gross, exact):
    """The tried point that one neutral GP likes best, once the gross errors are taken out."""
    rows = [row for row, bad in zip(rows, gross, strict=True) if not bad]
    y = np.array(readings)[~gross]
    if not exact:
        x = problems.encode(problem.variables, rows)
        shape = Matern(np.full(x.shape[1], 0.5), (0.05, 20), nu=2.5)
        kernel = ConstantKernel() * shape + WhiteKernel(0.05, (1e-4, 1))
        y = GaussianProcessRegressor(kernel, normalize_y=True).fit(x, y).predict(x)
    return rows[int(np.argmax(y))]


def campaign(competitor, problem, condition, seed):
    """Regrets, as shares of the problem's range."""
    instrument = problem.instrument(condition, seed)
    exact = condition == "exact"
    product = competitor(problem, exact, seed)
    rows, readings = [], []

    def regret(settings):
        low, high = problem.extremes
        return round((high - problem.truth(settings)) / (high - low), 7)

    for run in range(problem.runs):
        started = run >= problem.starts
        rows.append(product.ask(instrument.available) if started else instrument.starts[run])
        readings.append(instrument.measure(rows[-1]))
        product.tell(rows[-1], readings[-1])
    common = common_recommendation(problem, rows, readings, instrument.gross, exact)
    return {"regret": regret(product.recommend()), "common": regret(common)}


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("competitor", choices=COMPETITORS)
    parser.add_argument("--tables", type=Path, help="the folder of real tables")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--most-variables", type=int, default=10, help="skip larger problems")
    parser.add_argument("--tuning", action="store_true", help="skip the held-out problems")
    parser.add_argument("--conditions", nargs="+", default=["noise", "gross", "exact", "table"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    path = RESULTS / f"{options.competitor}.jsonl"
    done = {(line["problem"], line["condition"], line["seed"]) for line in read(path)}
    chosen = problems.FUNCTIONS + (problems.tables(options.tables) if options.tables else [])
    chosen = [p for p in chosen if len(p.variables) <= options.most_variables]
    chosen = [p for p in chosen if not (options.tuning and p.name in problems.HELD_OUT)]
    for seed in range(options.seeds):
        for problem in chosen:
            for condition in problem.conditions:
                if condition not in options.conditions or (problem.name, condition, seed) in done:
                    continue
                start = time.perf_counter()
                line = {"problem": problem.name, "condition": condition, "seed": seed}
                line |= campaign(COMPETITORS[options.competitor], problem, condition, seed)
                with path.open("a") as file:
                    file.write(json.dumps(line) + "\n")
                print(line, f"{time.perf_counter() - start:.1f} s", flush=True)


if __name__ == "__main__":
    main()
