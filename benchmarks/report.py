"""The regret tables of docs/benchmarks.md, from the results files. Intervals are 95 %."""

import numpy as np
import pandas as pd
from competitors import COMPETITORS
from problems import HELD_OUT, RUNS
from regret import JUDGED, RESULTS, read

FLOOR = 0.001  # of the range: a smaller regret counts as this much
RESAMPLES = 2000
ENOUGH = 3  # problems of each family, for a peer to be weighed as the best


def load():
    """A row for each campaign and count of runs. A peer also enters with the common recommender."""
    rows = [
        (name + mark, line["condition"], line["problem"], line["seed"], int(runs), regret)
        for name in COMPETITORS
        for line in read(RESULTS / f"{name}.jsonl")
        for mark, score in (("", "regret"), ("*", "common"))
        for runs, regret in line.get(score, {}).items()
    ]
    return pd.DataFrame(rows, columns=["product", "condition", "problem", "seed", "runs", "regret"])


def paired(ours, theirs):
    """Both regrets on each problem that both have met."""
    keys = ["problem", "seed"]
    return ours.merge(theirs[[*keys, "regret"]], on=keys, suffixes=("", "_peer"))


def log_ratios(pairs, each=False):
    """(1 + resamples, families): as measured, then with each family's problems resampled.

    They are of the families' mean regrets or, with `each`, the means of each problem's own.
    """
    rng, columns = np.random.default_rng(0), []
    for _, family in pairs.groupby("problem"):
        regrets = family[["regret", "regret_peer"]].to_numpy()
        regrets = np.concatenate([regrets[None], rng.choice(regrets, (RESAMPLES, len(regrets)))])
        if each:
            logs = np.log(np.maximum(regrets, FLOOR)).mean(axis=1)
        else:
            logs = np.log(np.maximum(regrets.mean(axis=1), FLOOR))
        columns.append(logs[:, 0] - logs[:, 1])
    return np.column_stack(columns)


def with_interval(logs):
    low, high = np.exp(np.quantile(logs[1:], [0.025, 0.975]))
    if np.isclose(low, high):  # with one problem of each family, there is nothing to resample
        return f"{np.exp(logs[0]):.2f}"
    return f"{np.exp(logs[0]):.2f} ({low:.2f} to {high:.2f})"


def rivals(results, least=ENOUGH):
    """Sondage paired with each peer that has met enough problems."""
    by_product = dict(list(results.groupby("product")))
    ours = by_product.pop("sondage")
    pairs = {name: paired(ours, theirs) for name, theirs in by_product.items()}
    return {
        name: each
        for name, each in pairs.items()
        if len(each) >= least * each.problem.nunique() > 0
    }


def best_peer(pairs, each=False):
    return max(pairs, key=lambda name: log_ratios(pairs[name], each)[0].mean())


def against_best(title, results):
    pairs = rivals(results)
    cells = [title]
    for each in (False, True):
        name = best_peer(pairs, each)
        ratio = with_interval(log_ratios(pairs[name], each).mean(axis=1))
        cells.append(f"{ratio}, {name}, {len(pairs[name])}")
    return cells


def runs_to_match(results):
    """Where Sondage's curve crosses the best peer's last regret, by straight lines in the log."""
    pairs = rivals(results[results.runs == RUNS])
    peer = results[(results["product"] == best_peer(pairs)) & (results.runs == RUNS)]
    curve = results[results["product"] == "sondage"].groupby("runs")
    logs = np.array([log_ratios(paired(ours, peer)).mean(axis=1) for _, ours in curve])
    runs = [np.interp(0, -np.minimum.accumulate(each), list(curve.groups)) for each in logs.T]
    low, high = np.quantile(runs[1:], [0.025, 0.975])
    return f"{runs[0]:.0f} ({low:.0f} to {high:.0f})"


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n")


def headline(results):
    noise, last = results[results.condition == "noise"], results[results.runs == RUNS]
    held = last[last.problem.isin(HELD_OUT) & (last.condition == "noise")]
    gross = last[last.condition == "gross"]
    rows = [against_best(f"{runs} runs", noise[noise.runs == runs]) for runs in JUDGED]
    rows.append(against_best("40 runs, held-out families", held))
    rows.append(against_best("40 runs in batches of 4", last[last.condition == "batch"]))
    for peer in sorted({"botorch", "pursuit"} & set(rivals(gross))):
        both = gross[gross["product"].isin(["sondage", peer])]
        rows.append(against_best("40 runs with gross errors", both))
    table(["Against the best peer", "Families' means", "Each problem's own"], rows)
    print("Runs to match the best peer's regret at 40:", runs_to_match(noise), end="\n\n")


def by_peer(noise):
    found = {}
    for runs in JUDGED:
        for name, pairs in rivals(noise[noise.runs == runs], least=1).items():
            row = found.setdefault(name, [name, str(len(pairs))])
            row.append(with_interval(log_ratios(pairs).mean(axis=1)))
    table(["Against", "Problems", *(f"{runs} runs" for runs in JUDGED)], found.values())


def by_problem(results, kind):
    """Against each one's own best peer, which is picked on the same seeds and so is flattered."""
    rows, logs = [], []
    for name, problem in results.groupby("problem", sort=False):
        pairs = rivals(problem)
        peer = best_peer(pairs)
        logs.append(log_ratios(pairs[peer])[:, 0])
        percent = f"{100 * pairs[peer].regret.mean():.2f}"
        rows.append([name + " †" * (name in HELD_OUT), percent, peer, with_interval(logs[-1])])
    rows.append(["All", "", "", with_interval(np.mean(logs, axis=0))])
    table([kind, "Sondage's regret, %", "Its best peer", "Against that"], rows)


def main():
    results = load()
    noise = results[results.condition == "noise"]
    headline(results)
    by_peer(noise)
    by_problem(noise[noise.runs == RUNS], "Family")
    by_problem(results[results.condition == "table"], "Table")


if __name__ == "__main__":
    main()
