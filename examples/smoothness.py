"""Noack and Reyes' Figure 1: a rough map needs a rough kernel."""

import numpy as np
from studies import Grid, finish, options, panels

import sondage as sd

given = options(__doc__, runs=1000)
grid = Grid(given)
known = grid.sample(given.runs)
slight = sd.noise.Fixed(0.01 * np.abs(grid.values).mean())
models = {
    "Squared exponential": sd.Model(kernel="squared-exponential", noise=slight, outliers="none"),
    "Exponential": sd.Model(kernel="matern12", noise=slight, outliers="none"),
    "Squared exp., learnt noise": sd.Model(kernel="squared-exponential", outliers="none"),
    "Default": None,
}

figure, axes = panels(2, 3)
style = {"vmin": grid.values.min(), "vmax": grid.values.max()}
grid.show(axes[0, 0], grid.values, "The truth", **style)
for (name, model), panel in zip(models.items(), axes.flat[[1, 2, 4, 5]], strict=True):
    mean = sd.fit(grid.points[known], grid.values[known], model=model).predict(grid.points).mean
    error = np.sqrt(np.mean((mean - grid.values)[~known] ** 2))
    print(f"{name}: error {error:.3g}")
    grid.show(panel, mean, f"{name}: error {error:.3g}", **style)
axes[1, 0].plot(*grid.points[known].T, "k.", markersize=2)
axes[1, 0].set(title="The readings", xticks=[], yticks=[])
finish(figure, given)
