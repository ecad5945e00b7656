"""How often `sondage run --replay` finds a yield of 95 among 1,728 real reactions, in 50 runs."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path


def best_yield(table, seed):
    with tempfile.TemporaryDirectory() as empty:
        words = ["-C", empty, "run", "--replay", table, "--runs", 50, "--seed", seed, "--json"]
        command = [sys.executable, "-m", "sondage", *map(str, words)]
        done = subprocess.run(command, capture_output=True, check=True)
    return json.loads(done.stdout)["best"]["observed"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="direct_arylation.csv")
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    hits = [best_yield(options.table, seed) >= 95 for seed in range(options.seeds)]
    print(f"{sum(hits[:20])} of the first {len(hits[:20])} seeds; {sum(hits)} of all {len(hits)}")
