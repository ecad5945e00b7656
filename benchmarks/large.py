"""Many readings: ships' soundings against GPBoost, growth with size, and a step of a large map."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import pandas as pd

import sondage as sd

STRETCH = 200  # soundings in a row, about 250 km


def by_sondage(x, y, new):
    found = sd.fit(x, y).predict(new)
    return found.mean, np.hypot((found.high - found.low) / 2, 1.96 * found.noise_sd)


def by_gpboost(x, y, new):
    import gpboost

    model = gpboost.GPModel(
        gp_coords=x, cov_function="exponential", gp_approx="vecchia", num_neighbors=20
    )
    model.fit(y=y, X=np.ones((len(x), 1)))
    found = model.predict(gp_coords_pred=new, X_pred=np.ones((len(new), 1)), predict_var=True)
    return found["mu"], 1.96 * np.sqrt(found["var"])


def held_out(count, how, seed):
    pieces = np.arange(count) // (STRETCH if how == "stretches" else 1)
    return np.isin(pieces, np.random.default_rng(seed).permutation(pieces[-1] + 1)[::10])


def soundings(options):
    data = pd.read_csv(options.file).to_numpy()
    for seed in options.seeds:
        for how in ("random", "stretches"):
            test = held_out(len(data), how, seed)
            for name in options.products:
                start, product = time.process_time(), globals()[f"by_{name}"]
                mean, reach = product(data[~test, :2], data[~test, 2], data[test, :2])
                seconds, errors = time.process_time() - start, np.abs(mean - data[test, 2])
                print(
                    f"seed {seed}, {how}, {name}: {seconds:.1f} s, error "
                    f"{np.sqrt(np.mean(errors**2)):.1f} m, coverage {np.mean(errors < reach):.3f}",
                    flush=True,
                )


def terrain(x):
    """Waves of every length down to a thousandth of the range, and a cliff."""
    rng = np.random.default_rng(0)
    lengths, angles = np.geomspace(1, 1e-3, 60), rng.uniform(0, 2 * np.pi, 60)
    along = (x @ [np.cos(a), np.sin(a)] for a in angles)
    waves = (
        s**0.7 * np.sin(2 * np.pi * t / s + 1 / s) for s, t in zip(lengths, along, strict=True)
    )
    return sum(waves) + 2 * (x[:, 0] + x[:, 1] ** 2 > 1)


def readings(count, rng):
    x = rng.random((count, 2))
    return x, terrain(x) + rng.normal(0, 0.02, count)


def one_size(options):
    rng = np.random.default_rng(1)
    (x, y), new = readings(options.size, rng), rng.random((options.size // 10, 2))
    start = time.process_time()
    found = sd.fit(x, y).predict(new)
    seconds, truth = time.process_time() - start, terrain(new)
    print(
        f"{options.size} readings: {seconds:.1f} s, "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB, "
        f"error {np.sqrt(np.mean((found.mean - truth) ** 2)):.4f}, "
        f"coverage {np.mean((found.low < truth) & (truth < found.high)):.3f}"
    )


def growth(options):
    for size in (10_000, 100_000, 1_000_000):
        subprocess.run([sys.executable, __file__, "one_size", "--size", str(size)], check=True)


def step(options):
    rng = np.random.default_rng(2)
    x, y = readings(options.size, rng)
    for goal in (sd.Map("z"), sd.Region("z", above=1.0)):
        with tempfile.TemporaryDirectory() as folder:
            campaign = sd.Campaign({"x": (0, 1), "y": (0, 1)}, goal, path=folder)
            campaign.tell(pd.DataFrame({"x": x[:, 0], "y": x[:, 1], "z": y}))
            seconds = []
            for _ in range(101):
                start = time.perf_counter()
                run = campaign.ask()
                value = terrain(np.array([[run["x"], run["y"]]]))[0] + rng.normal(0, 0.02)
                campaign.tell({**run, "z": value})
                seconds.append(time.perf_counter() - start)
        print(
            f"{type(goal).__name__} of {options.size}, on disk: the first ask {seconds[0]:.1f} s; "
            f"then a mean step of {np.mean(seconds[1:]):.3f} s, and at most {max(seconds[1:]):.3f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["soundings", "growth", "one_size", "step"])
    parser.add_argument(
        "file", nargs="?", type=Path, help="the soundings: longitude, latitude, depth"
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--products", nargs="+", default=["sondage", "gpboost"])
    parser.add_argument("--size", type=int, default=50_000)
    options = parser.parse_args()
    globals()[options.study](options)
