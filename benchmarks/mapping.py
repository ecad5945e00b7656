"""Map and region campaigns. One line is appended for each, and a rerun skips what is there."""

import argparse
import json
import os
import time
import warnings
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import maps
import numpy as np
from mappers import MAPPERS, applies

RESULTS = Path(__file__).parent / "results"
MARKS = {"map": (50, 100, 150, 200, 300, 400), "region": (50, 100, 200)}


def campaign(mapper, sample, goal, seed):
    """At each mark: the error as a share of the map's sd, the coverage, and the misplaced area."""
    product, rng, line = mapper(sample, goal, seed), np.random.default_rng([seed, 1]), {}
    for runs in MARKS[goal]:
        start = time.perf_counter()
        product.measure_up_to(runs, lambda x: sample.measure(x, rng))
        seconds = time.perf_counter() - start
        mean, low, high = product.predict(sample.probes)
        found = {
            "error": np.sqrt(np.mean((mean - sample.values) ** 2)) / sample.values.std(),
            "coverage": np.mean((low <= sample.values) & (sample.values <= high)),
            "misplaced": np.mean((mean > sample.threshold) != (sample.values > sample.threshold)),
            "seconds": seconds,
        }
        for name, value in found.items():
            line.setdefault(name, []).append(float(f"{value:.4g}"))
    return line


def read(name):
    path = RESULTS / f"maps-{name}.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mapper", choices=MAPPERS)
    parser.add_argument("folder", type=Path, help="the folder of real maps")
    parser.add_argument("--goals", nargs="+", default=list(MARKS), choices=MARKS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tuning", action="store_true", help="skip the held-out maps")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    done = {(line["map"], line["goal"], line["seed"]) for line in read(options.mapper)}
    samples = [
        m for m in maps.maps(options.folder) if not (options.tuning and m.name in maps.HELD_OUT)
    ]
    for seed in range(options.seeds):
        for goal in options.goals:
            for sample in samples:
                if (sample.label, goal, seed) in done or not applies(options.mapper, sample, goal):
                    continue
                line = {"map": sample.label, "goal": goal, "seed": seed}
                line |= campaign(MAPPERS[options.mapper], sample, goal, seed)
                with (RESULTS / f"maps-{options.mapper}.jsonl").open("a") as file:
                    file.write(json.dumps(line) + "\n")
                print(line, flush=True)


if __name__ == "__main__":
    main()
