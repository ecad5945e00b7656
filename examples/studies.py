"""What the case studies share: their options, a map to measure, and the saving of a figure."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.interpolate import RegularGridInterpolator


def options(description, runs, seeds=1, needs_map=True):
    parser = argparse.ArgumentParser(description=description)
    if needs_map:
        parser.add_argument("map", type=Path, help="a full grid: .csv of x, y, value, or .npz")
        parser.add_argument("--floor", type=float, default=-np.inf, help="raise values to this")
    parser.add_argument("--runs", type=int, default=runs)
    parser.add_argument("--seeds", type=int, default=seeds)
    parser.add_argument("--figure", type=Path, help="save the figure here, instead of showing it")
    return parser.parse_args()


class Grid:
    """A measured map. `points` and `values` list its pixels, row by row."""

    def __init__(self, given):
        if given.map.suffix == ".npz":
            self.x, self.y, image = (np.load(given.map)[name] for name in ("x", "y", "value"))
        else:
            x, y, value = np.loadtxt(given.map, delimiter=",", skiprows=1)[:, :3].T
            self.x, self.y = np.unique(x), np.unique(y)
            image = value[np.lexsort((x, y))].reshape(len(self.y), -1)
        self.image = np.maximum(image.astype(float), given.floor)
        self.points = np.stack(np.meshgrid(self.x, self.y), axis=-1).reshape(-1, 2)
        self.values, self.table = self.image.ravel(), dict(zip("xy", self.points.T, strict=True))
        self.ranges = {k: (float(v.min()), float(v.max())) for k, v in self.table.items()}
        self._between = RegularGridInterpolator((self.y, self.x), self.image)

    def at(self, run):
        return float(self._between((run["y"], run["x"])))

    def sample(self, runs):
        """Which pixels are measured, at random."""
        return np.random.default_rng(0).permutation(len(self.values)) < runs

    def show(self, axes, values, title, **style):
        extent = [*self.ranges["x"], *self.ranges["y"]]
        image = np.reshape(values, self.image.shape)
        plt.colorbar(axes.imshow(image, origin="lower", extent=extent, aspect="auto", **style))
        axes.set(title=title, xticks=[], yticks=[])


def panels(rows, columns, height=2.6):
    return plt.subplots(rows, columns, figsize=(3.7 * columns, height * rows), layout="constrained")


def finish(figure, given):
    if given.figure:
        figure.savefig(given.figure, dpi=70)
    else:
        plt.show()
