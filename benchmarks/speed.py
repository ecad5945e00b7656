"""The mean time of a step (tell, then ask) for each product, side by side on one thread."""

import argparse
import os
import time
import warnings

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import functions
import numpy as np
import problems
from competitors import COMPETITORS

STEPS = 20  # enough to hold Sondage's occasional moves in their due share


def step_time(competitor, size, seed, steps):
    """Steps centred on `size` runs of noisy Hartmann 6, after a first ask that is not timed."""
    problem = functions.Function(functions.hartmann6, 6, size + steps)
    problem.extremes = (0.0, 3.32237)
    instrument = problems.Instrument(problem, "noise", seed)
    product = competitor(problem, False, seed)
    for point in np.random.default_rng(seed).random((size - steps // 2, 6)):
        settings = dict(zip(problem.variables, point.tolist(), strict=True))
        product.tell(settings, instrument.measure(settings))
    (settings,) = product.ask(1, None)
    start = time.perf_counter()
    for _ in range(steps):
        product.tell(settings, instrument.measure(settings))
        (settings,) = product.ask(1, None)
    return (time.perf_counter() - start) / steps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--peers", nargs="*", default=["optuna", "gpcam", "botorch"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    names = ["sondage", *options.peers]
    print(f"| Runs | {' | '.join(names)} | Against the fastest |\n{'|---' * (len(names) + 2)}|")
    for size in (30, 100, 300):
        times = np.array(
            [
                [step_time(COMPETITORS[name], size, seed, STEPS) for name in names]
                for seed in range(options.seeds)
            ]
        )
        resampled = np.random.default_rng(0).choice(times, (2000, len(times))).mean(axis=1)
        low, high = np.quantile(resampled[:, 0] / resampled[:, 1:].min(axis=1), [0.025, 0.975])
        means = times.mean(axis=0)
        cells = " | ".join(f"{1000 * mean:.1f} ms" for mean in means)
        ratio = f"{means[0] / means[1:].min():.2f} ({low:.2f} to {high:.2f})"
        print(f"| {size} | {cells} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()
