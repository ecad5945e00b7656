"""Sondage's sampler against GPSampler, each with its defaults and driven by `study.optimize`.

Regret is the share of the function's range by which the truth at `study.best_params` falls short.
With noise that is a lucky reading, so the regret of the best point tried is given too.
"""

import argparse
import time

import functions
import numpy as np
import optuna
import torch
from functions import NOISE, Function
from problems import generator
from threadpoolctl import threadpool_limits

from sondage.integrations.optuna import Sampler

SAMPLERS = {"sondage": Sampler, "GPSampler": optuna.samplers.GPSampler}
FLOOR = 1e-4  # a smaller regret counts as this much, or one lucky run would decide a mean of logs


class Cube:
    def __init__(self, formula, size, runs):
        self.function = Function(formula, size, runs)
        self.name, self.runs, self.extremes = formula.__name__, runs, self.function.extremes

    def truth(self, trial):
        variables = self.function.variables
        return self.function.truth({name: trial.suggest_float(name, 0, 1) for name in variables})


class Mixed:
    """A log range, a whole number, a stepped range, and a choice that moves the best rate."""

    name, runs, extremes = "mixed", 40, (0.0, 1.0)

    def truth(self, trial):
        kinds = {"a": (0.6, -2.0), "b": (1.0, -3.5), "c": (0.85, -2.5), "d": (0.4, -4.0)}
        height, best_rate = kinds[trial.suggest_categorical("kind", list(kinds))]
        rate = np.log10(trial.suggest_float("rate", 1e-5, 1e-1, log=True))
        layers = trial.suggest_int("layers", 1, 12)
        share = trial.suggest_float("share", 0, 1, step=0.05)
        misses = (rate - best_rate) / 1.5, (layers - 8) / 5, (share - 0.3) / 0.5
        return height * np.exp(-np.sum(np.square(misses)))


def play(problem, noise, sampler, seed):
    """The regret of the best trial and of the best point tried, and CPU seconds for each trial."""
    (low, high), truths = problem.extremes, []
    errors = noise * (high - low) * generator(problem.name, seed).normal(size=problem.runs)

    def objective(trial):
        truths.append(problem.truth(trial))
        return truths[-1] + errors[trial.number]

    study = optuna.create_study(direction="maximize", sampler=sampler(seed=seed))
    began = time.process_time()
    study.optimize(objective, n_trials=problem.runs)
    seconds = (time.process_time() - began) / problem.runs
    regrets = (high - np.array([truths[study.best_trial.number], max(truths)])) / (high - low)
    return [*np.maximum(regrets, FLOOR), seconds]


def ratio(logs):
    """The geometric mean over problems and seeds, with a 95 % interval by resampling the seeds."""
    by_seed = logs.mean(axis=0)
    means = np.random.default_rng(0).choice(by_seed, (2000, len(by_seed))).mean(axis=1)
    low, high = np.exp(np.percentile(means, [2.5, 97.5]))
    return f"{np.exp(by_seed.mean()):.2f} ({low:.2f} to {high:.2f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(parser.parse_args().seeds)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    torch.set_num_threads(1)
    threadpool_limits(1)
    problems = [
        Cube(functions.branin, 2, 35),
        Cube(functions.ridge, 3, 40),
        Cube(functions.mesa, 5, 40),
        Cube(functions.hartmann6, 6, 60),
        Mixed(),
    ]
    for sampler in SAMPLERS.values():
        play(problems[0], 0, sampler, 0)  # so that no import is timed
    print("Geometric means, as Sondage / GPSampler\n")
    print("| Problem | Regret of the best trial, % | Of the best tried, % | A trial, ms |")
    print("|---|---|---|---|")
    for condition, noise in (("exact", 0), ("noisy", NOISE)):
        gaps = []
        for problem in problems:
            logs = np.log(
                [[play(problem, noise, s, seed) for seed in seeds] for s in SAMPLERS.values()]
            )
            gaps.append(logs[0] - logs[1])
            pairs = (np.exp(logs.mean(axis=1)) * [100, 100, 1000]).T
            cells = " | ".join(f"{ours:.3g} / {theirs:.3g}" for ours, theirs in pairs)
            print(f"| {problem.name}, {condition} | {cells} |", flush=True)
        cells = " | ".join(map(ratio, np.moveaxis(gaps, 2, 0)))
        print(f"| **Ratio, {condition}** | {cells} |", flush=True)


if __name__ == "__main__":
    main()
