"""Run whole campaigns. Each appends a line to a results file, and a rerun skips what is there."""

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

RESULTS = Path(__file__).parent / "results"
CONDITIONS = ["noise", "batch", "gross", "exact", "table"]
BATCH = 4
JUDGED = 15, 25, 40  # runs; a batch is judged once it has passed them
CURVE = 10, 15, 20, 25, 30, 35, 40  # Sondage's, to tell when it matches a peer's 40


def common_recommendation(problem, rows, readings, gross, exact):
    """The tried point that one neutral GP likes best, once the gross errors are taken out."""
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

    good = np.flatnonzero(~gross[: len(rows)])
    rows, y = [rows[i] for i in good], np.array(readings)[good]
    if not exact:
        x = problems.encode(problem.variables, rows)
        shape = Matern(np.full(x.shape[1], 0.5), (0.05, 20), nu=2.5)
        kernel = ConstantKernel() * shape + WhiteKernel(0.05, (1e-4, 1))
        y = GaussianProcessRegressor(kernel, normalize_y=True).fit(x, y).predict(x)
    return rows[int(np.argmax(y))]


def campaign(name, problem, condition, seed):
    """Regrets by the number of runs, as shares of the problem's range."""
    instrument, exact = problem.instrument(condition, seed), condition == "exact"
    product, is_peer = COMPETITORS[name](problem, exact, seed), name != "sondage"
    judged = [problem.runs] if condition == "table" else JUDGED if is_peer else CURVE
    rows, readings, regrets, common = [], [], {}, {}

    def regret(settings):
        low, high = problem.extremes
        return float(f"{(high - problem.truth(settings)) / (high - low):.4g}")

    for runs in judged:
        while len(rows) < runs:
            count = min(BATCH if condition == "batch" else 1, problem.runs - len(rows))
            given = instrument.starts[len(rows) :][:1]
            for settings in given or product.ask(count, instrument.available):
                rows.append(settings)
                readings.append(instrument.measure(settings))
                product.tell(settings, readings[-1])
        regrets[runs] = regret(product.recommend())
        if is_peer:
            neutral = common_recommendation(problem, rows, readings, instrument.gross, exact)
            common[runs] = regret(neutral)
    return {"regret": regrets} | ({"common": common} if is_peer else {})


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("competitor", choices=COMPETITORS)
    parser.add_argument("tables", type=Path, help="the folder of real tables")
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 20], help="from, and up to")
    parser.add_argument("--conditions", nargs="+", default=["noise"], choices=CONDITIONS)
    parser.add_argument("--only", nargs="+", help="these families or tables")
    parser.add_argument("--tuning", action="store_true", help="skip the held-out problems")
    parser.add_argument("--results", type=Path, help="another file than the stored one")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    path = options.results or RESULTS / f"{options.competitor}.jsonl"
    done = {(line["problem"], line["condition"], line["seed"]) for line in read(path)}
    tables = {table.name: table for table in problems.tables(options.tables)}
    skipped = problems.HELD_OUT if options.tuning else set()
    for seed in range(*options.seeds):
        for condition in options.conditions:
            for name in tables if condition == "table" else problems.FAMILIES:
                is_wanted = name in (options.only or [name]) and name not in skipped
                if not is_wanted or (name, condition, seed) in done:
                    continue
                problem = tables.get(name) or problems.Generated(name, seed, tables.values())
                start = time.perf_counter()
                line = {"problem": name, "condition": condition, "seed": seed}
                line |= campaign(options.competitor, problem, condition, seed)
                with path.open("a") as file:
                    file.write(json.dumps(line) + "\n")
                print(line, f"{time.perf_counter() - start:.1f} s", flush=True)


if __name__ == "__main__":
    main()
