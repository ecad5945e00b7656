"""Generated families of problems: each seed gives another function on the unit cube."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

HELD_OUT = {"ridge", "plateau", "rough", "mixture", "emulated"}  # kept out of all tuning


def kinetics(rng):
    """The yield of B in A → B → C, by temperature, time and up to two reagents."""
    size = rng.integers(2, 5)
    first = np.append([rng.uniform(2, 5), 3], rng.uniform(0, 2, size - 2))
    second = np.append([first[0] + rng.uniform(0.5, 3), 3], rng.uniform(-1, 2, size - 2))
    offsets = rng.uniform(-0.5, 1), rng.uniform(-2, 0)

    def formula(x):
        made, lost = np.exp((x - 0.5) @ first + offsets[0]), np.exp((x - 0.5) @ second + offsets[1])
        return made * (np.exp(-made) - np.exp(-lost)) / (lost - made)

    return size, formula


def surface(rng):
    """A response surface with a few large effects, and some interactions."""
    size = rng.integers(3, 7)
    top, effects = rng.uniform(0.1, 0.9, size), np.exp(rng.normal(0, 0.8, size))
    mixing = np.eye(size) + rng.normal(0, 0.25, (size, size))
    return size, lambda x: -((((x - top) * effects) @ mixing) ** 2).sum(axis=1)


def bounds(rng):
    """Most effects only saturate, so the optimum lies on several bounds."""
    size = rng.integers(2, 6)
    flipped, rates = rng.random(size) < 0.5, rng.uniform(0.5, 3, size)
    sizes, top = rng.uniform(0.3, 1, size), rng.uniform(0.2, 0.8)

    def formula(x):
        u = np.where(flipped, 1 - x, x)
        factors = 1 - sizes[1:] * np.exp(-rates[1:] * u[:, 1:])
        return factors.prod(axis=1) * (1 - 1.5 * (u[:, 0] - top) ** 2)

    return size, formula


def peak(rng):
    """One Gaussian or Lorentzian peak on a flat floor."""
    size = rng.integers(2, 5)
    top, widths = rng.uniform(0.15, 0.85, size), rng.uniform(0.08, 0.2, size) * np.sqrt(size)
    is_gaussian = rng.random() < 0.5

    def formula(x):
        squared = (((x - top) / widths) ** 2).sum(axis=1)
        return np.exp(-squared / 2) if is_gaussian else 1 / (1 + squared)

    return size, formula


def hills(rng):
    """Several optima of different heights."""
    size, count = rng.integers(2, 5), rng.integers(3, 6)
    tops, heights = rng.uniform(0.05, 0.95, (count, size)), rng.uniform(0.4, 1, count)
    widths = rng.uniform(0.08, 0.2, (count, size)) * np.sqrt(size)
    return size, lambda x: np.exp(-(((x[:, None] - tops) / widths) ** 2).sum(axis=2) / 2) @ heights


def ridge(rng):
    """A curved ridge that rises gently along its length."""
    size = rng.integers(2, 5)
    top, bend, width = rng.uniform(0.2, 0.8, size), rng.uniform(-2, 2), rng.uniform(0.12, 0.3)
    tilt = rng.uniform(-1, 1)

    def formula(x):
        gaps = x - top
        across = gaps[:, 1] - tilt * gaps[:, 0] - bend * gaps[:, 0] ** 2
        return np.exp(-((across / width) ** 2) / 2 - 1.5 * (gaps**2).sum(axis=1))

    return size, formula


def plateau(rng):
    """A gently curved plateau between cliffs."""
    size = rng.integers(2, 5)
    top, edges = rng.uniform(0.3, 0.7, size), rng.normal(size=(2, size))
    edges /= np.linalg.norm(edges, axis=1, keepdims=True)
    reach, steepness = rng.uniform(0.15, 0.35, 2), rng.uniform(10, 25)

    def formula(x):
        inside = expit(steepness * (reach - (x - top) @ edges.T)).prod(axis=1)
        return inside * (1 - 0.8 * ((x - top) ** 2).mean(axis=1))

    return size, formula


def rough(rng):
    """A draw of a Matérn 5/2 process, by random Fourier features."""
    size, count = rng.integers(2, 5), 128
    lengths = rng.uniform(0.25, 0.6, size) * np.sqrt(size / 2)
    waves = rng.normal(size=(count, size)) / np.sqrt(rng.chisquare(5, (count, 1)) / 5) / lengths
    phases, sizes = rng.uniform(0, 2 * np.pi, count), rng.normal(size=count)
    return size, lambda x: np.cos(x @ waves.T + phases) @ sizes


def rippled(rng):
    """A pointed hill with ripples on it, which no smooth kernel suits."""
    size = rng.integers(2, 5)
    top, decay = rng.uniform(0.2, 0.8, size), rng.uniform(2, 6)
    turns, depth = 2 * np.pi * rng.uniform(3, 8), rng.uniform(0.02, 0.12)

    def formula(x):
        distance = np.sqrt(((x - top) ** 2).mean(axis=1))
        return np.exp(-decay * distance) + depth * np.cos(turns * (x - top)).mean(axis=1)

    return size, formula


def sparse(rng):
    """Several optima in a few of 6 to 10 variables. The rest hardly matter."""
    few, formula = hills(rng)
    size = rng.integers(6, 11)
    active, slopes = rng.permutation(size)[:few], rng.normal(0, 0.03, size)
    return size, lambda x: formula(x[:, active]) + x @ slopes


FAMILIES = {
    family.__name__: family
    for family in (kinetics, surface, bounds, peak, hills, rippled, sparse, ridge, plateau, rough)
}


def generator(*names):
    return np.random.default_rng([zlib.crc32(str(name).encode()) for name in names])


def highest(function, size):
    """The maximum over the unit cube, by a large sample and ever smaller steps from its best."""
    rng = np.random.default_rng(0)
    points = rng.random((4096, size))
    for radius in np.geomspace(0.2, 1e-4, 30):
        best = points[np.argsort(-function(points))[:32]]
        moved = rng.random((512, size)) < 2 / size
        steps = best.repeat(16, axis=0) + radius * rng.normal(size=(512, size)) * moved
        # A slight slope is followed to its bound only by moving one variable alone.
        ends = np.tile(best[0], (2 * size, 1))
        ends[np.arange(2 * size), np.arange(2 * size) // 2] = np.arange(2 * size) % 2
        points = np.vstack([best, steps.clip(0, 1), ends])
    return float(function(points).max())


@dataclass
class Shape:
    """One function of a family, scaled to run from 0 to 1."""

    family: str
    seed: int
    recipe: Callable | None = None  # of a family that is not listed here

    def __post_init__(self):
        recipe = self.recipe or FAMILIES[self.family]
        size, self._formula = recipe(generator(self.family, self.seed))
        self.size = int(size)

    @cached_property
    def _ends(self):
        return -highest(lambda x: -self._formula(x), self.size), highest(self._formula, self.size)

    def __call__(self, x):
        low, high = self._ends
        return (self._formula(x) - low) / (high - low)
