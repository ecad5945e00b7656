"""Whole campaigns with default settings: do the intervals, flags, limits and advice hold?

Each appends a line to a results file. A rerun skips what is there.
"""

import argparse
import json
import os
from dataclasses import fields
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from conditions import CONDITIONS, RUNS
from families import FAMILIES, HELD_OUT, Shape, generator, highest

import sondage as sd

WITHIN = 0.03  # of the range
PROBES = 100  # settings at which `predict` is judged
# So that the same file can measure a release from before these.
HAS_WITHIN = "within" in {field.name for field in fields(sd.Stop)}
HAS_DRIFT = hasattr(sd.Campaign, "drift")


class Trial:
    """One campaign, on a problem that its family, condition and seed settle."""

    def __init__(self, family, condition, seed, limited=False):
        shape, kind = Shape(family, seed), CONDITIONS[condition]
        self.size, self.sign = shape.size, -1 if seed % 2 else 1
        self.y = kind(shape, generator(family, seed), self.sign)
        self.instruments, results = {"y": self.y}, {}
        self.probes = generator("probes", seed).random((PROBES, self.size))
        if limited:
            self.instruments["impurity"], self.limit = self._impurity(kind, family, seed)
            results["impurity"] = sd.Result(at_most=self.limit)
        self.names = [f"x{i}" for i in range(self.size)]
        self.range = sum(self._highest(lambda x, s=s: s * self.y.truth(x, RUNS)) for s in (1, -1))
        self.campaign = sd.Campaign(
            dict.fromkeys(self.names, (0.0, 1.0)),
            (sd.Maximize if self.sign > 0 else sd.Minimize)("y"),
            results=results,
            stop=sd.Stop(within=WITHIN * self.range) if HAS_WITHIN else None,
            seed=seed,
        )

    def _highest(self, function):
        return highest(function, self.size)

    def _impurity(self, kind, family, seed):
        """It rises towards the optimum and along a slope, so that its limit binds."""
        rng, shape = generator("impurity", family, seed), self.y.shape
        slope = rng.dirichlet(np.ones(self.size))

        def rising(x):
            return 0.4 * shape(x) + 0.6 * x @ slope

        rising.size = self.size
        instrument = kind(rising, rng)
        values = instrument.truth(self.probes, RUNS)
        return instrument, float(np.quantile(values, rng.uniform(0.55, 0.8)))

    def point(self, settings):
        return np.array([[settings[name] for name in self.names]])

    def step(self):
        run = self.campaign.ask()
        told = {"run": run["run"]}
        for name, instrument in self.instruments.items():
            told[name], stated = instrument.read(self.point(run)[0], run["run"])
            told |= {} if stated is None else {f"{name}_sd": stated}
        self.campaign.tell(told)

    def shortfall(self, at, run):
        """What is left to gain, as a share of the range in the user's units."""
        best = self._highest(lambda x: self.sign * self.y.truth(x, run))
        return float(best - self.sign * self.y.truth(self.point(at), run)[0]) / self.range

    def run(self, advised):
        found = {"stopped": 0} if advised else {}
        for run in range(1, RUNS + 1):
            self.step()
            if found.get("stopped") == 0 and self.is_told_to_stop():
                found = {"stopped": run, "left": self.shortfall(self.campaign.best().at, run)}
        return found | self.judged()

    def is_told_to_stop(self):
        return self.campaign.stop_is_met() if HAS_WITHIN else self.campaign.advice().stop

    def judged(self):
        try:
            best = self.campaign.best()
        except sd.SondageError:
            return {"refused": True}
        at = self.point(best.at)
        truth = float(self.y.truth(at, RUNS)[0])
        predicted = self.campaign.predict(dict(zip(self.names, self.probes.T, strict=True)))
        truths = self.y.truth(self.probes, RUNS)
        flagged = self.campaign.runs.outlier_probability.to_numpy() >= 0.5
        gross = np.any([each.gross[1:] for each in self.instruments.values()], axis=0)
        merit = self._highest(lambda x: self.y.merit(x, RUNS))
        found = {
            "regret": merit - float(self.y.merit(at, RUNS)[0]),
            "short": self.shortfall(best.at, RUNS),
            "best held": bool(best.low <= truth <= best.high),
            "best error": self.sign * (best.mean - truth) / best.sd,
            "held": float(np.mean((predicted.low <= truths) & (truths <= predicted.high))),
            "gross": [int(flagged[gross].sum()), int(gross.sum())],
            "good": [int(flagged[~gross].sum()), int((~gross).sum())],
            "noise": self.y.sd,
            "drift": HAS_DRIFT and self.campaign.drift() is not None,
        }
        if impurity := self.instruments.get("impurity"):
            value = float(impurity.truth(at, RUNS)[0])
            found["broke"] = bool(value > self.limit * (1 + 1e-3) + 2 * impurity.noise(value))
        return found


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 25], help="from, and up to")
    parser.add_argument("--conditions", nargs="+", default=list(CONDITIONS), choices=CONDITIONS)
    parser.add_argument("--tuning", action="store_true", help="skip the held-out families")
    parser.add_argument("--advice", action="store_true", help="heed it after every run")
    parser.add_argument("--limited", action="store_true", help="add an impurity with a limit")
    options = parser.parse_args()
    done = {tuple(line["trial"]) for line in read(options.results)}
    families = [name for name in FAMILIES if not (options.tuning and name in HELD_OUT)]
    for seed in range(*options.seeds):
        for family in families:
            for condition in options.conditions:
                if (trial := (family, condition, seed, options.limited)) not in done:
                    line = {"trial": trial} | Trial(*trial).run(options.advice)
                    with options.results.open("a") as file:
                        file.write(json.dumps(line) + "\n")


if __name__ == "__main__":
    main()
