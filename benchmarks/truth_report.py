"""Tables of what truth.py measured, with regret against an earlier results file if one is given."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from families import HELD_OUT
from truth import read

FLOOR = 1e-4  # of the range: regrets below it count as equal
WRONG_STOP, CLOSE = 0.05, 0.01  # of the range
NOISES = [0, 3.5, 10]  # % of the range


def frame(path):
    table = pd.DataFrame(read(path))
    keys = ["family", "condition", "seed", "limited"]
    table[keys] = table.pop("trial").tolist()
    table["noise"] = pd.cut(table.get("noise", [1] * len(table)), NOISES)
    return table.drop_duplicates(keys).set_index(keys)


def share(pairs):
    flagged, of = np.sum(pairs.dropna().tolist(), axis=0)
    return 100 * flagged / of if of else np.nan


def percent(flags):
    return 100 * flags.dropna().astype(float).mean()


def summary(runs, earlier):
    row = {
        "campaigns": len(runs),
        "best() holds": percent(runs["best held"]),
        "predict holds": percent(runs["held"]),
        "good flagged": share(runs["good"]),
        "gross flagged": share(runs["gross"]),
        "drift reported": percent(runs["drift"]),
    }
    if "broke" in runs and runs["broke"].notna().any():
        return row | {"limit broken": percent(runs["broke"])}
    if "stopped" in runs:
        advised = runs[runs["stopped"].notna()]
        row["wrong stops"] = percent(advised["left"] > WRONG_STOP)
        row["of those given"] = percent(advised["left"].dropna() > WRONG_STOP)
        row["right stops"] = percent(advised["stopped"][advised["short"] < CLOSE] > 0)
    row["regret"] = 100 * np.exp(np.log(runs["regret"].clip(0) + FLOOR).mean())
    if earlier is not None:
        logs = np.log((runs["regret"].clip(0) + FLOOR) / (earlier["regret"].clip(0) + FLOOR))
        row["against earlier"] = np.exp(logs.mean())
        row["± %"] = 196 * logs.sem()
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("earlier", type=Path, nargs="?")
    parser.add_argument("--by", nargs="+", default=["condition"])
    parser.add_argument("--held-out", action="store_true", help="those families alone")
    options = parser.parse_args()
    table, earlier = frame(options.results), options.earlier and frame(options.earlier)
    if options.held_out:
        table = table[table.index.isin(HELD_OUT, "family")]
    groups = table.groupby(["limited", *options.by], sort=False, observed=True)
    rows = {key: summary(runs, earlier) for key, runs in groups}
    print(pd.DataFrame(rows).T.round(2).to_string(na_rep=""))


if __name__ == "__main__":
    main()
