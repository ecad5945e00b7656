"""The time that mapping takes: the motors', the computer's, under a deadline, and its memory."""

import argparse
import os
import resource
import tempfile
import time
import warnings
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import maps
import numpy as np
from mappers import GpCAM, Sondage

import sondage as sd

CROSSINGS = (10, 60)  # the time to cross the sample, in exposures
DEADLINE = 0.25


def error(product, sample):
    return np.sqrt(np.mean((product.predict(sample.probes)[0] - sample.values) ** 2))


def instrument(sample, seed):
    rng = np.random.default_rng([seed, 1])
    return lambda x: sample.measure(x, rng)


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def travel_ratios(sample, crossing, seed):
    """Travel, and travel with exposures, to reach the error that 300 runs with no cost reach."""
    speed = max(sample.widths) / crossing

    def spent(product):
        path = product.campaign.runs[product.names].to_numpy()
        moving = np.abs(np.diff(path, axis=0)).max(axis=1).sum() / speed
        return np.array([moving, moving + len(path)])

    free = Sondage(sample, "map", seed)
    free.measure_up_to(300, instrument(sample, seed))
    wanted, measure = error(free, sample), instrument(sample, seed)
    thrifty = Sondage(sample, "map", seed, cost=sd.Travel(dict.fromkeys(free.names, speed)))
    for runs in np.geomspace(200, 1500, 22).round():
        thrifty.measure_up_to(runs, measure)
        if error(thrifty, sample) <= wanted:
            return spent(thrifty) / spent(free)
    return np.full(2, np.nan)


def travel(samples, seeds):
    chosen = [
        "topo, none",
        "etopo, none",
        "pfm, none",
        "rough, none",
        "grains, unstated",
        "xray, counts",
    ]
    for crossing in CROSSINGS:
        ratios = [
            [travel_ratios(samples[k], crossing, seed) for seed in range(seeds)] for k in chosen
        ]
        each = np.exp(np.nanmean(np.log(ratios), axis=1))
        moving, total = np.exp(np.log(each).mean(axis=0))
        print(
            f"Crossing in {crossing} exposures: travel {moving:.2f} ({each[:, 0].round(2)}), "
            f"with exposures {total:.2f}; error never reached in {np.isnan(ratios).sum() // 2}"
        )


def campaign(samples, seeds):
    sample = samples["topo, none"]
    ours, theirs = np.mean(
        [
            [
                timed(kind(sample, "map", seed).measure_up_to, 1000, instrument(sample, seed))
                for kind in (Sondage, GpCAM)
            ]
            for seed in range(seeds)
        ],
        axis=0,
    )
    print(f"1000 runs: {ours:.1f} s, gpCAM {theirs:.1f} s; ratio {ours / theirs:.2f}")


def step(samples, _):
    """Neither trains in the timed steps. gpCAM is given hyperparameters from 400 of the runs."""
    sample = samples["topo, none"]
    for runs in (1000, 3000):
        measure, x = (
            instrument(sample, 0),
            np.random.default_rng(0).random((runs, 2)) * sample.widths,
        )
        with tempfile.TemporaryDirectory(dir=Path(__file__).parent) as folder:
            ours, theirs = Sondage(sample, "map", 0, path=folder), GpCAM(sample, "map", 0)
            ours.tell(x, *measure(x))
            theirs.tell(x[:400], *measure(x[:400]))
            theirs.train()
            theirs.tell(x[400:], *measure(x[400:]))
            times = [
                [timed(product.step, measure) for product in (ours, theirs)] for _ in range(16)
            ]
        mine, peer = 1000 * np.mean(times[1:], axis=0)
        print(f"A step at {runs}: {mine:.1f} ms, gpCAM {peer:.0f} ms; ratio {mine / peer:.2f}")


def deadline(samples, _):
    sample, errors = samples["topo, none"], []
    for seconds in (DEADLINE, None):
        with tempfile.TemporaryDirectory(dir=Path(__file__).parent) as folder:
            product = Sondage(sample, "map", 0, path=folder, deadline=seconds)
            product.measure_up_to(3000, instrument(sample, 0))
            errors.append(error(product, sample))
        waits = np.array(product.waits)
        print(
            f"Deadline {seconds}: {np.mean(waits <= DEADLINE):.2%} in {DEADLINE} s, "
            f"the slowest {waits.max():.2f} s"
        )
    print(f"The map's error with the deadline is {errors[0] / errors[1]:.3f} of that without")


def memory(samples, _):
    """Run alone, since the peak is the whole process's."""
    sample = samples["topo, none"]
    million = np.random.default_rng(0).random((10**6, 2)) * sample.widths
    product = Sondage(sample, "map", 0, candidates={"x0": million[:, 0], "x1": million[:, 1]})
    looping = timed(product.measure_up_to, 400, instrument(sample, 0))
    predicting = timed(product.predict, million)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"A million candidates: 400 runs in {looping:.1f} s; "
        f"predicted in {predicting:.1f} s; {peak:.0f} MB"
    )


def main():
    measures = {measure.__name__: measure for measure in (travel, campaign, step, deadline, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("folder", type=Path, help="the folder of real maps")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    measures[options.measure]({m.label: m for m in maps.maps(options.folder)}, options.seeds)


if __name__ == "__main__":
    main()
