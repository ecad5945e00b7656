"""The problems, and the starting points and errors that every competitor meets on them."""

import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import functions
import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.stats import qmc

# Kept out of all tuning, and reported apart.
HELD_OUT = {
    "snar_throughput",
    "mesa",
    "styblinski_tang",
    "benzylation",
    "p3ht",
    "photo_pce10",
    "reizman_suzuki_4",
}
NOISE = 0.05  # standard deviation, as a share of the range
GROSS_SHARE = 0.1


def generator(name, seed):
    return np.random.default_rng([zlib.crc32(name.encode()), seed])


@dataclass
class Function:
    formula: Callable
    size: int
    runs: int
    conditions = ("noise", "gross", "exact")
    starts = 10
    candidates = None

    @property
    def name(self):
        return self.formula.__name__

    @cached_property
    def variables(self):
        return {f"x{i}": (0.0, 1.0) for i in range(self.size)}

    def truth(self, settings):
        return float(self.formula(np.array([settings[name] for name in self.variables])))

    @cached_property
    def extremes(self):
        """The lowest and highest values, by polishing the ends of a large sample."""
        points = qmc.Sobol(self.size, seed=0).random(8192)
        order = np.argsort([self.formula(point) for point in points])

        def polish(start, sign):
            box = [(0, 1)] * self.size
            for method in ("Nelder-Mead", "L-BFGS-B"):
                start = minimize(
                    lambda u: sign * self.formula(u), start, method=method, bounds=box
                ).x
            return float(self.formula(start))

        low = min(polish(points[i], 1) for i in order[:8])
        return low, max(polish(points[i], -1) for i in order[-24:])

    def instrument(self, condition, seed):
        return FunctionInstrument(self, condition, seed)


class FunctionInstrument:
    """The n-th reading carries the same error, whoever asks for it and wherever."""

    available = None

    def __init__(self, problem, condition, seed):
        rng = generator(problem.name, seed)
        points = qmc.Sobol(problem.size, seed=rng).random(16)[: problem.starts]
        self.starts = [dict(zip(problem.variables, p.tolist(), strict=True)) for p in points]
        noise = NOISE * rng.normal(size=problem.runs) * (condition != "exact")
        self.gross = (rng.random(problem.runs) < GROSS_SHARE) & (condition == "gross")
        blunders = rng.choice([-1, 1], problem.runs) * rng.uniform(0.3, 2, problem.runs)
        self.errors = iter(np.ptp(problem.extremes) * (noise + self.gross * blunders))
        self.problem = problem

    def measure(self, settings):
        return self.problem.truth(settings) + float(next(self.errors))


class Table:
    """Real measurements. The truth at a setting is the mean of its rows."""

    conditions = ("table",)
    starts = 8

    def __init__(self, path, facts):
        self.name = path.stem
        frame = pd.read_csv(path)
        result, goal = list(facts["outputs"].items())[-1]
        sign = 1 if goal["direction"] == "maximize" else -1
        self.variables = {
            name: fact.get("levels") or (float(frame[name].min()), float(frame[name].max()))
            for name, fact in facts["inputs"].items()
        }
        groups = (sign * frame[result]).groupby([frame[name] for name in self.variables])
        self.readings = {key: list(values) for key, values in groups}
        self.candidates = pd.DataFrame(list(self.readings), columns=list(self.variables))
        means = groups.mean()
        self.extremes = float(means.min()), float(means.max())
        self.runs = int(np.clip(len(means) // 4, 20, 50))

    def key(self, settings):
        return tuple(settings[name] for name in self.variables)

    def truth(self, settings):
        return float(np.mean(self.readings[self.key(settings)]))

    def instrument(self, condition, seed):
        return TableInstrument(self, seed)


class TableInstrument:
    """Each row can be read once; a setting is available while it has rows left."""

    def __init__(self, table, seed):
        rng = generator(table.name, seed)
        self.left = {key: rng.permutation(rows).tolist() for key, rows in table.readings.items()}
        self.table = table
        self.gross = np.zeros(table.runs, bool)
        self.available = table.candidates
        self.starts = self.available.sample(table.starts, random_state=rng).to_dict("records")
        self.labels = dict(zip(self.left, self.available.index, strict=True))

    def measure(self, settings):
        key = self.table.key(settings)
        reading = self.left[key].pop()
        if not self.left[key]:
            self.available = self.available.drop(index=self.labels[key])
        return reading


FUNCTIONS = [
    Function(functions.branin, 2, 35),
    Function(functions.ridge, 3, 40),
    Function(functions.ackley, 3, 40),
    Function(functions.snar_yield, 4, 35),
    Function(functions.hartmann6, 6, 60),
    Function(functions.hartmann3_among_idle, 10, 45),
    Function(functions.snar_throughput, 4, 35),
    Function(functions.styblinski_tang, 3, 40),
    Function(functions.mesa, 5, 40),
]


def tables(folder: Path):
    facts = json.loads((folder / "problems.json").read_text())
    return [Table(folder / f"{name}.csv", facts[name]) for name in facts]


def encode(variables, rows):
    """Settings on the unit cube, with one column for each level of a choice."""
    frame = pd.DataFrame(rows)
    columns = []
    for name, domain in variables.items():
        if isinstance(domain, list):
            columns += [frame[name] == level for level in domain]
        else:
            columns.append((frame[name] - domain[0]) / (domain[1] - domain[0]))
    return np.column_stack(columns).astype(float)
