"""Maps that stop at `error_below`: is their true error then over twice that?"""

import argparse
import os
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import maps
import numpy as np
from mappers import Sondage

import sondage as sd

SHARES = (0.4, 0.2, 0.09)  # of the map's standard deviation
RUNS = 300


def stopped(sample, share, seed):
    """The runs made, and the true error over the limit; or None if the runs were used up."""
    limit, rng = share * sample.values.std(), np.random.default_rng([seed, 1])
    product = Sondage(sample, "map", seed, stop=sd.Stop(runs=RUNS, error_below=limit))
    while not product.campaign.stop_is_met():
        product.step(lambda x: sample.measure(x, rng))
    if len(product.waits) == RUNS:
        return None
    mean, _, _ = product.predict(sample.probes)
    return len(product.waits), np.sqrt(np.mean((mean - sample.values) ** 2)) / limit


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of real maps")
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    ratios = []
    for sample in maps.maps(options.folder):
        ends = [stopped(sample, share, seed) for share in SHARES for seed in range(options.seeds)]
        stops = [end for end in ends if end]
        ratios += [ratio for _, ratio in stops]
        print(
            sample.label, *(f"{runs}: {ratio:.2f}" for runs, ratio in stops), sep=" | ", flush=True
        )
    print(f"{np.sum(np.array(ratios) > 2)} of {len(ratios)} stops had over twice the error")


if __name__ == "__main__":
    main()
