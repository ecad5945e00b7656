"""The problems that regret is measured on, and the errors that every competitor meets on them."""

import json
import zlib
from functools import partial
from pathlib import Path

import families
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

RUNS = 40
NOISE = 0.01, 0.15  # the standard deviation is log-uniform between these shares of the range
GROSS_SHARE = 0.1
HELD_OUT = families.HELD_OUT | {"benzylation", "p3ht", "photo_pce10", "reizman_suzuki_4"}
EMULATED = ["snar", "benzylation", "fullerenes", "hplc", "agnp"]  # tables that fill their box


def effects(rng):
    """A response surface in 7 to 12 variables, whose effects fall off one after another."""
    size = rng.integers(7, 13)
    sizes = rng.permutation(rng.uniform(0.35, 0.7) ** np.arange(size))
    top = rng.uniform(-0.2, 1.2, size)
    mixing = np.eye(size) + rng.normal(0, 0.15, (size, size))
    return size, lambda x: -((((x - top) * np.sqrt(sizes)) @ mixing) ** 2).sum(axis=1)


def choices(rng, levels):
    """Each level of a choice scales the yield, and moves the best conditions a little."""
    size = rng.integers(1, 4)
    top, widths = rng.uniform(0.1, 0.9, size), rng.uniform(0.25, 0.6, size)
    heights = [rng.beta(1.5, 1.2, count) for count in levels]
    shifts = [rng.normal(0, 0.15, (count, size)) for count in levels]
    pairing = np.exp(rng.normal(0, 0.15, levels))

    def formula(x):
        picks = [level_at(x[:, i], count) for i, count in enumerate(levels)]
        height = np.prod([each[pick] for each, pick in zip(heights, picks, strict=True)], axis=0)
        best = top + sum(each[pick] for each, pick in zip(shifts, picks, strict=True))
        misses = (x[:, len(levels) :] - best) / widths
        return height * pairing[tuple(picks)] * np.exp(-(misses**2).sum(axis=1) / 2)

    return len(levels) + size, formula


def level_at(share, count):
    return np.minimum(share * count, count - 1).astype(int)


def mixture(rng):
    """Scheffé's quadratic in 3 to 6 parts, and one blend that does better than its parts."""
    size = rng.integers(3, 7)
    pure, pairs = rng.normal(0, 0.5, size), np.triu(rng.normal(0.5, 1.5, (size, size)), 1)
    blend, width = rng.dirichlet(np.full(size, 1.5)), rng.uniform(0.15, 0.35)
    height = rng.uniform(0.3, 1.5)

    def formula(x):
        parts = (x + 1e-12) / (x + 1e-12).sum(axis=1, keepdims=True)
        synergy = np.exp(-((parts - blend) ** 2).sum(axis=1) / (2 * width**2))
        return parts @ pure + ((parts @ pairs) * parts).sum(axis=1) + height * synergy

    return size, formula


def emulated(rng, table):
    """Kernel ridge regression on a sample of a real table, at the best of many length scales."""
    rows = rng.permutation(len(table.candidates))[: min(200, len(table.candidates) * 9 // 10)]
    x = encode(table.variables, table.candidates.iloc[rows])
    y = np.array([np.mean(values) for values in table.readings.values()])[rows]
    y -= y.mean()

    def kernel(points, lengths):
        reach = cdist(points / lengths, x / lengths)
        return (1 + reach) * np.exp(-reach)

    fits = []
    for _ in range(40):
        lengths, ridge = np.exp(rng.normal(-0.7, 0.8, x.shape[1])), 10 ** rng.uniform(-3, -0.5)
        inverse = np.linalg.inv(kernel(x, lengths) + ridge * np.eye(len(x)))
        weights = inverse @ y
        fits.append((np.mean((weights / inverse.diagonal()) ** 2), lengths, weights))
    _, lengths, weights = min(fits, key=lambda fit: fit[0])  # by the error of leaving one out
    return x.shape[1], lambda points: kernel(points, lengths) @ weights


FAMILIES = [*families.FAMILIES, "effects", "choices", "mixture", "emulated"]


class Generated:
    """One problem of a family. Its truth runs from 0 to 1, and more is better."""

    candidates, starts, runs, extremes = None, 0, RUNS, (0.0, 1.0)

    def __init__(self, family, seed, tables=()):
        rng = families.generator("problem", family, seed)
        self.name, self.is_mixture, self.levels = family, family == "mixture", []
        self.noise = float(np.exp(rng.uniform(*np.log(NOISE))))
        recipe = {"effects": effects, "mixture": mixture}.get(family)
        if family == "choices":
            self.levels = [int(rng.integers(3, 17)), int(rng.integers(2, 5))][: rng.integers(1, 3)]
            recipe = partial(choices, levels=self.levels)
        if family == "emulated":
            wanted = EMULATED[seed % len(EMULATED)]
            recipe = partial(emulated, table=next(t for t in tables if t.name == wanted))
        self.shape = families.Shape(family, seed, recipe)
        domains = [[f"level{i}" for i in range(count)] for count in self.levels]
        domains += [(0.0, 1.0)] * (self.shape.size - len(domains))
        self.variables = {f"x{i}": domain for i, domain in enumerate(domains)}

    def truth(self, settings):
        point = [settings[name] for name in self.variables]
        for i, count in enumerate(self.levels):
            point[i] = (self.variables[f"x{i}"].index(point[i]) + 0.5) / count
        return float(self.shape(np.array([point]))[0])

    def instrument(self, condition, seed):
        return Instrument(self, condition, seed)


def generator(name, seed):
    return np.random.default_rng([zlib.crc32(name.encode()), seed])


class Instrument:
    """The n-th reading carries the same error, whoever asks for it and wherever."""

    available, starts = None, ()

    def __init__(self, problem, condition, seed):
        rng = generator(problem.name, seed)
        noise = problem.noise * rng.normal(size=problem.runs) * (condition != "exact")
        self.gross = (rng.random(problem.runs) < GROSS_SHARE) & (condition == "gross")
        blunders = rng.choice([-1, 1], problem.runs) * rng.uniform(0.3, 2, problem.runs)
        self.errors = iter(np.ptp(problem.extremes) * (noise + self.gross * blunders))
        self.problem = problem

    def measure(self, settings):
        return self.problem.truth(settings) + float(next(self.errors))


class Table:
    """Real measurements. The truth at a setting is the mean of its rows."""

    starts, is_mixture = 8, False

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
