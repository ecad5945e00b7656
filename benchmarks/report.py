"""The tables of docs/benchmarks.md, from the results files. Intervals are 95 %."""

from pathlib import Path

import numpy as np
import pandas as pd
from problems import HELD_OUT

FLOOR = 0.001
RESAMPLES = 2000
PEERS = ["botorch", "optuna", "gpcam"]
COMPARISONS = [
    ("Noise, against the best peer", "noise", PEERS),
    ("Gross errors, against BoTorch", "gross", ["botorch"]),
    ("Gross errors, against relevance pursuit", "gross", ["pursuit"]),
    ("No noise, against the best peer", "exact", PEERS),
    ("Real tables, against the best peer", "table", PEERS),
]


def load():
    files = sorted((Path(__file__).parent / "results").glob("*.jsonl"))
    return pd.concat([pd.read_json(file, lines=True).assign(product=file.stem) for file in files])


def mean_regrets(results, products, score):
    """(1 + resamples, problems, products): as measured, then with the shared seeds resampled."""
    rng, means = np.random.default_rng(0), []
    for _, problem in results.groupby("problem", sort=False):
        seeds = problem.pivot(index="seed", columns="product", values=score)
        seeds = seeds.reindex(columns=products).dropna()
        if seeds.empty:
            continue
        resampled = rng.choice(seeds.to_numpy(), (RESAMPLES, len(seeds))).mean(axis=1)
        means.append(np.vstack([seeds.mean(), resampled]))
    return np.maximum(np.stack(means, axis=1), FLOOR)


def with_interval(values, digits=2):
    low, high = np.quantile(values[1:], [0.025, 0.975])
    return f"{values[0]:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def ratio(results, peers, score="regret", problem_by_problem=False):
    logs = np.log(mean_regrets(results, ["sondage", *peers], score))
    rivals = logs[..., 1:].min(axis=2, keepdims=True) if problem_by_problem else logs[..., 1:]
    return with_interval(np.exp(logs[..., 0].mean(axis=1) - rivals.mean(axis=1).min(axis=1)))


def percent(problem, product):
    if product not in set(problem["product"]):
        return ""
    return with_interval(100 * mean_regrets(problem, [product], "regret")[:, 0, 0], 1)


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n")


def main():
    results = load()
    held = results.problem.isin(HELD_OUT)
    rows = []
    for title, condition, peers in COMPARISONS:
        which = results.condition == condition
        groups = [results[which], results[which & ~held], results[which & held]]
        cells = [ratio(group, peers) for group in groups]
        cells += [ratio(groups[0], peers, "common"), ratio(groups[0], peers, "regret", True)]
        rows.append([title, *cells])
    columns = ["All", "Tuned on", "Held out", "Common recommender", "Best peer of each problem"]
    table(["Sondage's regret", *columns], rows)

    for condition, group in results.groupby("condition", sort=False):
        products = ["sondage", *sorted(set(group["product"]) - {"sondage"})]
        rows = [
            [name + " †" * (name in HELD_OUT), *(percent(problem, product) for product in products)]
            for name, problem in group.groupby("problem", sort=False)
        ]
        table([f"Regret, % ({condition})", *products], rows)


if __name__ == "__main__":
    main()
